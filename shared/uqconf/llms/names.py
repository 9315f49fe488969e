"""A model's settings, under every name that some provider or client gives them."""

from __future__ import annotations

from functools import cache
from typing import Any

SEEDS = ("seed", "random_seed")
LENGTHS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
    "num_predict",
)
TOOLS = ("tools", "built_in_tools", "built_in_tool")
SHAPING = (
    *("format", "json_mode", "response_format", "response_mime_type", "response_schema"),
    *("response_json_schema", "output_config", "output_parser", "structured_outputs", "grammar"),
    *("guided_json", "guided_regex", "guided_choice", "guided_grammar", "logit_bias", "prediction"),
    *("system_prompt", "system_prompt_with_tools", "system", "system_instruction", "instructions"),
    *("cached_content", "conversation", "previous_response_id", "stop", "stop_sequences"),
    *("tool_choice", "tool_config", "parallel_tool_calls", "functions", "function_call"),
    *("mcp_servers", "container", *TOOLS),
)
"""What shapes an answer, and is left out of a free-standing prompt for the bare model."""
PINNING = (*SEEDS, "top_k", "top_p", "min_p", "best_of", "use_beam_search")
"""What can make every sample the same: `pins` tells at which values."""
NARROW_TOP_P = 0.5
"""A nucleus narrower than this is greedy decoding under another name."""
ALTERNATIVES = 5
"""How many likely tokens to ask for beside the chosen one: the most that Azure allows."""

# Cohere's, and Amazon Titan's.
_OTHER_NAMES = {"top_k": ("k",), "top_p": ("p",), "max_tokens": ("maxTokenCount",)}


@cache
def spellings(name: str) -> tuple[str, ...]:
    """The keys that a setting may have in a request's body: Amazon's are in camel case."""
    first, *rest = name.split("_")
    camel = [first + "".join(map(str.title, rest))] if rest else []
    return name, *camel, *_OTHER_NAMES.get(name, ())


def pins(name: str, value: Any) -> bool:
    """Whether a setting would make every sample the same, or nearly."""
    if name in SEEDS:
        return True
    if not isinstance(value, int | float):
        return False
    narrowing = {
        "top_k": value == 1,
        "top_p": value < NARROW_TOP_P,
        "min_p": value > NARROW_TOP_P,
        "best_of": value > 1,
        "use_beam_search": bool(value),
    }
    return narrowing.get(name, False)
