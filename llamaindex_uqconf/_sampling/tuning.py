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


class Tuned(NamedTuple):
    """A copy of a model, the temperature that it will ask for, and what could not be set."""

    llm: LLM
    temperature: float | None
    note: str | None = None


def unwrapped(llm: LLM) -> LLM:
    return unwrapped(llm.llm) if isinstance(llm, StructuredLLM) else llm


def model_name(llm: LLM) -> str:
    llm = unwrapped(llm)
    name = getattr(llm, "model", None)
    name = name if isinstance(name, str) else llm.metadata.model_name
    return type(llm).__name__ if name == "unknown" else name.removeprefix("models/")


def blocks(llm: LLM) -> bool:
    """Whether its async methods only call the sync ones, and so would hold up the event loop."""
    llm = unwrapped(llm)
    if not isinstance(llm, CustomLLM):
        return False
    method = "achat" if llm.metadata.is_chat_model else "acomplete"
    return next(kind for kind in type(llm).__mro__ if method in vars(kind)) is CustomLLM


def gives_logprobs(llm: LLM) -> bool:
    return provider_of(llm) is providers.OPENAI and hasattr(llm, "logprobs") and not _reasons(llm)


def with_logprobs(llm: LLM) -> LLM:
    if not gives_logprobs(llm):
        raise NoLogprobsError(f"{type(llm).__name__} gives no log-probabilities for this model.")
    chat = llm.metadata.is_chat_model
    most = providers.ALTERNATIVES if chat else providers.COMPLETIONS_ALTERNATIVES
    return llm.model_copy(update={"logprobs": True, "top_logprobs": most})


def tuned(llm: LLM, request: Request) -> Tuned:
    """Copy a model that is not a StructuredLLM. The copy shares the original's clients."""
    gemini, client = provider_of(llm) is providers.GEMINI, _client(llm)
    config = internals.gemini_config(llm) if gemini else {}
    settings = Settings(with_logprobs(llm) if request.logprobs else llm, config)
    bags = (settings.fields.get(name) for name in ("additional_kwargs", "generate_kwargs"))
    settings.extras = settings.kwargs if gemini else next((b for b in bags if b is not None), None)
    sampling = tuning.tune(settings, client, request)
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
    if provider is providers.ANTHROPIC:
        fixed = omits = not internals.anthropic_sends_temperature(llm)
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
