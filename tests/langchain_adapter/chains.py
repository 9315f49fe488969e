"""The chains, models and clients that these tests share."""

import asyncio
import time

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from pydantic import BaseModel, Field

from langchain_uqconf.testing import ScriptedChatModel
from uqconf import Estimator
from uqconf.probes.sampling import Resample
from uqconf.signals.agreement import Agreement

QUESTION = "Who led the raiders?"
PASSAGES = ["Rollo led the raiders. Odo held Paris.", "Charles was king. He gave them land."]
PROMPT = ChatPromptTemplate.from_messages(
    [("system", "Answer from the context."), ("human", "{context}\n\nQuestion: {question}")]
)
API_KEY = "sk-never-shown-4f9c"
PROVIDERS = ["openai", "anthropic", "ollama", "gemini"]


def plain(**options):
    """Agreement among unperturbed samples, so that a value is a count whatever the presets are."""
    return Estimator(**{"probes": (Resample(),), "signals": (Agreement(),), **options})


class Library(BaseRetriever):
    passages: list[str] = PASSAGES
    queries: list[str] = Field(default_factory=list)

    def _get_relevant_documents(self, query, *, run_manager):
        self.queries.append(query)
        return [Document(passage) for passage in self.passages]


class Leader(BaseModel):
    """Who led the raiders."""

    name: str
    year: int


def joined(documents):
    return "\n\n".join(document.page_content for document in documents)


def rag(model, retriever=None, parse=True):
    inputs = {"context": (retriever or Library()) | joined, "question": RunnablePassthrough()}
    chain = inputs | PROMPT | model
    return chain | StrOutputParser() if parse else chain


def sure(**fields):
    return ScriptedChatModel("It was Rollo.", **fields)


def unsure(**fields):
    return ScriptedChatModel("It was Rollo.", samples=["Charles", "Odo"], **fields)


def samples_of(model):
    return [call for call in model.calls if call.sample]


def client(provider, server, **settings):
    """The provider's real LangChain client, pointed at the loopback server."""
    if provider == "openai":
        from langchain_openai import ChatOpenAI

        fixed = {"model": "gpt-4o", "base_url": server.openai_url, "api_key": API_KEY}
        return ChatOpenAI(**{"max_retries": 0, **fixed, **settings})
    if provider == "anthropic":
        from langchain_anthropic import ChatAnthropic

        fixed = {"model": "claude-haiku-4-5", "base_url": server.url, "api_key": API_KEY}
        return ChatAnthropic(**{"max_retries": 0, "max_tokens": 2000, **fixed, **settings})
    if provider == "ollama":
        from langchain_ollama import ChatOllama

        headers = {"headers": {"Authorization": f"Bearer {API_KEY}"}}
        fixed = {"model": "llama3.2", "base_url": server.url, "client_kwargs": headers}
        return ChatOllama(**{**fixed, **settings})
    from langchain_google_genai import ChatGoogleGenerativeAI

    fixed = {"model": "gemini-2.0-flash", "base_url": server.url, "api_key": API_KEY}
    return ChatGoogleGenerativeAI(**{"max_retries": 1, **fixed, **settings})


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The expected state was never reached."
        await asyncio.sleep(0.005)
