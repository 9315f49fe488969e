"""What each provider's client needs in order to sample, and what it refuses."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from langchain_uqconf import _internals as internals
from langchain_uqconf._internals import Model
from langchain_uqconf._sampling.settings import Settings
from uqconf import NoLogprobsError, Request

_FAMILIES = {
    "BaseChatOpenAI": "openai",
    "BaseOpenAI": "openai-completions",
    "ChatAnthropic": "anthropic",
    "ChatOllama": "ollama",
    "OllamaLLM": "ollama-completions",
    "ChatGoogleGenerativeAI": "gemini",
    "GoogleGenerativeAI": "gemini-completions",
}
_HOTTEST = {"openai": 2.0, "anthropic": 1.0, "gemini": 2.0}
_OPENAI_REASONING = re.compile(r"(ft:)?(o\d|gpt-[5-9](?!.*chat))")
_CLAUDE_FIXED = re.compile(r"claude-(fable|opus-5-6|sonnet-5-[56])")
_LENGTHS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens")
_FORMATS = ("format", "response_format", "response_mime_type", "response_schema", "tools")
_ALTERNATIVES = 10
# A nucleus this narrow is greedy decoding under another name.
_NARROW_TOP_P = 0.5


class Prepared(NamedTuple):
    """A copy of the model and the arguments to call it with. `temperature` is what they ask."""

    model: Model
    kwargs: dict[str, Any]
    temperature: float | None


def family(model: object) -> str:
    names = internals.class_names(model)
    return next((label for name, label in _FAMILIES.items() if name in names), "other")


def pipeline_of(model: object) -> Any:
    """The local Transformers pipeline behind a Hugging Face model, or None."""
    inner = getattr(model, "llm", model)
    return inner.pipeline if "HuggingFacePipeline" in internals.class_names(inner) else None  # type: ignore[attr-defined]


def prepare(model: Model, kwargs: Mapping[str, Any], request: Request, n: int = 1) -> Prepared:
    """Set up one request. The model and the arguments given are not changed."""
    if family(model) == "gemini-completions":
        # Its own fields were read once, to build the chat model that makes its calls.
        inner = prepare(getattr(model, "client", model), kwargs, request)
        return inner._replace(
            model=model.model_copy(update={"client": inner.model, "cache": False})
        )
    if request.role != "sample":
        kwargs = {name: kwargs[name] for name in ("model", "pipeline_kwargs") if name in kwargs}
    settings = Settings(model, kwargs)
    if request.role != "sample":
        settings.clear(*_FORMATS, "tool_choice")
    settings.clear("seed", "random_seed", "stream", "stream_options")
    for name, value in (("cache", False), ("disable_streaming", True), ("streaming", False)):
        if name in type(model).model_fields:
            settings.fields[name] = value
    for name in ("n", "candidate_count"):
        if settings.get(name) not in (None, 1):
            settings.set(name, 1)
    if n > 1:
        settings.set("n", n)

    if pipeline_of(model) is not None:
        temperature = _set_pipeline(settings, request, pipeline_of(model))
    elif _has_fixed_sampling(model, settings):
        temperature = None
    else:
        temperature = _set_sampling(settings, request, family(model))
        if request.max_tokens is not None:
            _set_length(settings, request.max_tokens, model)
    if request.logprobs:
        if not _has_logprobs(model, settings.kwargs):
            raise NoLogprobsError(f"{type(model).__name__} gives no log-probabilities here.")
        settings.set("logprobs", True)
        settings.set("top_logprobs", _ALTERNATIVES)
    if request.timeout is not None:
        _set_timeout(settings, request.timeout, family(model))
    return Prepared(settings.copy(), settings.kwargs, temperature)


def takes_n(model: Model, kwargs: Mapping[str, Any], wanted: bool | None) -> bool:
    """Whether to draw several samples in one call. Unasked, only from OpenAI's own servers."""
    if wanted is False or family(model) != "openai" or internals.uses_responses_api(model, kwargs):
        return False
    client = getattr(model, "root_client", None)
    host = urlsplit(str(getattr(client, "base_url", ""))).hostname or ""
    return bool(wanted) or host == "api.openai.com" or host.endswith(".openai.azure.com")


def side_effect(model: Model, kwargs: Mapping[str, Any]) -> str | None:
    """Name what the provider itself would do again, or store, for each sample."""
    settings = Settings(model, kwargs)
    if settings.get("conversation"):
        return "would add every sample to a conversation stored by the provider"
    tools = settings.get("tools") or ()
    kinds = {str(tool.get("type")) for tool in tools if isinstance(tool, Mapping)}
    if settings.get("mcp_servers") or any(kind.startswith("mcp") for kind in kinds):
        return "has MCP tools, which the provider would run again for every sample"
    return None


