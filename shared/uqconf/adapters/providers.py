"""What each provider calls its settings and its reply's metadata, and what it refuses."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    """What holds for one provider, through either framework's client.

    Attributes:
        clients: the names of its clients' base classes, or of their packages.
        hottest: its highest temperature.
        fixed_sampling: a pattern for the names of its models that take no temperature.
        top_p_beside_temperature: whether it takes the two together.
        length: its name for the limit on tokens, where a client has no field for that.
        least_timeout: the shortest that a call can be given. None if a call takes no timeout.
        hosts_with_n: the hosts that are known to give several samples in one call.
    """

    clients: tuple[str, ...] = ()
    hottest: float = math.inf
    fixed_sampling: str | None = None
    top_p_beside_temperature: bool = True
    length: str | None = None
    least_timeout: float | None = None
    hosts_with_n: tuple[str, ...] = ()


OPENAI = Provider(
    clients=("BaseChatOpenAI", "BaseOpenAI", "llama_index.llms.openai"),
    hottest=2.0,
    fixed_sampling=r"(ft:)?(o\d|gpt-[5-9](?!.*chat))",
    least_timeout=0.0,
    hosts_with_n=("api.openai.com", "*.openai.azure.com"),
)
ANTHROPIC = Provider(
    clients=("ChatAnthropic", "llama_index.llms.anthropic"),
    hottest=1.0,
    fixed_sampling=r"claude-(fable|opus-5-6|sonnet-5-[56])",
    top_p_beside_temperature=False,
    least_timeout=0.0,
)
GEMINI = Provider(
    clients=("ChatGoogleGenerativeAI", "GoogleGenerativeAI", "llama_index.llms.google_genai"),
    hottest=2.0,
    length="max_output_tokens",
    least_timeout=10.0,
)
OLLAMA = Provider(
    clients=("ChatOllama", "OllamaLLM", "llama_index.llms.ollama"), length="num_predict"
)
TRANSFORMERS = Provider(clients=("HuggingFacePipeline", "llama_index.llms.huggingface"))
OTHER = Provider()

PROVIDERS = (OPENAI, ANTHROPIC, GEMINI, OLLAMA, TRANSFORMERS)

# Settings, under every name that some client gives them.

BAGS = (
    *("extra_body", "model_kwargs", "options", "generation_config", "pipeline_kwargs"),
    *("additional_kwargs", "generate_kwargs"),
)
"""Dicts of further settings. What they hold beats a client's own fields."""
SEEDS = ("seed", "random_seed")
LENGTHS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
    "num_predict",
)
TIMEOUTS = ("timeout", "request_timeout", "default_request_timeout")
THINKING = ("thinking", "thinking_dict")
TOOLS = ("tools", "built_in_tools")
SHAPING = (
    *("format", "json_mode", "response_format", "response_mime_type", "response_schema"),
    *("output_parser", "system_prompt", "tool_choice", *TOOLS),
)
"""What shapes an answer, and is left out of a free-standing prompt for the bare model."""
NARROW_TOP_P = 0.5
"""A nucleus narrower than this is greedy decoding under another name."""
RESPONSES_LEAST_TOKENS = 16
"""The lowest limit on tokens that OpenAI's Responses API accepts."""
ALTERNATIVES, COMPLETIONS_ALTERNATIVES = 10, 5
"""How many likely tokens to ask for beside the chosen one, in chat and in text completion."""

# A reply's metadata.

USAGE = ("usage", "usage_metadata", "token_usage")
INPUT_TOKENS = ("input_tokens", "prompt_tokens", "prompt_token_count")
OUTPUT_TOKENS = ("output_tokens", "completion_tokens", "candidates_token_count")


def provider_of(client: object) -> Provider:
    """Tell a client's provider, without importing any provider's package."""
    kinds = type(client).__mro__
    names = {n for k in kinds for n in (k.__name__, ".".join(k.__module__.split(".")[:3]))}
    return next((known for known in PROVIDERS if names.intersection(known.clients)), OTHER)
