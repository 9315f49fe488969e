"""Put one request into a model's settings, within what its provider takes."""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from uqconf.adapters import providers
from uqconf.adapters.effects import refuse_side_effects as refuse_side_effects
from uqconf.adapters.providers import Provider
from uqconf.adapters.settings import Settings
from uqconf.evidence import Request
from uqconf.llms.names import PINNING, pins
from uqconf.llms.rejections import LOCAL_ROOM, Attempt, Target


@dataclass(frozen=True)
class Client:
    """What an adapter knows of the model that is to be called.

    Attributes:
        fixed: the client itself says that this model's sampling cannot be set.
        insists: the client sends a temperature whether or not one is wanted.
        responses_api: the call goes to OpenAI's Responses API.
        hint: the client's profile says that the model takes no temperature, which may be wrong.
        defaults: a local model's generation config.
    """

    provider: Provider
    model_name: str | None
    fixed: bool = False
    insists: bool = False
    responses_api: bool = False
    hint: bool = False
    defaults: Any = None

    @property
    def rules(self) -> list[Provider]:
        """The provider, and the model's maker if that is another: Claude on Bedrock has both."""
        return [self.provider, *providers.makers_of(self.model_name)]


class Sampling(NamedTuple):
    """The temperature that a call will ask for, and what could not be set."""

    temperature: float | None
    note: str | None = None


def target_of(settings: Settings, client: Client, endpoint: object = None) -> Target:
    """The model and its endpoint, under which what it rejects is remembered."""
    places = map(str, [endpoint, *map(settings.get, providers.PLACES)])
    return Target(client.model_name, (client.provider, client.responses_api, *places))


def tune(
    settings: Settings, client: Client, request: Request, attempt: Attempt | None = None
) -> Sampling:
    """Edit the settings for this request, without any that `attempt` knows to be rejected."""
    attempt = attempt or Attempt()
    if request.role in ("check", "rewrite"):
        settings.clear(*providers.SHAPING)
        if isinstance(settings.get("text"), Mapping):
            settings.clear("text")  # The Responses API's name for an output format.
    _unpin(settings, client, attempt)
    if client.provider is providers.TRANSFORMERS:
        return _tune_local(settings, client, request)
    fixed = has_fixed_sampling(settings, client)
    # Such a model reasons, and would spend a small limit on that.
    if (limit := attempt.token_limit(request, settings.token_limit(), fixed)) is not None:
        least = providers.RESPONSES_LEAST_TOKENS if client.responses_api else 0
        names = [name for name in providers.LENGTHS if settings.get(name) is not None]
        for name in names or providers.LENGTHS:
            put = settings.add if name == client.provider.length else settings.set
            put(name, max(limit, least))
    if fixed:
        sent = client.insists and settings.set("temperature", 1.0)
        return Sampling(1.0 if sent else None, "this model has a fixed temperature")
    return _heat(settings, client, request, attempt)


def has_fixed_sampling(settings: Settings, client: Client) -> bool:
    thinking = next(filter(None, map(settings.get, providers.THINKING)), None)
    thinks = isinstance(thinking, Mapping) and thinking.get("type", "disabled") != "disabled"
    if client.fixed or (thinks and providers.ANTHROPIC in client.rules):
        return True
    if settings.get("temperature") not in (None, 1):
        # The answer was drawn at a temperature of the user's choosing, so the model takes one.
        return False
    patterns = filter(None, (rule.fixed_sampling for rule in client.rules))
    if not any(re.search(pattern, (client.model_name or "").lower()) for pattern in patterns):
        return client.hint
    reasoning = settings.get("reasoning")
    effort = reasoning.get("effort") if isinstance(reasoning, Mapping) else None
    return (settings.get("reasoning_effort") or effort) != "none"


def timeout_for(settings: Settings, client: Client, request: Request) -> float | None:
    """The seconds to give one call: never more than the model's own. None if it takes none."""
    least = client.provider.least_timeout
    if least is None or request.timeout is None:
        return None
    own = (t for t in map(settings.get, providers.TIMEOUTS) if isinstance(t, int | float) and t > 0)
    return max(least, min([request.timeout, *own]))


def _unpin(settings: Settings, client: Client, attempt: Attempt) -> None:
    """Undo what would make every sample the same."""
    for name in PINNING:
        if any(pins(name, value) for value in settings.values(name)):
            if name in providers.SEEDS and not attempt.sends("seed", "cleared"):
                settings.set(name, secrets.randbits(31))
            else:
                settings.clear(name)
    if client.provider is providers.LITELLM:
        # Its cache is global, and on for every call that does not say otherwise.
        (settings.kwargs if settings.extras is None else settings.extras)["caching"] = False


def _heat(settings: Settings, client: Client, request: Request, attempt: Attempt) -> Sampling:
    greedy, own = request.decoding == "greedy", settings.get("temperature")
    put = settings.add if client.provider.takes_more else settings.set
    temperature, top_p = 0.0 if greedy else request.temperature, request.top_p
    if temperature is None and own == 0:
        temperature = 1.0  # The model's own would make every answer look certain.
    if temperature is not None:
        hottest = (rule.hottest for rule in client.rules)
        temperature = min(temperature, settings.highest("temperature"), *hottest)
    settings.set("do_sample", not greedy)
    together = all(rule.top_p_beside_temperature for rule in client.rules)
    if not together and top_p and temperature == 1 and not client.insists:
        temperature = None
        settings.omit("temperature")
    heated = temperature is not None or client.insists
    # Also the model's own top_p, which a provider may take only without our temperature.
    if top_p is not None or (heated and settings.get("top_p") is not None):
        if (heated and not together) or not attempt.sends("top_p"):
            top_p = None
            settings.clear("top_p")
    nucleus = top_p is not None and put("top_p", top_p)
    note = None if nucleus or request.top_p is None else "top_p was not set"
    if temperature is None:
        return Sampling(own if client.insists else None, note)
    if (temperature := attempt.temperature(temperature, own)) is None:
        settings.omit("temperature")
    elif not put("temperature", temperature):
        return Sampling(None, "this model has no temperature to set")
    return Sampling(temperature, note)


def _tune_local(settings: Settings, client: Client, request: Request) -> Sampling:
    """Transformers reads only its extras, and else the model's generation config."""
    options = settings.extras
    assert options is not None
    limit = request.max_tokens
    if limit is None and request.role == "check":
        own_limit = settings.token_limit() or getattr(client.defaults, "max_new_tokens", None)
        limit = max(LOCAL_ROOM, own_limit or 0)
    if limit is not None:
        holder = settings.fields if "max_new_tokens" in settings.declared else options
        holder["max_new_tokens"] = limit
    options.update(do_sample=request.decoding != "greedy", num_beams=1)
    names = ("temperature", "top_k", "top_p")
    if not options["do_sample"]:
        settings.clear(*names)
        return Sampling(0.0)
    own = {name: options.get(name, getattr(client.defaults, name, None)) for name in names}
    options["temperature"] = float(request.temperature or own["temperature"] or 1.0)
    if pins("top_k", own["top_k"]):
        options["top_k"] = 0
    if request.top_p or pins("top_p", own["top_p"]):
        options["top_p"] = request.top_p or 1.0
    return Sampling(options["temperature"])
