"""`ConfidenceMiddleware`: confidence and abstention for `create_agent`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import types
from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ModelRequest,
    ModelResponse,
    OmitFromInput,
)
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config
from langgraph.types import Command

from langchain_uqconf import _internals as internals
from langchain_uqconf._output.outputs import message_saying
from langchain_uqconf._request import structure
from langchain_uqconf._request.guard import Guard
from langchain_uqconf._request.options import GuardOptions, Options
from uqconf import Confidence, Estimator, LowConfidenceError, Reply
from uqconf.adapters import policy
from uqconf.adapters.flow import Irreplaceable
from uqconf.adapters.record import KEY
from uqconf.adapters.waiting import blocking

# A tool can end the run, and the previous answer's confidence must not then stand for it.
_UNSCORED = policy.skipped("The last step was a tool call, which is not scored.")


class ConfidenceState(AgentState[Any]):
    confidence: NotRequired[Annotated[dict[str, Any], OmitFromInput]]


class ConfidenceMiddleware(AgentMiddleware[Any, Any]):
    """Scores an agent's final answer, with its tools' results for context.

    The confidence is in the state under "confidence", and on the message. Only the model is
    called again, never a tool. `tool_calls=True`, or the names of some tools, also scores the
    calls to them: one that the samples disagree on is withheld, and the run ends there.

    It takes the options of `with_confidence`. Their `input` is the agent's state, and the
    `output` of `on_abstain` is the model's message, to replace with text, an AIMessage or a
    ModelResponse.
    """

    state_schema = ConfidenceState

    def __init__(
        self,
        estimator: Estimator | None = None,
        *,
        tool_calls: bool | Collection[str] = False,
        llm: Runnable[Any, Any] | None = None,
        **options: Unpack[GuardOptions],
    ) -> None:
        super().__init__()
        names = [tool_calls] if isinstance(tool_calls, str) else tool_calls
        if not isinstance(names, bool) and not all(isinstance(name, str) for name in names):
            raise TypeError("tool_calls is True, False or the names of tools.")
        self._tool_calls = names if isinstance(names, bool) else frozenset(names)
        self._options = Options.of(estimator, GuardOptions, options, llm=llm)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> Any:
        return blocking(self._guarded(request, handler, asynchronous=False))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Any:
        return await self._guarded(request, handler, asynchronous=True)

    async def _guarded(
        self, request: ModelRequest[Any], handler: Callable[[Any], Any], *, asynchronous: bool
    ) -> Any:
        steps = _steps(request) if internals.calls_the_model(handler) else {}
        arguments = (self._options, request.state, ensure_config())
        with await Guard(*arguments, asynchronous=asynchronous, steps=steps).begin() as guard:

            async def respond() -> Any:
                return await handler(request) if asynchronous else handler(request)

            guard.enter_chain()
            try:
                response = await guard.run(respond())
            finally:
                guard.leave_chain()
            message = self._answer(response)
            if message is None:
                return _with_state(response, {KEY: _UNSCORED.to_dict()})
            confidence = await guard.conclude(message, partial(_adopt, guard, handler, response))
            if confidence.recovered:
                message = guard.replacement
                response = ModelResponse([message])
            reword = _rewording(response, message, confidence)
            served = await guard.serve(message, confidence, reword)
            response, update = _served(response, message, served, confidence)
            await guard.announce(_text(response), confidence)
            return _with_state(response, update)

    def _answer(self, response: ModelResponse[Any]) -> AIMessage | None:
        """The message to score: a final answer, or a call to a tool that is watched."""
        message = _last_reply(response)
        if message is None or not message.tool_calls or response.structured_response is not None:
            return message
        if response.result[-1] is not message:
            return None  # A structured answer that did not validate, and is being asked for again.
        watched = self._tool_calls
        if isinstance(watched, bool):
            return message if watched else None
        return message if any(call["name"] in watched for call in message.tool_calls) else None


def _steps(request: ModelRequest[Any]) -> structure.Steps:
    """The call that the agent makes of a request. How it binds a schema is not public."""
    model: Runnable[Any, Any] = request.model
    if request.response_format is not None:
        return {}
    settings = request.model_settings
    if request.tools:
        model = request.model.bind_tools(request.tools, tool_choice=request.tool_choice, **settings)
    prompt = request.system_prompt  # Before langchain 1.1, a request has only this text.
    system = getattr(request, "system_message", prompt and SystemMessage(prompt))
    messages = [*filter(None, [system]), *request.messages]
    return structure.steps_of(model, {} if request.tools else settings, messages)


async def _adopt(guard: Guard, handler: object, response: ModelResponse[Any], sample: Reply) -> Any:
    if not internals.calls_the_model(handler):
        raise Irreplaceable("other middleware acts on the reply. List this one last")
    if response.structured_response is not None:
        raise Irreplaceable("the agent has read a structured response from the first answer")
    return await guard.parsed(sample, _last_reply(response))


def _last_reply(response: ModelResponse[Any]) -> AIMessage | None:
    return next((m for m in reversed(response.result) if isinstance(m, AIMessage)), None)


def _text(response: ModelResponse[Any]) -> str | None:
    message = _last_reply(response)
    return None if message is None else str(message.text)


def _with_state(response: ModelResponse[Any], update: dict[str, Any]) -> Any:
    if hasattr(types, "ExtendedModelResponse"):
        return types.ExtendedModelResponse(response, Command(update=update))
    # An older agent would keep the structured response of its previous turn.
    internals.write_state(update | ({"structured_response": None} if "jump_to" in update else {}))
    return response


def _rewording(
    response: ModelResponse[Any], message: AIMessage, confidence: Confidence
) -> Callable[[str], AIMessage]:
    def reword(text: str) -> AIMessage:
        if response.structured_response is not None:
            raise LowConfidenceError(confidence)
        return message_saying(text, message)

    return reword


def _served(
    response: ModelResponse[Any], draft: AIMessage, served: Any, confidence: Confidence
) -> tuple[ModelResponse[Any], dict[str, Any]]:
    """The response to give the agent, and the update to its state."""
    structured = response.structured_response is not None
    if isinstance(served, ModelResponse):
        response = served
    elif isinstance(served, str):
        response = ModelResponse([message_saying(served, draft)])
    elif not isinstance(served, AIMessage):
        raise TypeError(
            f"on_abstain gives text, an AIMessage or a ModelResponse, not {type(served).__name__}."
        )
    elif served is not draft:
        response = ModelResponse([served])

    # Plain JSON: state outlives the request, and is to hold no sample.
    update: dict[str, Any] = {KEY: confidence.to_dict()}
    reply, messages = _last_reply(response), list(response.result)
    if reply is not None:
        metadata = {**reply.response_metadata, KEY: confidence.to_dict()}
        marked = reply.model_copy(update={"response_metadata": metadata})
        messages = [marked if message is reply else message for message in messages]
    if structured and response.structured_response is None and not (reply and reply.tool_calls):
        update["jump_to"] = "end"  # Or the agent would keep asking for its structured answer.
    return ModelResponse(messages, response.structured_response), update
