import runpy
from pathlib import Path

APP = """
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_uqconf.testing import ScriptedChatModel


def search(input):
    plan = "The Free plan includes 20 GB of storage."
    return plan + "\\n\\nDeleted files stay in the Trash for 30 days."


model = ScriptedChatModel("The Free plan includes **75 GB** of storage.")
prompt = ChatPromptTemplate([("system", "Answer from this:\\n{context}"), ("user", "{question}")])
chain = RunnablePassthrough.assign(context=search) | prompt | model | StrOutputParser()
"""


def setup(monkeypatch):
    Path("app.py").write_text(APP)
    app = runpy.run_path("app.py")
    yield {"model": app["model"], "chain": app["chain"]}
