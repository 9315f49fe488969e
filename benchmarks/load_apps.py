"""An app on each framework for load.py, whose model sleeps and then gives a chatty answer."""

import asyncio
import itertools
import re
import time
from functools import cache
from random import Random
from typing import NamedTuple


class Size(NamedTuple):
    """`sentences` are in each passage, and `claims` in the answer: 0 for one plain sentence.

    With `in_prompt`, no retriever or key names the passages: they stand in the system prompt.
    """

    passages: int = 4
    sentences: int = 6
    claims: int = 3
    samples: int = 5
    in_prompt: bool = False


replied = []
"""When each sleeping model's call ended, by `time.perf_counter`."""

OPENINGS = ("Good question!", "Happy to help.", "Sure, here you go.", "Thanks for asking!")
FACTS = (
    "The {0} plan keeps deleted {1} files for **{2} days**, after which they are removed.",
    "An admin can export up to {2} {1} reports a month from the {0} settings page.",
    "Orders of {1} parts ship from the {0} warehouse within {2} hours of payment.",
    "To add a {1} seat to a {0} workspace costs ${2} a year, billed with the next invoice.",
)
_turns = itertools.count()


@cache
def facts(topic, count):
    """Each topic has its own sentences, so that no cache can flatter a run."""
    rng = Random(topic)

    def name():
        return "".join(rng.choices(["ka", "lo", "mi", "ren", "tu", "vas", "po", "del", "sha"], k=4))

    return [FACTS[i % 4].format(name().title(), name(), rng.randint(2, 900)) for i in range(count)]


def passages(topic, size):
    count, each = size.passages, size.sentences
    found = facts(topic, count * each)
    return [" ".join(found[i : i + each]) for i in range(0, len(found), each)]


def briefing(topic, size):
    documents = "\n\n".join(passages(topic, size))
    return f"You are a support assistant. Answer from these documents.\n\n{documents}"


def question(topic):
    return f"What should I know about ticket {topic}?"


def reply(prompt, size):
    """A chatty answer. No two are the same."""
    topic, turn = int(re.findall(r"about ticket (\d+)", prompt[-500:])[-1]), next(_turns)
    said = facts(topic, size.passages * size.sentences)[: size.claims or 1]
    replied.append(time.perf_counter())
    if not size.claims:
        return said[0]
    said = Random(turn).sample(said, len(said)) if len(said) < 10 else said
    listed = "\n".join(f"- {fact}" for fact in said)
    closing = "Let me know if you need anything else" + "!" * (turn % 7 + 1)
    return f"{OPENINGS[turn % 4]}\n\n{listed}\n\n{closing}"


def langchain(size, delay, url):
    """Return the bare chain's sync and async calls, the guarded one's, and `get_confidence`."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableLambda

    from langchain_uqconf import get_confidence, with_confidence

    class Sleeping(BaseChatModel):
        temperature: float = 0.0
        _llm_type = property(lambda self: "sleeping")

        def _generate(self, messages, stop=None, **more):
            time.sleep(delay)
            return said(messages)

        async def _agenerate(self, messages, stop=None, **more):
            await asyncio.sleep(delay)
            return said(messages)

    def said(messages):
        message = AIMessage(reply(messages[-1].content, size))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def joined(given):
        return {**given, "context": "\n\n".join(given["context"])}

    model = Sleeping()
    if url:
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="loopback", temperature=0)
    template = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    chain = model if size.in_prompt else RunnableLambda(joined) | template | model
    guarded = with_confidence(chain, samples=size.samples, threshold=0.5)

    def given(topic):
        if size.in_prompt:
            return [("system", briefing(topic, size)), ("user", question(topic))]
        return {"context": passages(topic, size), "question": question(topic)}

    calls = [(one.invoke, one.ainvoke) for one in (chain, guarded)]
    return given, *calls, get_confidence


def llamaindex(size, delay, url):
    from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
    from llama_index.core.llms.callbacks import llm_completion_callback
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode

    from llamaindex_uqconf import get_confidence, with_confidence

    class Sleeping(CustomLLM):
        temperature: float = 0.0
        metadata = property(lambda self: LLMMetadata(context_window=4_000_000))

        @llm_completion_callback()
        def complete(self, prompt, formatted=False, **more):
            time.sleep(delay)
            return CompletionResponse(text=reply(prompt, size))

        @llm_completion_callback()
        async def acomplete(self, prompt, formatted=False, **more):
            await asyncio.sleep(delay)
            return CompletionResponse(text=reply(prompt, size))

        def stream_complete(self, prompt, formatted=False, **more):
            yield self.complete(prompt)

    class Shelf(BaseRetriever):
        def _retrieve(self, query_bundle):
            return nodes[query_bundle.query_str]

    def given(topic):
        texts = passages(topic, size)
        if size.in_prompt:
            texts, model.system_prompt = texts[-1:], briefing(topic, size)
        nodes[question(topic)] = [NodeWithScore(node=TextNode(text=t), score=1.0) for t in texts]
        return question(topic)

    nodes, model = {}, Sleeping()
    if url:
        from llama_index.llms.openai import OpenAI

        model = OpenAI(model="gpt-4o", api_base=url, api_key="loopback", temperature=0)
    engine = RetrieverQueryEngine.from_args(Shelf(), llm=model)
    guarded = with_confidence(engine, samples=size.samples, threshold=0.5)
    return given, *[(one.query, one.aquery) for one in (engine, guarded)], get_confidence


ADAPTERS = {"LangChain": langchain, "LlamaIndex": llamaindex}
