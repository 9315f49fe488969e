from llama_index.core import MockEmbedding, Settings, VectorStoreIndex
from llama_index.core.schema import TextNode

from llamaindex_uqconf.testing import ScriptedLLM
from support import helpdesk


def setup(monkeypatch):
    sample = helpdesk.sampler()
    llm = ScriptedLLM(lambda call: helpdesk.answer(call.prompt), lambda call: sample(call.prompt))
    monkeypatch.setattr(Settings, "_llm", llm)
    # The embeddings all tie, so the ids decide the passages' order.
    nodes = [TextNode(text=text, id_=str(n)) for n, text in enumerate(helpdesk.ARTICLES)]
    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=4))
    stronger = ScriptedLLM("The Team plan includes **20 GB** of storage per user.")
    yield {"index": index, "llm": llm, "stronger_llm": stronger}
