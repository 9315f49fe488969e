import sys

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from langchain_uqconf.testing import ScriptedChatModel


def setup(monkeypatch):
    """A chain that is shown the page's own context, and writes the page's own answer."""
    page = sys.modules["snippets"]
    inputs = {"context": lambda _: "\n\n".join(page.context), "question": lambda asked: asked}
    prompt = ChatPromptTemplate.from_messages(
        [("system", "Answer from these documents.\n\n{context}"), ("human", "{question}")]
    )
    model = ScriptedChatModel(lambda _: page.answer)
    yield {"rag_chain": inputs | prompt | model | StrOutputParser()}
