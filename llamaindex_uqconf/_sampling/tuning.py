"""Copy a model with a request's settings, the way its provider takes them."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from llama_index.core.llms import LLM, CustomLLM
from llama_index.core.llms.structured_llm import StructuredLLM

from llamaindex_uqconf import _internals as internals
from uqconf import NoLogprobsError, Request

_FAMILIES = ("openai", "anthropic", "ollama", "google_genai", "huggingface")
# Dicts of further arguments. What they hold wins over the model's own fields.
_EXTRAS = ("additional_kwargs", "generate_kwargs")
_TOKEN_LIMITS = ("max_tokens", "max_output_tokens", "max_new_tokens")
_OUTPUT_FORMATS = ("response_format", "response_mime_type", "response_schema")
_ALTERNATIVES = 10


class Tuned(NamedTuple):
    """A copy of a model, the temperature that it will ask for, and what could not be set."""

    llm: LLM
    temperature: float | None
    note: str | None = None


def family(llm: LLM) -> str:
    """The integration that the model or one of its base classes comes from, or ""."""
    packages = {".".join(kind.__module__.split(".")[:3]) for kind in type(llm).__mro__}
    return next((name for name in _FAMILIES if f"llama_index.llms.{name}" in packages), "")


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
    return family(llm) == "openai" and hasattr(llm, "logprobs") and not _reasons(llm)


def with_logprobs(llm: LLM) -> LLM:
    if not gives_logprobs(llm):
        raise NoLogprobsError(f"{type(llm).__name__} gives no log-probabilities for this model.")
    # The legacy completions endpoint takes at most five.
    most = _ALTERNATIVES if llm.metadata.is_chat_model else 5
    return llm.model_copy(update={"logprobs": True, "top_logprobs": most})


def tuned(llm: LLM, request: Request) -> Tuned:
    """Copy a model that is not a StructuredLLM. The copy shares the original's clients."""
    kind = family(llm)
    twin = with_logprobs(llm) if request.logprobs else llm.model_copy()
    fields = vars(twin)
    for name in _EXTRAS:
        if isinstance(fields.get(name), Mapping):
            fields[name] = _unpinned(fields[name])
    if kind == "google_genai":
        extra = _unpinned(internals.gemini_config(llm))
        internals.set_gemini_config(twin, extra)
    else:
        extra = next((fields[name] for name in _EXTRAS if isinstance(fields.get(name), dict)), {})
    internals.forget_responses(twin)

    if request.role in ("check", "rewrite"):
        _strip(twin, extra)
    if request.timeout is not None and kind in ("openai", "anthropic"):
        limits = (request.timeout, extra.get("timeout", fields.get("timeout")))
        extra["timeout"] = min(limit for limit in limits if isinstance(limit, int | float))
    if _reasons(llm):
        return _heat_reasoning(twin, extra)
    if request.max_tokens is not None:
        _limit_tokens(twin, extra, request.max_tokens)
    if kind == "huggingface":
        return _heat_huggingface(twin, extra, request)
    return _heat(twin, extra, request)


def _reasons(llm: Any) -> bool:
    """Whether the provider fixes this model's temperature."""
    kind = family(llm)
    if kind == "openai":
        reasoning = sys.modules["llama_index.llms.openai.utils"].O1_MODELS
        named = str(llm.model).rpartition("/")[2] in reasoning
        return named or getattr(llm, "reasoning_options", None) is not None
    if kind == "anthropic":
        thinking = llm.additional_kwargs.get("thinking") or llm.thinking_dict or {}
        thinks = thinking.get("type", "disabled") != "disabled"
        return thinks or not internals.anthropic_sends_temperature(llm)
    return False


def _unpinned(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Copy arguments, less those that would make every sample the same."""
    free = {name: value for name, value in arguments.items() if not _pins(name, value)}
    if isinstance(free.get("extra_body"), Mapping):
        free["extra_body"] = _unpinned(free["extra_body"])
    return free


def _pins(name: str, value: Any) -> bool:
    if not isinstance(value, int | float):
        return False
    narrow = (name == "top_k" and value == 1) or (name == "top_p" and value < 0.5)
    return narrow or name in ("seed", "random_seed")


def _strip(llm: LLM, extra: dict[str, Any]) -> None:
    """Leave the bare model: no system prompt, and no format for its output."""
    fields = vars(llm)
    for name, blank in (("system_prompt", None), ("output_parser", None), ("json_mode", False)):
        if fields.get(name):
            fields[name] = blank
    for name in _OUTPUT_FORMATS:
        extra.pop(name, None)


def _limit_tokens(llm: LLM, extra: dict[str, Any], limit: int) -> None:
    own = {"ollama": "num_predict", "google_genai": "max_output_tokens"}.get(family(llm))
    if own is not None:
        extra[own] = limit
    for holder in (vars(llm), extra):
        holder.update({name: limit for name in _TOKEN_LIMITS if name in holder})


def _heat(llm: LLM, extra: dict[str, Any], request: Request) -> Tuned:
    fields, kind = vars(llm), family(llm)
    holders = [h for h in (extra.get("extra_body"), extra, fields) if h and "temperature" in h]
    if not holders:
        return Tuned(llm, None, "this model has no temperature to set")
    if _pins("top_p", fields.get("top_p")):
        fields["top_p"] = 1.0
    wanted = 0.0 if request.decoding == "greedy" else request.temperature
    if wanted is not None:
        for holder in holders:
            holder["temperature"] = min(wanted, _hottest(llm))
    note = None
    if request.top_p is not None:
        if "top_p" in fields:
            fields["top_p"] = request.top_p
        # Anthropic's integration always sends a temperature, and its API refuses both together.
        if "top_p" in extra or kind in ("openai", "ollama", "google_genai"):
            extra["top_p"] = request.top_p
        elif "top_p" not in fields:
            note = "top_p was not set"
    return Tuned(llm, holders[0]["temperature"], note)


def _heat_reasoning(llm: LLM, extra: dict[str, Any]) -> Tuned:
    """Such a model takes no temperature or only 1, and would spend a token limit on reasoning."""
    for holder in (extra, vars(llm)):
        if "temperature" in holder:
            holder["temperature"] = 1.0
    if family(llm) == "anthropic":
        sent = internals.anthropic_sends_temperature(llm)
    else:
        sent = not hasattr(llm, "reasoning_options")
    return Tuned(llm, 1.0 if sent else None, "this model has a fixed temperature")


def _heat_huggingface(llm: LLM, extra: dict[str, Any], request: Request) -> Tuned:
    extra["num_beams"] = 1
    extra["do_sample"] = request.decoding != "greedy"
    if not extra["do_sample"]:
        for name in ("temperature", "top_p", "top_k"):
            extra.pop(name, None)
        return Tuned(llm, 0.0)
    if request.temperature is not None:
        extra["temperature"] = float(request.temperature)
    if request.top_p is not None:
        extra["top_p"] = request.top_p
    return Tuned(llm, extra.get("temperature"))


def _hottest(llm: LLM) -> float:
    """The limit that the integration declares. A copy is not validated against it."""
    field = type(llm).model_fields.get("temperature")
    limits = [getattr(rule, "le", None) for rule in (field.metadata if field else ())]
    return float(next((limit for limit in limits if limit is not None), "inf"))
