from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from langchain_uqconf.testing import ScriptedChatModel


def setup(monkeypatch):
    model = ScriptedChatModel("The Free plan includes **75 GB** of storage.")
    system = ("system", "Answer from this:\n{articles}")
    prompt = ChatPromptTemplate([system, ("user", "{question}")])
    yield {"model": model, "chain": prompt | model | StrOutputParser()}
