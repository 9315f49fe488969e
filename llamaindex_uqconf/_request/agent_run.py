"""One run of an agent. It stands between the agent and its model.

An answer that may be withheld is decided before the agent sees it. The agent then streams, stores
and remembers what is served, and has never had the draft.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partialmethod
from typing import Any, Self

from llama_index.core.agent.workflow import AgentOutput, BaseWorkflowAgent, ReActAgent
from llama_index.core.base.response.schema import PydanticResponse, Response
from llama_index.core.chat_engine.types import AgentChatResponse
from llama_index.core.llms import ChatMessage, ChatResponse

from llamaindex_uqconf._output import responses
from llamaindex_uqconf._output.record import find
from llamaindex_uqconf._request.agent_inputs import prompt_of
from llamaindex_uqconf._request.guard import Assessment, Guard
from llamaindex_uqconf._sampling.agent_call import AgentCall
from uqconf import Prompt, Reply
from uqconf.adapters.flow import Unscorable
from uqconf.adapters.policy import ABSTENTION, skipped

# A ReAct agent cannot read this either, and reminds its model of the format.
_UNREADABLE = "Thought: (This reply was not in the required format.)"


class AgentRun(Assessment):
    """Hears each of the agent's calls through a `WatchedLLM`, and ends with `result`.

    Attributes:
        stand_in: what is served in place of a withheld answer.
        store: the workflow's state, as the current step has it.
    """

    store: Any

    def __init__(self, guard: Guard, question: str) -> None:
        super().__init__(guard, question, asynchronous=True)
        self.stand_in: AgentOutput | None = None
        self.last: tuple[AgentCall, Reply] | None = None
        self._results: list[Any] = []
        self._error: Exception | None = None

    def answering_call(self, answer: Any) -> tuple[AgentCall, Reply]:
        if self.last is None:
            raise Unscorable("The agent answered without a call to its model that could be seen.")
        return self.last

    def prompt(self, call: Any) -> Prompt:
        call.shown = prompt = prompt_of(call, self.input, self._results)
        return prompt

    def replies(self) -> Sequence[str]:
        return self._meter.texts

    def detached(self) -> Self:
        twin = super().detached()
        if self.last is not None:
            call, reply = self.last
            messages = [message.model_copy(deep=True) for message in call.messages]
            twin.last = replace(call, messages=messages), reply
        return twin

    async def relay(self, call: AgentCall, stream: bool, name: str) -> AsyncIterator[ChatResponse]:
        """Make the call, and yield what the agent is to see of the reply."""
        sent, chunks = await call.send(self.answer_llm(call.llm), stream=stream), []
        async for chunk in sent if stream else _only(sent):
            chunks.append(chunk)
            if not self.holds:
                yield chunk
        other = await self._hear(call, chunks or [_reply("")], name)
        for chunk in (chunks if other is None else [other]) if self.holds else ():
            yield chunk

    async def _hear(
        self, call: AgentCall, chunks: list[ChatResponse], name: str
    ) -> ChatResponse | None:
        """Note a reply. Return another in its place, if the agent must not see this one."""
        try:
            answer = call.answer_in(chunks[-1])
        except ValueError:
            return _reply(_UNREADABLE) if call.react else None
        if answer is None:
            return None
        store = self.store
        if await store.get("num_iterations") + 1 == await store.get("max_iterations") and (
            call.react or "tools" in call.arguments
        ):
            # The agent drops an answer that comes on its last iteration, but streams it first.
            return _reply(call.saying(ABSTENTION), streamed=False)
        self.last = call, call.read(chunks)
        self._results = list(await store.get("current_tool_calls", default=[]))
        if not self.holds:
            return None
        message = ChatMessage(answer, role="assistant")
        text = await self._guarded(AgentOutput(response=message, current_agent_name=name))
        return None if text is None else _reply(call.saying(text), streamed=self._error is None)

    async def _guarded(self, draft: AgentOutput) -> str | None:
        """Decide on a draft. Return the text that is served, unless it is the draft's."""
        answer = str(draft)
        await self.ascore(answer, _text_of)
        if self.confidence.recovered:
            draft = _as_output(self.replacement, draft.current_agent_name)
        try:
            served = await self.serve(responses.attach(draft, self.record), self.confidence, str)
            output = _as_output(served, draft.current_agent_name)
        except Exception as error:
            # Raised once the turn is closed, or its tool calls would be left over for the next.
            self._error, output = error, _as_output(ABSTENTION, draft.current_agent_name)
        # Of a refusal, only the words are served: the thought before them may hold a guess.
        if output is draft and str(output) == answer and self.confidence.status != "refusal":
            return None
        if self.options.policy.withholds(self.confidence):
            self.stand_in = output
        return str(output)

    async def result(self, output: AgentOutput, direct: bool) -> Any:
        """What the caller gets for the agent's output. `direct` says that a tool gave it."""
        if self._error is not None:
            raise self._error
        source: Any = self.stand_in
        if direct:
            source = output.raw
            await self.decide(skipped("The answer is a tool's own result, which is not scored."))
        elif not self.scores:
            await self.conclude(None)
        elif not self.holds:
            await self.ascore(str(output))
        elif not self.record and (text := await self._guarded(output)) is not None:
            output.response, output.raw = ChatMessage(text, role="assistant"), None
            self.stand_in = self.stand_in or output
            return await self.result(output, direct)
        if self.stand_in is not None:
            output.structured_response = self.stand_in.structured_response
        # An answer from another guard keeps the confidence that it came with.
        own = find(getattr(source, "metadata", None), self.options.key)
        output.metadata = {self.options.key: self.record if own is None else own}
        return self.enveloped(output)


