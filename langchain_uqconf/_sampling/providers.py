"""What LangChain's clients need for a sample, beyond what the core knows of their providers."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from langchain_uqconf import _internals as internals
from langchain_uqconf._internals import Model
from uqconf import NoLogprobsError, Request
from uqconf.adapters import providers, tuning
from uqconf.adapters.providers import provider_of
from uqconf.adapters.settings import Settings
from uqconf.llms.rejections import Attempt, Target, takes

# Of the answering call's arguments, those that say where and how to reach the model.
_REACH = (
    *("model", "model_id", "pipeline_kwargs", "api_key", "api_base", "extra_headers"),
    *("extra_query", "user", "reasoning", "reasoning_effort"),
)


class Prepared(NamedTuple):
    """A copy of the model, the arguments to call it with, and the sampling that they ask for."""

    model: Model
    kwargs: dict[str, Any]
    temperature: float | None
    note: str | None = None


def pipeline_of(model: object) -> Any:
    """The local Transformers pipeline behind a Hugging Face model, or None."""
    inner: Any = getattr(model, "llm", model)
    return inner.pipeline if provider_of(inner) is providers.TRANSFORMERS else None


def prepare(
    model: Model,
    kwargs: Mapping[str, Any],
    request: Request,
    n: int = 1,
    attempt: Attempt | None = None,
) -> Prepared:
    """Set up one request. The model and the arguments given are not changed."""
    if provider_of(model) is providers.GEMINI and not isinstance(model, BaseChatModel):
        # Its own fields were read once, to build the chat model that makes its calls.
        inner = prepare(getattr(model, "client", model), kwargs, request, attempt=attempt)
        return inner._replace(
            model=model.model_copy(update={"client": inner.model, "cache": False})
        )
    if request.role in ("check", "rewrite"):
        kwargs = {name: kwargs[name] for name in _REACH if name in kwargs}
    settings, attempt = Settings(model, kwargs), attempt or Attempt()
    client = _client(model, settings)
    attempt.aim(_target(model, settings, client))
    settings.clear("stream", "stream_options")
    uncached = {"cache": False, "disable_streaming": True, "streaming": False}
    settings.fields.update({k: v for k, v in uncached.items() if k in settings.declared})
    for name in ("n", "candidate_count"):
        if settings.get(name) not in (None, 1):
            settings.set(name, 1)
    if n > 1 and attempt.sends("n"):
        settings.set("n", n)

    sampling = tuning.tune(settings, client, request, attempt)
    if request.logprobs:
        if client.responses_api or not {"logprobs", "top_logprobs"} <= settings.declared.keys():
            raise NoLogprobsError(f"{type(model).__name__} gives no log-probabilities here.")
        if attempt.sends("logprobs"):
            settings.set("logprobs", True)
            most = providers.ALTERNATIVES if attempt.sends("top_logprobs") else None
            settings.set("top_logprobs", most)
    if (seconds := tuning.timeout_for(settings, client, request)) is not None:
        settings.kwargs["timeout"] = seconds
    return Prepared(settings.copy(), settings.kwargs, *sampling)


def takes_n(model: Model, kwargs: Mapping[str, Any], wanted: bool | None) -> bool:
    """Whether to draw several samples in one call. Unasked, only from hosts known to give them."""
    hosts = provider_of(model).hosts_with_n if isinstance(model, BaseChatModel) else ()
    if wanted is False or not hosts or _responds(model, kwargs):
        return False
    host = urlsplit(str(getattr(getattr(model, "root_client", None), "base_url", ""))).hostname
    if not (wanted or any(fnmatch(host or "", pattern) for pattern in hosts)):
        return False
    settings = Settings(model, kwargs)
    return takes(_target(model, settings, _client(model, settings)), "n")


def token_limit(model: Model | None, kwargs: Mapping[str, Any]) -> int | None:
    """The most tokens that a call could write, if that is known."""
    if (pipeline := pipeline_of(model)) is None:
        return None if model is None else Settings(model, kwargs).token_limit()
    own = getattr(internals.pipeline_settings(pipeline), "max_new_tokens", None)
    limit: int | None = (kwargs.get("pipeline_kwargs") or {}).get("max_new_tokens", own)
    return limit


def _target(model: Model, settings: Settings, client: tuning.Client) -> Target:
    """A Bedrock model may have been given its client, and then only that knows the address."""
    meta = getattr(getattr(model, "client", None), "meta", None)
    return tuning.target_of(settings, client, getattr(meta, "endpoint_url", None))


def _client(model: Model, settings: Settings) -> tuning.Client:
    provider, pipeline = provider_of(model), pipeline_of(model)
    if pipeline is not None:
        # A pipeline ignores the model's fields.
        provider = providers.TRANSFORMERS
        settings.extras = settings.kwargs.setdefault("pipeline_kwargs", {})
    elif provider is providers.OLLAMA:
        # Bound options replace all of the model's fields.
        settings.extras = settings.kwargs.get("options")
    return tuning.Client(
        provider,
        internals.model_name(model, settings.kwargs),
        fixed=provider is providers.GEMINI and internals.gemini_has_fixed_sampling(model),
        responses_api=_responds(model, settings.kwargs),
        hint=(internals.profile_of(model) or {}).get("temperature") is False,
        defaults=internals.pipeline_settings(pipeline),
    )


def _responds(model: Model, kwargs: Mapping[str, Any]) -> bool:
    """Whether the call goes to OpenAI's Responses API, which has no `n` and no logprobs."""
    chat = provider_of(model) is providers.OPENAI and isinstance(model, BaseChatModel)
    return chat and internals.uses_responses_api(model, kwargs)
