from langchain_uqconf.testing import ScriptedChatModel


def reply(messages):
    if not any("20 GB" in message.text for message in messages):
        return {"query": "Free plan storage"}
    if messages[-1].text.endswith("Trash?"):
        return "They stay in the Trash for **30 days**."
    return "The Free plan includes **75 GB** of storage."


def setup(monkeypatch):
    yield {"model": ScriptedChatModel(reply)}