class WatchedLLM:
    """Takes the place of an agent's model for one step of its workflow.

    `reasons` tells the step in which the agent chooses between a tool and an answer from the one
    in which it is made to answer, having run out of iterations.
    """

    def __init__(self, run: AgentRun, agent: BaseWorkflowAgent, reasons: bool) -> None:
        self._run, self._llm, self._name = run, agent.llm, agent.name
        self._react = agent if reasons and isinstance(agent, ReActAgent) else None
        self._with_tools = reasons and self._react is None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._llm, name)

    async def _chat(self, stream: bool, messages: Sequence[ChatMessage], **arguments: Any) -> Any:
        call = AgentCall(self._llm, list(messages), arguments, self._react)
        if not self._run.scores or self._with_tools != ("tools" in arguments):
            return await call.send(self._llm, stream=stream)
        replies = self._run.relay(call, stream, self._name)
        return replies if stream else [reply async for reply in replies][-1]

    async def _chat_with_tools(
        self, stream: bool, tools: Any, *, chat_history: Sequence[ChatMessage], **arguments: Any
    ) -> Any:
        return await self._chat(stream, chat_history, tools=tools, **arguments)

    achat, astream_chat = partialmethod(_chat, False), partialmethod(_chat, True)
    achat_with_tools = partialmethod(_chat_with_tools, False)
    astream_chat_with_tools = partialmethod(_chat_with_tools, True)


def _reply(text: str, streamed: bool = True) -> ChatResponse:
    return ChatResponse(message=ChatMessage(text, role="assistant"), delta=text if streamed else "")


async def _text_of(sample: Reply) -> str:
    return sample.text


async def _only(response: ChatResponse) -> AsyncIterator[ChatResponse]:
    yield response


def _as_output(served: Any, name: str) -> AgentOutput:
    if isinstance(served, AgentOutput):
        return served
    if isinstance(served, ChatMessage):
        served = served.content or ""
    if not isinstance(served, str | Response | PydanticResponse | AgentChatResponse):
        raise TypeError(
            "on_abstain gives text, a ChatMessage, an AgentOutput or an engine's whole response, "
            f"not {type(served).__name__}."
        )
    output = AgentOutput(
        response=ChatMessage(str(served), role="assistant"), current_agent_name=name
    )
    output.metadata = getattr(served, "metadata", None)
    return output
