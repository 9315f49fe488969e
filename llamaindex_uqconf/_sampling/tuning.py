"""What LlamaIndex's clients need for a sample, beyond what the core knows of their providers."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from llama_index.core.llms import LLM, CustomLLM
from llama_index.core.llms.structured_llm import StructuredLLM

from llamaindex_uqconf import _internals as internals
from uqconf import NoLogprobsError, Request
from uqconf.adapters import providers, tuning
from uqconf.adapters.providers import provider_of
from uqconf.adapters.settings import Settings
from uqconf.llms.rejections import Attempt

STANDS_FOR = "_uqconf_stands_for"
"""Where a stand-in keeps its model. A copy of the stand-in would call that model unchanged."""


class Tuned(NamedTuple):
    """A copy of a model, the temperature that it will ask for, and what could not be set."""

    llm: LLM
    temperature: float | None
    note: str | None = None


def unwrapped(llm: LLM) -> LLM:
    inner = llm.llm if isinstance(llm, StructuredLLM) else vars(llm).get(STANDS_FOR)
    return llm if inner is None else unwrapped(inner)


def model_name(llm: LLM) -> str:
    llm = unwrapped(llm)
    name = getattr(llm, "model", None)
    name = name if isinstance(name, str) else llm.metadata.model_name
    return type(llm).__name__ if name == "unknown" else name.removeprefix("models/")


def blocks(llm: LLM) -> bool:
    """Whether its async methods only call the sync ones, and so would hold up the event loop."""
    llm = unwrapped(llm)
    if not isinstance(llm, CustomLLM):
        return provider_of(llm) is providers.VLLM
    method = "achat" if llm.metadata.is_chat_model else "acomplete"
    return next(kind for kind in type(llm).__mro__ if method in vars(kind)) is CustomLLM


def gives_logprobs(llm: LLM) -> bool:
    return provider_of(llm) is providers.OPENAI and hasattr(llm, "logprobs") and not _reasons(llm)


def with_logprobs(llm: LLM, attempt: Attempt | None = None) -> LLM:
    if not gives_logprobs(llm):
        raise NoLogprobsError(f"{type(llm).__name__} gives no log-probabilities for this model.")
    attempt, llm = attempt or Attempt(), unwrapped(llm)
    if not attempt.sends("logprobs"):
        return llm
    most = providers.ALTERNATIVES if attempt.sends("top_logprobs") else 0
    return llm.model_copy(update={"logprobs": True, "top_logprobs": most})


def settings_of(llm: LLM) -> Settings:
    gemini = provider_of(llm) is providers.GEMINI
    return Settings(llm, internals.gemini_config(llm) if gemini else {})


def token_limit(llm: LLM) -> int | None:
    return settings_of(llm).token_limit()


def aimed(llm: LLM, attempt: Attempt) -> Attempt:
    attempt.aim(tuning.target_of(settings_of(llm), _client(llm), internals.endpoint(llm)))
    return attempt


def tuned(llm: LLM, request: Request, attempt: Attempt | None = None) -> Tuned:
    """Copy a model that is not a StructuredLLM. The copy shares the original's clients."""
    llm = unwrapped(llm)
    gemini, client = provider_of(llm) is providers.GEMINI, _client(llm)
    attempt = aimed(llm, attempt or Attempt())
    settings = settings_of(with_logprobs(llm, attempt) if request.logprobs else llm)
    bags = (settings.fields.get(name) for name in ("additional_kwargs", "generate_kwargs"))
    settings.extras = settings.kwargs if gemini else next((b for b in bags if b is not None), None)
    sampling = tuning.tune(settings, client, request, attempt)
    seconds = tuning.timeout_for(settings, client, request)
    if seconds is not None and settings.extras is not None and not gemini:
        settings.extras["timeout"] = seconds
    twin = settings.copy()
    if gemini:
        internals.set_gemini_config(twin, settings.kwargs)
    internals.forget_responses(twin)
    return Tuned(twin, *sampling)


def _client(llm: Any) -> tuning.Client:
    provider, responses_api = provider_of(llm), hasattr(llm, "reasoning_options")
    fixed = provider is providers.OPENAI and _reasons(llm)
    omits = fixed and responses_api
    if provider in (providers.ANTHROPIC, providers.BEDROCK):
        fixed = omits = not internals.sends_temperature(llm)
    elif provider is providers.GEMINI:
        omits = internals.gemini_config(llm).get("temperature") is None
    return tuning.Client(
        provider,
        model_name(llm),
        fixed=fixed,
        insists=not omits,
        responses_api=responses_api,
        defaults=internals.generation_config(llm) if provider is providers.TRANSFORMERS else None,
    )


def _reasons(llm: Any) -> bool:
    """Whether OpenAI's integration takes this for a reasoning model."""
    reasoning = sys.modules["llama_index.llms.openai.utils"].O1_MODELS
    named = str(llm.model).rpartition("/")[2] in reasoning
    return named or getattr(llm, "reasoning_options", None) is not None
