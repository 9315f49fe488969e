from langchain_core.output_parsers import StrOutputParser

from langchain_adapter.chains import rag, sure
from langchain_uqconf.testing import ScriptedChatModel


def reply(messages):
    structured = "and when?" in messages[-1].text
    return {"leader": "Rollo", "year": 911, "notes": "On the Seine."} if structured else "Rollo"


def setup(monkeypatch):
    model = ScriptedChatModel(reply)
    yield {
        "model": model,
        "rag_chain": rag(model),
        "stronger_chain": rag(sure()),
        "translator": ScriptedChatModel("C'était lui.") | StrOutputParser(),
    }
