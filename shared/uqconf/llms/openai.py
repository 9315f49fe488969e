"""Any server that speaks OpenAI's chat API."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from uqconf.errors import require
from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM
from uqconf.llms.current import is_abandoned
from uqconf.llms.names import ALTERNATIVES, SHAPING, pins
from uqconf.llms.rejections import Attempt, Target, takes
from uqconf.llms.stops import with_stop

if TYPE_CHECKING:
    from openai.resources.chat import AsyncCompletions
    from openai.types.chat import ChatCompletion
    from openai.types.chat.chat_completion import Choice

# A fixed seed or temperature would make the samples agree whatever the model knows.
_RESERVED = {"temperature", "seed", "n", "messages", "model", "stream"}


class OpenAILLM(LLM):
    """A chat model at OpenAI, or at vLLM, Ollama, llama.cpp or another compatible server.

    Samples of one prompt are asked for in one call, with `n`, until the server shows that it
    ignores or refuses that. A model that refuses a setting is asked without it, and each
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

        def stop_retries(request: object) -> None:
            # A thread cannot be cancelled, but it can be kept from paying for another attempt.
            if is_abandoned():
                raise openai.OpenAIError("The reply is no longer needed.")

        options: dict[str, Any] = {"base_url": base_url, "api_key": api_key, **client_options}
        http = openai.DefaultHttpxClient(event_hooks={"request": [stop_retries]})
        client = openai.OpenAI(http_client=http, **options)
        self._completions = client.chat.completions
        self._target = Target(model, hash((str(client.base_url), repr(self._extra_body))))

        def connect() -> AsyncCompletions:
            # The default HTTP client, once dropped, logs an error if its own loop has closed.
            http = openai.DefaultAsyncHttpxClient()
            return openai.AsyncOpenAI(http_client=http, **options).chat.completions

        # A closure, so that the key is not among the attributes that a debugger or a log shows.
        self._connect = connect
        self._async_clients: dict[asyncio.AbstractEventLoop, asyncio.Future[AsyncCompletions]] = {}

    def __repr__(self) -> str:
        return f"OpenAILLM({self._model!r})"

    def batch_key(self, request: Request) -> Hashable | None:
        if not takes(self._target, "n") or request.decoding == "greedy":
            return None
        settings = request.temperature, request.top_p, request.logprobs, request.max_tokens
        return request.prompt.messages, request.role, settings

    def draw(self, request: Request) -> Reply:
        return self.draw_many([request])[0]

    async def adraw(self, request: Request) -> Reply:
        return (await self.adraw_many([request]))[0]

    def draw_many(self, requests: Sequence[Request]) -> list[Reply]:
        attempt = Attempt()
        while True:
            with attempt:
                body = self._body(requests, attempt)
                return attempt.settle(requests[0], _replies(self._completions.create(**body), body))

    async def adraw_many(self, requests: Sequence[Request]) -> list[Reply]:
        completions, attempt = await asyncio.shield(self._async_client()), Attempt()
        while True:
            with attempt:
                body = self._body(requests, attempt)
                return attempt.settle(requests[0], _replies(await completions.create(**body), body))

    def _async_client(self) -> asyncio.Future[AsyncCompletions]:
        """One for each event loop, which its connections belong to. It is slow to make."""
        loop = asyncio.get_running_loop()
        if loop not in self._async_clients:
            for old in list(self._async_clients):
                if old.is_closed():
                    self._async_clients.pop(old, None)
            self._async_clients[loop] = loop.run_in_executor(None, self._connect)
        return self._async_clients[loop]

    def _body(self, requests: Sequence[Request], attempt: Attempt) -> dict[str, Any]:
        attempt.aim(self._target)
        request, sends = requests[0], attempt.sends
        body: dict[str, Any] = {"timeout": request.timeout}
        if request.top_p is not None and sends("top_p"):
            body["top_p"] = request.top_p
        if (wanted := 0.0 if request.decoding == "greedy" else request.temperature) is not None:
            body["temperature"] = attempt.temperature(wanted)
        if len(requests) > 1 and sends("n"):
            body["n"] = len(requests)
        if request.logprobs and sends("logprobs"):
            body["logprobs"] = True
            if request.role == "check" and sends("top_logprobs"):
                body["top_logprobs"] = ALTERNATIVES
        if request.max_tokens or self._max_tokens:
            name = "max_tokens" if sends("max_tokens", "by this name") else "max_completion_tokens"
            body[name] = attempt.token_limit(request, self._max_tokens) or self._max_tokens
        bare, sample = request.role in ("check", "rewrite"), request.role == "sample"
        return {
            "model": self._model,
            "messages": [
                # A tool's message is refused without the call that it answers.
                {"role": "user" if role == "tool" else role, "content": text}
                for role, text in request.prompt.messages
            ],
            "extra_body": {
                name: value
                for name, value in self._extra_body.items()
                if not (bare and name in SHAPING) and not (sample and pins(name, value))
            },
            **{name: value for name, value in body.items() if value is not None},
        }


def _replies(completion: ChatCompletion, body: Mapping[str, Any]) -> list[Reply]:
    choices = getattr(completion, "choices", None)
    if not choices:
        raise ValueError("The server's reply is not a chat completion. Check the base URL.")
    replies = [_reply(choice, body.get("temperature")) for choice in choices]
    if usage := completion.usage:
        # The server counts the call as a whole, so the first reply carries it all.
        read, written = usage.prompt_tokens or 0, usage.completion_tokens or 0
        replies[0] = replace(replies[0], input_tokens=read, output_tokens=written)
    return replies


def _reply(choice: Choice, temperature: float | None) -> Reply:
    content: Any = choice.message.content or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    tokens = choice.logprobs.content if choice.logprobs else None
    likeliest = sorted((t.logprob, t.token) for t in tokens[0].top_logprobs or ()) if tokens else []
    reply = Reply(
        content,
        logprobs=tuple(token.logprob for token in tokens) if tokens else None,
        alternatives={token: logprob for logprob, token in likeliest} or None,
        temperature=temperature,
        note="cut off at the token limit" if choice.finish_reason == "length" else None,
    )
    return with_stop(reply, choice)