def read_logprobs(given: Any) -> tuple[tuple[float, ...] | None, dict[str, float] | None]:
    """Each token's log-probability, and those of the likeliest first tokens."""
    if isinstance(given, Mapping) and given.get("token_logprobs"):
        return tuple(float(p) for p in given["token_logprobs"] if p is not None), None
    tokens = given.get("content") if isinstance(given, Mapping) else given
    if not isinstance(tokens, list) or not tokens:
        return None, None
    first = [tokens[0], *(tokens[0].get("top_logprobs") or ())]
    alternatives = {str(token["token"]): float(token["logprob"]) for token in first}
    return tuple(float(token["logprob"]) for token in tokens), alternatives


def _has_fixed_sampling(model: Model, settings: Settings) -> bool:
    kind = family(model)
    if kind == "gemini" and internals.gemini_has_fixed_sampling(model):
        return True
    if settings.get("temperature") not in (None, 1):
        # The answer was drawn at a temperature of the user's choosing, so the model takes one.
        return False
    name = (internals.model_name(model, settings.kwargs) or "").lower()
    if kind == "openai" and _OPENAI_REASONING.match(name):
        effort = settings.get("reasoning_effort") or (settings.get("reasoning") or {}).get("effort")
        return bool(effort != "none")
    if kind == "anthropic":
        thinking = (settings.get("thinking") or {}).get("type", "disabled")
        if thinking != "disabled" or _CLAUDE_FIXED.match(name):
            return True
    return (getattr(model, "profile", None) or {}).get("temperature") is False


def _set_sampling(settings: Settings, request: Request, kind: str) -> float | None:
    greedy = request.decoding == "greedy"
    temperature = 0.0 if greedy else request.temperature
    if not greedy:
        if settings.get("top_k") == 1:
            settings.clear("top_k")
        if (top_p := settings.get("top_p")) is not None and top_p < _NARROW_TOP_P:
            settings.clear("top_p")
        if temperature is None and settings.get("temperature") == 0:
            temperature = 1.0
    settings.set("do_sample", not greedy)
    chosen = {"temperature": temperature, "top_p": request.top_p}
    if temperature is not None:
        chosen["temperature"] = min(temperature, _HOTTEST.get(kind.split("-")[0], temperature))
    if kind == "anthropic" and temperature is not None:
        # Claude takes a temperature or a top_p, not both.
        unwanted = "temperature" if request.top_p and chosen["temperature"] == 1 else "top_p"
        settings.clear(unwanted)
        chosen[unwanted] = None
    for name, value in chosen.items():
        if value is None:
            continue
        if not settings.set(name, value):
            chosen[name] = None
        if kind.startswith("ollama") and "options" in settings.kwargs:
            # Bound options replace all of the model's fields.
            settings.kwargs["options"][name] = value
    return chosen["temperature"]


def _set_pipeline(settings: Settings, request: Request, pipeline: Any) -> float | None:
    """A pipeline ignores the model's fields, and reads only the call's `pipeline_kwargs`."""
    options = settings.kwargs.setdefault("pipeline_kwargs", {})
    if request.max_tokens is not None:
        options["max_new_tokens"] = request.max_tokens
    options["do_sample"] = request.decoding != "greedy"
    if not options["do_sample"]:
        return 0.0
    config = getattr(pipeline, "generation_config", None)
    own = {n: options.get(n, getattr(config, n, None)) for n in ("temperature", "top_k", "top_p")}
    options["temperature"] = float(request.temperature or own["temperature"] or 1.0)
    options["num_beams"] = 1
    if own["top_k"] == 1:
        options["top_k"] = 0
    if request.top_p or (own["top_p"] is not None and own["top_p"] < _NARROW_TOP_P):
        options["top_p"] = request.top_p or 1.0
    return float(options["temperature"])


def _set_length(settings: Settings, tokens: int, model: Model) -> None:
    if family(model) == "openai" and internals.uses_responses_api(model, settings.kwargs):
        tokens = max(tokens, 16)  # The least that the Responses API accepts.
    for name in (*_LENGTHS, "num_predict"):
        settings.set(name, tokens)


def _has_logprobs(model: Model, kwargs: Mapping[str, Any]) -> bool:
    if family(model) == "openai":
        return not internals.uses_responses_api(model, kwargs)
    return {"logprobs", "top_logprobs"} <= type(model).model_fields.keys()


def _set_timeout(settings: Settings, seconds: float, kind: str) -> None:
    if kind not in ("openai", "openai-completions", "anthropic", "gemini"):
        return
    own = map(settings.get, ("timeout", "request_timeout", "default_request_timeout"))
    shortest = min([seconds, *(t for t in own if isinstance(t, int | float) and t > 0)])
    # Gemini's client passes the timeout on to the server, which rejects one under 10 seconds.
    settings.kwargs["timeout"] = max(shortest, 10) if kind == "gemini" else shortest
