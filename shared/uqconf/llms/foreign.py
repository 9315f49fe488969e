"""A model of LangChain's or LlamaIndex's as a judge, used as it is set up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM, as_llm

# With the request's callbacks, the reply would show in the user's stream of tokens.
_CONFIG = {"callbacks": [], "tags": ["nostream"], "run_name": "judge"}


def any_llm(model: Any) -> LLM:
    if hasattr(model, "invoke") and hasattr(model, "ainvoke"):
        return _LangChain(model)
    if hasattr(model, "complete") and hasattr(model, "acomplete"):
        return _LlamaIndex(model)
    if not isinstance(model, LLM) and not callable(model):
        raise TypeError(
            "judge is True, a model of LangChain's, LlamaIndex's or uqconf.llms, or a function "
            f"from prompt to text; not {type(model).__name__}."
        )
    return as_llm(model)


class _LangChain(LLM):
    def __init__(self, model: Any) -> None:
        self._model, self.name = model, _name(model)

    def draw(self, request: Request) -> Reply:
        return self._reply(self._model.invoke(request.prompt.text, dict(_CONFIG)))

    async def adraw(self, request: Request) -> Reply:
        return self._reply(await self._model.ainvoke(request.prompt.text, dict(_CONFIG)))

    def _reply(self, said: Any) -> Reply:
        text = said if isinstance(said, str) else said.text
        return _reply(text, getattr(said, "usage_metadata", None), "input_tokens", "output_tokens")


class _LlamaIndex(LLM):
    """It has no `adraw`, since the async methods of many such models block the event loop."""

    def __init__(self, model: Any) -> None:
        self._model, self.name = model, _name(model)

    def draw(self, request: Request) -> Reply:
        said = self._model.complete(request.prompt.text)
        return _reply(said.text, said.additional_kwargs, "prompt_tokens", "completion_tokens")


def _name(model: Any) -> str | None:
    names = (getattr(model, name, None) for name in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str) and name), None)


def _reply(text: str, usage: Mapping[str, Any] | None, read: str, written: str) -> Reply:
    counts = [(usage or {}).get(name) or 0 for name in (read, written)]
    return Reply(str(text), input_tokens=counts[0], output_tokens=counts[1])
