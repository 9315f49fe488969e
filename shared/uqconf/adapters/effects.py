"""What a provider does, or stores, for each call: a sample must not make it happen again."""

from __future__ import annotations

from typing import Any

from uqconf.adapters.flow import Unscorable
from uqconf.adapters.settings import Settings
from uqconf.llms.names import TOOLS
from uqconf.llms.stops import field


def refuse_side_effects(settings: Settings) -> None:
    """Raise Unscorable if the provider itself would act again, or store, for each sample."""
    given = (value for name in TOOLS for value in settings.values(name))
    tools = [t for value in given for t in (value if isinstance(value, list | tuple) else [value])]
    if any(settings.values("conversation")):
        effect = "would add every sample to a conversation stored by the provider"
    elif any(settings.values("mcp_servers")) or any(map(_is_mcp, tools)):
        effect = "has MCP tools, which the provider would run again for every sample"
    elif isinstance(settings.get("container"), str) or any(map(_has_container, tools)):
        effect = "runs code in a container that lasts, which every sample would change"
    else:
        return
    raise Unscorable(f"The answering call {effect}.")


def _is_mcp(tool: Any) -> bool:
    return str(field(tool, "type")).startswith("mcp") or bool(field(tool, "mcp_servers"))


def _has_container(tool: Any) -> bool:
    """Whether a hosted tool names its container. Otherwise each call gets a new one."""
    named = field(tool, "container"), field(field(tool, "environment"), "container_id")
    return any(isinstance(container, str) for container in named)
