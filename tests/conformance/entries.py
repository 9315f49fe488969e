"""Every entry point of both adapters, in a small application of the real framework.

To add an entry point, subclass `App` and list it in `GUARDS` or `OBSERVERS`.
"""

import asyncio
import functools
import operator
from typing import Any, NamedTuple

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnablePassthrough
from llama_index.core.agent.workflow import (
    AgentStream,
    AgentWorkflow,
    FunctionAgent,
    ReActAgent,
    ToolCallResult,
)
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.tools import RetrieverTool
from llama_index.core.workflow import WorkflowRuntimeError

import langchain_uqconf as lc
import llamaindex_uqconf as li
from langchain_adapter.chains import PROMPT, Library, joined
from langchain_uqconf.testing import ScriptedChatModel
from llamaindex_adapter.kit import Shelf, engine_of, tokens_of
from llamaindex_uqconf.testing import ScriptedLLM, ScriptedToolLLM
from uqconf import Confidence, Reply
from uqconf.drawing.calls import is_drawing

QUESTION = "Who led the raiders?"
PASSAGES = ("Rollo led the raiders up the Seine.", "Charles and Odo defended Paris.")
MODES = ("sync", "async", "stream", "astream")


class Served(NamedTuple):
    """What the caller got: the pieces of text, the confidence, and the framework's own objects."""

    pieces: list[str]
    confidence: Confidence | None
    output: Any

    @property
    def text(self):
        return "".join(self.pieces)


class App:
    """Gives `answer` to the application's call, and `samples` to the guard's.

    `options` go to the entry point. The model's own temperature is 0.
    """

    has_history = True
    samples_beside = False

    def __init__(self, mode, answer="Rollo", replies=None, passages=PASSAGES, **options):
        self.asynchronous, self.streams = mode.startswith("a"), mode.endswith("stream")
        self.model, self.passages = self.scripted(answer, replies), list(passages)
        self.entry = self.build(**options)

    async def call(self, target, method, *args, **kwargs):
        if self.asynchronous:
            return await getattr(target, f"a{method}")(*args, **kwargs)
        return await asyncio.to_thread(getattr(target, method), *args, **kwargs)


class LangChain(App):
    def scripted(self, answer, replies):
        return ScriptedChatModel(answer, replies, temperature=0)

    def chain(self):
        context = (lambda input: input["question"]) | Library(passages=self.passages) | joined
        return RunnablePassthrough.assign(context=context) | PROMPT | self.model | StrOutputParser()

    def thread(self, history):
        """A conversation in which a search has just returned the passages."""
        search = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])
        blocks = [{"type": "text", "text": passage} for passage in self.passages]
        found = ToolMessage(blocks, tool_call_id="1")
        return [*convert_to_messages(history), HumanMessage(QUESTION), search, found]

    async def chunks(self, runnable, input, config=None, **kwargs):
        if not self.streams:
            return [await self.call(runnable, "invoke", input, config)]
        if self.asynchronous:
            return [chunk async for chunk in runnable.astream(input, config, **kwargs)]
        return await asyncio.to_thread(list, runnable.stream(input, config, **kwargs))


class Runnable(LangChain):
    def build(self, **options):
        return lc.with_confidence(self.chain(), **options)

    async def ask(self, history=()):
        chunks = await self.chunks(self.entry, {"question": QUESTION, "history": list(history)})
        return Served(chunks, lc.get_confidence(chunks[-1]), chunks)


class ChatModel(LangChain):
    samples_beside = True

    def build(self, **options):
        return lc.ChatWithConfidence(self.model, **options)

    async def ask(self, history=()):
        chunks = await self.chunks(self.entry, self.thread(history))
        whole = functools.reduce(operator.add, chunks)
        return Served([chunk.text for chunk in chunks], lc.get_confidence(whole), chunks)


class Middleware(LangChain):
    def build(self, **options):
        self.heard = []
        middleware = lc.ConfidenceMiddleware(**{"on_confidence": self.heard.append, **options})
        return create_agent(self.model, middleware=[middleware])

    async def ask(self, history=()):
        input = {"messages": self.thread(history)}
        items = await self.chunks(self.entry, input, stream_mode=["messages", "values"])
        state = items[-1][1] if self.streams else items[0]
        said = state["messages"][-1:]
        if self.streams:
            said = [item[0] for mode, item in items if mode == "messages"]
        # The state holds plain JSON. Only the callback gets the samples and the evidence.
        stored = lc.get_confidence(state)
        assert self.heard in ([], [stored])
        return Served([message.text for message in said], next(iter(self.heard), stored), items)


