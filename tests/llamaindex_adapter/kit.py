"""Small engines and real clients for the LlamaIndex tests.

The Anthropic and Gemini integrations need older SDKs than LangChain's do, so they cannot share
this environment. To run the same tests on them, install llama-index-llms-anthropic (with
anthropic<1) and llama-index-llms-google-genai elsewhere, and set
LLAMAINDEX_PROVIDERS=anthropic,gemini.
"""

import os
from asyncio import to_thread
from dataclasses import dataclass

from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator
from uqconf.probes.base import Probe

QUESTION = "Who led the raiders?"
TEXTS = ("Rollo led the raiders up the Seine.", "Charles and Odo defended Paris.")
KEY = "sk-secret-1234567890"
PROVIDERS = os.environ.get("LLAMAINDEX_PROVIDERS", "openai,ollama").split(",")


class Shelf(BaseRetriever):
    """Always returns the same node objects, as a cache would, and counts its calls."""

    def __init__(self, texts=TEXTS, **metadata):
        super().__init__()
        self.queries = []
        self.nodes = [
            NodeWithScore(node=TextNode(text=text, metadata=dict(metadata)), score=0.9 - i / 10)
            for i, text in enumerate(texts)
        ]

    def _retrieve(self, query_bundle):
        self.queries.append(query_bundle.query_str)
        return list(self.nodes)


def engine_of(llm, shelf=None, **options):
    return RetrieverQueryEngine.from_args(shelf or Shelf(), llm=llm, **options)


FIRM = "Rollo led the raiders up the Seine."
TRIMMING = Estimator.preset("long-form", drop_below=0.5)


def rambling():
    return ScriptedLLM(f"{FIRM} He owned nine white horses.", FIRM)


def sure(**fields):
    return ScriptedLLM("Rollo", **fields)


def unsure(**fields):
    return ScriptedLLM("Rollo", ["Odo", "Charles"], **fields)


async def ask(engine, asynchronous, question=QUESTION):
    return (
        await engine.aquery(question) if asynchronous else await to_thread(engine.query, question)
    )


async def tokens_of(response):
    if hasattr(response, "async_response_gen") and getattr(response, "chat_stream", None) is None:
        return [token async for token in response.async_response_gen()]
    return list(response.response_gen)


@dataclass(frozen=True)
class Reverse(Probe):
    name = "reverse"

    def perturb(self, prompt, rng):
        return prompt.with_context(prompt.context[::-1])


@dataclass(frozen=True)
class Shout(Probe):
    name = "shout"

    def perturb(self, prompt, rng):
        shouted = prompt.with_context([passage.upper() for passage in prompt.context])
        return shouted.with_question(prompt.question.upper())


def client(provider, server, retries=0, **options):
    """The real LlamaIndex client of a provider, at temperature 0, aimed at a loopback server."""
    options = {"temperature": 0.0, **options}
    if provider == "openai":
        from llama_index.llms.openai import OpenAI

        options = {"model": "gpt-4o", "max_retries": retries, **options}
        return OpenAI(api_base=server.openai_url, api_key=KEY, **options)
    if provider == "ollama":
        from llama_index.llms.ollama import Ollama

        headers = {"Authorization": f"Bearer {KEY}"}
        return Ollama(model="llama3", base_url=server.url, headers=headers, **options)
    if provider == "anthropic":
        from llama_index.llms.anthropic import Anthropic

        options = {"model": "claude-haiku-4-5", "max_retries": retries, **options}
        return Anthropic(base_url=server.url, api_key=KEY, **options)
    from llama_index.llms.google_genai import GoogleGenAI

    options = {"max_tokens": 256, "context_window": 8192, "max_retries": retries, **options}
    http = {"base_url": server.url}
    return GoogleGenAI(model="gemini-2.5-flash", api_key=KEY, http_options=http, **options)
