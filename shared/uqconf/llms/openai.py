"""Any server that speaks OpenAI's chat API."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from uqconf.errors import require
from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM
from uqconf.llms.current import is_abandoned

if TYPE_CHECKING:
    from openai import APIStatusError, AsyncOpenAI
    from openai.types.chat import ChatCompletion
    from openai.types.chat.chat_completion import Choice

# A fixed seed or temperature would make the samples agree whatever the model knows.
_RESERVED = {"temperature", "seed", "n", "messages", "model", "stream"}
_REFUSABLE = ("temperature", "top_p", "top_logprobs", "logprobs", "max_tokens", "n")
_REFUSAL = re.compile(
    r"support|not allowed|not permitted|deprecated|unrecognized|unknown|unexpected"
)
# The most that Azure allows.
_ALTERNATIVES = 5


class OpenAILLM(LLM):
    """A chat model at OpenAI, or at vLLM, Ollama, llama.cpp or another compatible server.

    Samples of one prompt are asked for in one call, with `n`, until the server shows that it
    ignores or refuses that. A model that refuses a temperature is asked without one, and each
    such reply has a note that says so. Retries are those of the openai package.

    Args:
        model: the model's name on the server.
        base_url: the default is OPENAI_BASE_URL, or else OpenAI.
        api_key: the default is OPENAI_API_KEY. A server of your own may need none.
        max_tokens: the most tokens in a reply.
        extra_body: further fields for every request.
        client_options: passed to `openai.OpenAI`, such as `max_retries` or `default_headers`.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_tokens: int | None = None,
        extra_body: Mapping[str, Any] | None = None,
        **client_options: Any,
    ) -> None:
        require("openai", "openai")
        import openai

        if not isinstance(model, str) or not model:
            raise ValueError("Give the model's name, such as 'gpt-4o-mini'.")
        if reserved := _RESERVED.intersection(extra_body or ()):
            raise ValueError(
                f"extra_body cannot set {min(reserved)!r}: sampling is the Estimator's to choose."
            )
        if "http_client" in client_options:
            raise ValueError("http_client is not taken: it cannot serve both sync and async calls.")
        if not (api_key or os.environ.get("OPENAI_API_KEY")):
            if not (base_url or os.environ.get("OPENAI_BASE_URL")):
                raise ValueError("Set OPENAI_API_KEY, or give the base URL of your own server.")
            api_key = "none"
        self.name = self._model = model
        self._max_tokens, self._extra_body = max_tokens, dict(extra_body or {})
        self._refused: set[Hashable] = set()

        def stop_retries(request: object) -> None:
            # A thread cannot be cancelled, but it can be kept from paying for another attempt.
            if is_abandoned():
                raise openai.OpenAIError("The reply is no longer needed.")

        options: dict[str, Any] = {"base_url": base_url, "api_key": api_key, **client_options}
        http = openai.DefaultHttpxClient(event_hooks={"request": [stop_retries]})
        self._completions = openai.OpenAI(http_client=http, **options).chat.completions
        # A closure, so that the key is not among the attributes that a debugger or a log shows.
        self._new_async_client: Callable[[], AsyncOpenAI] = lambda: openai.AsyncOpenAI(**options)
        self._async_clients: dict[asyncio.AbstractEventLoop, AsyncOpenAI] = {}
        self._status_error = openai.APIStatusError

    def __repr__(self) -> str:
        return f"OpenAILLM({self._model!r})"

    def batch_key(self, request: Request) -> Hashable | None:
        if "n" in self._refused or request.decoding == "greedy":
            return None
        settings = request.temperature, request.top_p, request.logprobs, request.max_tokens
        return request.prompt.messages, request.role, settings

    def draw(self, request: Request) -> Reply:
        return self.draw_many([request])[0]

    async def adraw(self, request: Request) -> Reply:
        return (await self.adraw_many([request]))[0]

    def draw_many(self, requests: Sequence[Request]) -> list[Reply]:
        while True:
            body = self._body(requests)
            try:
                return self._replies(self._completions.create(**body), body, requests[0])
            except self._status_error as error:
                self._learn_from(error, body)

    async def adraw_many(self, requests: Sequence[Request]) -> list[Reply]:
        completions = self._async_client().chat.completions
        while True:
            body = self._body(requests)
            try:
                return self._replies(await completions.create(**body), body, requests[0])
            except self._status_error as error:
                self._learn_from(error, body)

    def _async_client(self) -> AsyncOpenAI:
        """A client's connections belong to the event loop that opened them."""
        loop = asyncio.get_running_loop()
        if loop not in self._async_clients:
            for old in list(self._async_clients):
                if old.is_closed():
                    self._async_clients.pop(old, None)
            self._async_clients[loop] = self._new_async_client()
        return self._async_clients[loop]

    def _body(self, requests: Sequence[Request]) -> dict[str, Any]:
        request = requests[0]
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        alternatives = request.logprobs and request.role == "check"
        wanted = {
            "temperature": _temperature(request),
            "top_p": request.top_p,
            "n": len(requests) if len(requests) > 1 else None,
            "logprobs": request.logprobs or None,
            "top_logprobs": _ALTERNATIVES
            if alternatives and "logprobs" not in self._refused
            else None,
            limit: request.max_tokens or self._max_tokens,
            "timeout": request.timeout,
        }
        return {
            "model": self._model,
            "messages": [
                # A tool's message is refused without the call that it answers.
                {"role": "user" if role == "tool" else role, "content": text}
                for role, text in request.prompt.messages
            ],
            "extra_body": self._extra_body,
            **{
                name: value
                for name, value in wanted.items()
                if value is not None and _setting(name, value) not in self._refused
            },
        }

    def _learn_from(self, error: APIStatusError, body: Mapping[str, Any]) -> None:
        """Remember the setting that the server refused, or raise if it is something else."""
        said = f"{error.code} {error.message}".lower()
        if error.status_code in (400, 403, 422):
            named = [error.param] if error.param else re.findall(r"(?<![\w\\])\w+", said)
            for name in _REFUSABLE:
                # A temperature out of range is the user's to mend; any objection to n is ours.
                if name in body and name in named and (name == "n" or _REFUSAL.search(said)):
                    self._refused.add(_setting(name, body[name]))
                    return
        raise error

    def _replies(
        self, completion: ChatCompletion, body: Mapping[str, Any], request: Request
    ) -> list[Reply]:
        choices = getattr(completion, "choices", None)
        if not choices:
            raise ValueError("The server's reply is not a chat completion. Check the base URL.")
        if len(choices) < body.get("n", 1):
            self._refused.add("n")
        wanted, sent = _temperature(request), body.get("temperature")
        note = None if wanted == sent else f"the model refused temperature {wanted:g}"
        replies = [_reply(choice, sent, note) for choice in choices]
        if usage := completion.usage:
            # The server counts the call as a whole, so the first reply carries it all.
            read, written = usage.prompt_tokens or 0, usage.completion_tokens or 0
            replies[0] = replace(replies[0], input_tokens=read, output_tokens=written)
        return replies


def _temperature(request: Request) -> float | None:
    return 0.0 if request.decoding == "greedy" else request.temperature


def _setting(name: str, value: Any) -> Hashable:
    """What a refusal covers. A model that refuses temperature 0 may well take 0.7."""
    return (name, value) if name == "temperature" else name


def _reply(choice: Choice, temperature: float | None, note: str | None) -> Reply:
    content: Any = choice.message.content or choice.message.refusal or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    tokens = choice.logprobs.content if choice.logprobs else None
    likeliest = sorted((t.logprob, t.token) for t in tokens[0].top_logprobs or ()) if tokens else []
    notes = [note, "cut off at the token limit" if choice.finish_reason == "length" else None]
    return Reply(
        content,
        logprobs=tuple(token.logprob for token in tokens) if tokens else None,
        alternatives={token: logprob for logprob, token in likeliest} or None,
        temperature=temperature,
        note="; ".join(filter(None, notes)) or None,
    )