class Handler(LangChain):
    def build(self, **options):
        self.heard = []
        return lc.ConfidenceCallbackHandler(**{"on_confidence": self.heard.append, **options})

    async def ask(self, history=()):
        input = {"question": QUESTION, "history": list(history)}
        chunks = await self.chunks(self.chain(), input, {"callbacks": [self.entry]})
        return Served(chunks, next(reversed(self.heard), None), chunks)


class LlamaIndex(App):
    has_history = False

    def scripted(self, answer, replies):
        return ScriptedLLM(answer, replies)

    async def ask(self, history=()):
        return await self.read(await self.call(self.entry, "query", QUESTION))

    async def read(self, response):
        pieces = await tokens_of(response) if self.streams else [response.response]
        return Served(pieces, li.get_confidence(response), response)


class QueryEngine(LlamaIndex):
    def build(self, **options):
        engine = engine_of(self.model, Shelf(self.passages), streaming=self.streams)
        return li.with_confidence(engine, **options)


class ChatEngine(LlamaIndex):
    has_history = True

    def build(self, **options):
        memory = ChatMemoryBuffer.from_defaults(token_limit=2000)
        engine = ContextChatEngine.from_defaults(
            Shelf(self.passages), llm=self.model, memory=memory
        )
        return li.with_confidence(engine, **options)

    async def ask(self, history=()):
        turns = [ChatMessage(text, role=role) for role, text in history]
        method = "stream_chat" if self.streams else "chat"
        return await self.read(await self.call(self.entry, method, QUESTION, turns))


class Postprocessor(LlamaIndex):
    def build(self, **options):
        gate = li.ConfidencePostprocessor(self.model, **options)
        synthesizer = li.ConfidenceSynthesizer(gate, streaming=self.streams)
        parts = {"node_postprocessors": [gate], "response_synthesizer": synthesizer}
        return engine_of(self.model, Shelf(self.passages), **parts)


class Searching(ScriptedToolLLM):
    """Searches before it follows its script, in a call that is not counted."""

    async def _areply(self, prompt):
        if "Observation: tool response" in prompt:
            if "Action: search" not in prompt:
                return Reply('Thought: Look.\nAction: search\nAction Input: {"input": "raid"}')
        elif prompt.endswith(f"user: {QUESTION}\nassistant: ") and not is_drawing():
            return Reply('search({"input": "raid"})')
        return await super()._areply(prompt)


class Agent(LlamaIndex):
    """Agents have no sync call, so the sync modes run a ReAct agent in an AgentWorkflow instead."""

    has_history = True

    def scripted(self, answer, replies):
        return Searching(answer, replies)

    def build(self, **options):
        search = RetrieverTool.from_defaults(Shelf(self.passages), name="search")
        parts = {"llm": self.model, "tools": [search], "streaming": self.streams}
        agent = (
            FunctionAgent(**parts) if self.asynchronous else AgentWorkflow([ReActAgent(**parts)])
        )
        return li.with_confidence(agent, **options)

    async def ask(self, history=()):
        turns = [ChatMessage(text, role=role) for role, text in history]
        memory = ChatMemoryBuffer.from_defaults(token_limit=2000)
        run = self.entry.run(QUESTION, turns, memory)
        events = [event async for event in run.stream_events()]
        try:
            result, pieces = await run, []
        except WorkflowRuntimeError as error:  # The oldest workflows wrap every error.
            raise error.__cause__ or error from None
        for event in events:
            if isinstance(event, AgentStream):
                pieces.append(event.delta.rpartition("\nAnswer: ")[2])
            elif isinstance(event, ToolCallResult):
                pieces.clear()
        pieces = pieces if self.streams else [str(result)]
        return Served(pieces, li.get_confidence(result), (result, events, memory.get_all()))


GUARDS = (Runnable, ChatModel, Middleware, QueryEngine, ChatEngine, Postprocessor, Agent)
OBSERVERS = (Handler,)
