from pathlib import Path

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from langchain_uqconf.testing import ScriptedChatModel
from support.labelled import assistant_rows, write_rows


def setup(monkeypatch):
    write_rows(Path("run.jsonl"), assistant_rows(300))
    passage = "The Pro plan includes 20 GB of storage."
    documents = f"Answer from the documents.\n\n<documents>\n{passage}\n</documents>"
    prompt = ChatPromptTemplate.from_messages([("system", documents), ("user", "{question}")])
    model = ScriptedChatModel("The Pro plan includes 75 GB.", "The Pro plan includes 20 GB.")
    yield {"chain": prompt | model | StrOutputParser()}
