"""The one protocol through which the core talks to a model."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Hashable, Sequence

from uqconf.evidence import Reply, Request


class LLM:
    """A model that replies can be drawn from. Only `draw` is required.

    Errors are raised, not caught: the driver counts them. It also fills in each reply's role
    and probe. A model without beam search samples instead, and the reply says so.
    """

    name: str | None = None
    """The model's name, never a secret. A fitted profile is tied to it."""

    beam_search: bool = False

    @property
    def asynchronous(self) -> bool:
        """Whether `adraw` is implemented. If not, async callers run `draw` in a thread."""
        return type(self).adraw is not LLM.adraw

    def draw(self, request: Request) -> Reply:
        """Make one call to the model, and return its reply."""
        raise NotImplementedError

    async def adraw(self, request: Request) -> Reply:
        """The async form of `draw`. It is optional."""
        raise NotImplementedError

    def batch_key(self, request: Request) -> Hashable | None:
        """Requests with the same key go to `draw_many` together. None sends one alone."""
        return None

    def draw_many(self, requests: Sequence[Request]) -> list[Reply]:
        """Reply to the first requests in one call. Any that are left get a call each."""
        return [self.draw(requests[0])]

    async def adraw_many(self, requests: Sequence[Request]) -> list[Reply]:
        """The async form of `draw_many`."""
        return [await self.adraw(requests[0])]


class FunctionLLM(LLM):
    """A function from prompt to text, plain or async. It must do its own sampling."""

    def __init__(self, function: Callable[[str], str | Awaitable[str]]) -> None:
        self._function = function

    @property
    def asynchronous(self) -> bool:
        return inspect.iscoroutinefunction(self._function)

    def draw(self, request: Request) -> Reply:
        if self.asynchronous:
            raise TypeError("An async function needs the async methods, such as `aask`.")
        return _reply(self._function(request.prompt.text))

    async def adraw(self, request: Request) -> Reply:
        result = self._function(request.prompt.text)
        return _reply(await result if inspect.isawaitable(result) else result)


Model = LLM | Callable[[str], str | Awaitable[str]]


def as_llm(model: Model) -> LLM:
    if isinstance(model, LLM):
        return model
    if not callable(model):
        raise TypeError(
            f"Expected a uqconf.llms.LLM or a function from prompt to text, not "
            f"{type(model).__name__}. For a framework's model, use its adapter's with_confidence."
        )
    return FunctionLLM(model)


def _reply(text: object) -> Reply:
    if not isinstance(text, str):
        raise TypeError(f"The function must return text, not {type(text).__name__}.")
    return Reply(str(text))
