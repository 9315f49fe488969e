from llamaindex_adapter.kit import Shelf
from llamaindex_uqconf.testing import ScriptedToolLLM

TRASH = "Deleted files stay in the Trash for 30 days."


def reply(call):
    if TRASH in call.prompt:
        return "They stay in the Trash for **30 days**."
    if "20 GB" in call.prompt:
        return "The Free plan includes **75 GB** of storage."
    return 'search_help({"query": "Free plan storage"})'


def setup(monkeypatch):
    yield {"llm": ScriptedToolLLM(reply), "retriever": Shelf([TRASH])}
