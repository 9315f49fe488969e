"""Put one request into a model's settings, within what its provider takes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from uqconf.adapters import providers
from uqconf.adapters.flow import Unscorable
from uqconf.adapters.providers import Provider
from uqconf.adapters.settings import Settings, pins
from uqconf.evidence import Request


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


class Sampling(NamedTuple):
    """The temperature that a call will ask for, and what could not be set."""

    temperature: float | None
    note: str | None = None


def tune(settings: Settings, client: Client, request: Request) -> Sampling:
    if request.role != "sample":
        settings.clear(*providers.SHAPING)
    settings.clear(*(n for n in (*providers.SEEDS, "top_k", "top_p") if pins(n, settings.get(n))))
    if client.provider is providers.TRANSFORMERS:
        return _tune_local(settings, client, request)
    if has_fixed_sampling(settings, client):
        # It gets no limit on tokens either, which it would spend on reasoning.
        sent = client.insists and settings.set("temperature", 1.0)
        return Sampling(1.0 if sent else None, "this model has a fixed temperature")
    if request.max_tokens is not None:
        least = providers.RESPONSES_LEAST_TOKENS if client.responses_api else 0
        for name in providers.LENGTHS:
            put = settings.add if name == client.provider.length else settings.set
            put(name, max(request.max_tokens, least))
    return _heat(settings, client, request)


def has_fixed_sampling(settings: Settings, client: Client) -> bool:
    provider = client.provider
    thinking: Any = next(filter(None, map(settings.get, providers.THINKING)), {})
    thinks = provider is providers.ANTHROPIC and thinking.get("type", "disabled") != "disabled"
    if client.fixed or thinks:
        return True
    if settings.get("temperature") not in (None, 1):
        # The answer was drawn at a temperature of the user's choosing, so the model takes one.
        return False
    pattern = provider.fixed_sampling
    if pattern is None or not re.match(pattern, (client.model_name or "").lower()):
        return client.hint
    effort = settings.get("reasoning_effort") or (settings.get("reasoning") or {}).get("effort")
    return bool(effort != "none")


def timeout_for(settings: Settings, client: Client, request: Request) -> float | None:
    """The seconds to give one call: never more than the model's own. None if it takes none."""
    least = client.provider.least_timeout
    if least is None or request.timeout is None:
        return None
    own = (t for t in map(settings.get, providers.TIMEOUTS) if isinstance(t, int | float) and t > 0)
    return max(least, min([request.timeout, *own]))


def refuse_side_effects(settings: Settings) -> None:
    """Raise Unscorable if the provider itself would act again, or store, for each sample."""
    tools = (tool for name in providers.TOOLS for tool in settings.get(name) or ())
    kinds = {str(tool.get("type")) for tool in tools if isinstance(tool, Mapping)}
    if settings.get("conversation"):
        effect = "would add every sample to a conversation stored by the provider"
    elif settings.get("mcp_servers") or any(kind.startswith("mcp") for kind in kinds):
        effect = "has MCP tools, which the provider would run again for every sample"
    else:
        return
    raise Unscorable(f"The answering call {effect}.")


def _heat(settings: Settings, client: Client, request: Request) -> Sampling:
    provider, greedy = client.provider, request.decoding == "greedy"
    put = settings.set if provider is providers.OTHER else settings.add
    temperature, top_p = 0.0 if greedy else request.temperature, request.top_p
    if temperature is None and settings.get("temperature") == 0:
        temperature = 1.0  # The model's own would make every answer look certain.
    if temperature is not None:
        temperature = min(temperature, provider.hottest, settings.highest("temperature"))
    settings.set("do_sample", not greedy)
    if not provider.top_p_beside_temperature and (temperature is not None or client.insists):
        if top_p and temperature == 1 and not client.insists:
            temperature = None
            settings.clear("temperature")
        else:
            top_p = None
            settings.clear("top_p")
    nucleus = top_p is not None and put("top_p", top_p)
    if temperature is not None and not put("temperature", temperature):
        return Sampling(None, "this model has no temperature to set")
    note = None if nucleus or request.top_p is None else "top_p was not set"
    return Sampling(settings.get("temperature") if client.insists else temperature, note)


def _tune_local(settings: Settings, client: Client, request: Request) -> Sampling:
    """Transformers reads only its extras, and else the model's generation config."""
    options = settings.extras
    assert options is not None
    if request.max_tokens is not None:
        holder = settings.fields if "max_new_tokens" in settings.declared else options
        holder["max_new_tokens"] = request.max_tokens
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
