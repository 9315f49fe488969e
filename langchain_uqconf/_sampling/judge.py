"""A LangChain model as a judge."""

from __future__ import annotations

from typing import Any

from langchain_core.callbacks import CallbackManager
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables import Runnable, RunnableConfig

from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf._sampling.sampler import Sampler
from uqconf import Reply, Request
from uqconf.adapters.replies import with_metadata
from uqconf.llms.base import LLM


def as_judge(model: Runnable[Any, Any]) -> LLM:
    """It is not given the request's callbacks, or its reply would show in the user's stream."""
    if isinstance(model, BaseChatModel | BaseLLM):
        return Sampler(model, ModelCall(model, "", asynchronous=True), CallbackManager([]))
    return _AsSetUp(model)


class _AsSetUp(LLM):
    """A model under `bind`, retries or fallbacks, which a tuned copy of it would lose."""

    def __init__(self, runnable: Runnable[Any, Any]) -> None:
        names = (getattr(runnable, name, None) for name in ("model_name", "model", "model_id"))
        self.name = next((name for name in names if isinstance(name, str) and name), None)
        self._runnable = runnable

    def draw(self, request: Request) -> Reply:
        return _reply(self._runnable.invoke(request.prompt.text, _unheard()))

    async def adraw(self, request: Request) -> Reply:
        return _reply(await self._runnable.ainvoke(request.prompt.text, _unheard()))


def _unheard() -> RunnableConfig:
    return RunnableConfig(callbacks=[], tags=["nostream"], run_name="judge")


def _reply(said: Any) -> Reply:
    if isinstance(said, str):
        return Reply(str(said))
    return with_metadata(Reply(str(said.text)), said, said.response_metadata)
