"""What each provider calls its settings and its reply's metadata, and what it refuses."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from uqconf.llms.names import ALTERNATIVES as ALTERNATIVES
from uqconf.llms.names import LENGTHS as LENGTHS
from uqconf.llms.names import SEEDS as SEEDS
from uqconf.llms.names import SHAPING as SHAPING
from uqconf.llms.names import TOOLS as TOOLS


@dataclass(frozen=True)
class Provider:
    """What holds for one provider, through either framework's client.

    It only saves a rejected call: see `uqconf.llms.rejections` for what is not listed here.

    Attributes:
        clients: the names of its clients' base classes, or of their packages.
        models: a pattern for the names of its own models, which others serve too.
        takes_more: whether its clients pass on a setting that they have no field for.
        hottest: its highest temperature.
        fixed_sampling: a pattern for the names of its models that take no temperature.
        top_p_beside_temperature: whether it takes the two together.
        length: its name for the limit on tokens, where a client has no field for that.
        least_timeout: the shortest that a call can be given. None if a call takes no timeout.
        hosts_with_n: the hosts that are known to give several samples in one call.
    """

    clients: tuple[str, ...] = ()
    models: str | None = None
    takes_more: bool = True
    hottest: float = math.inf
    fixed_sampling: str | None = None
    top_p_beside_temperature: bool = True
    length: str | None = None
    least_timeout: float | None = None
    hosts_with_n: tuple[str, ...] = ()


OPENAI = Provider(
    clients=("BaseChatOpenAI", "BaseOpenAI", "llama_index.llms.openai"),
    models=r"(^|/)(ft:)?(o\d|gpt-\d)",
    hottest=2.0,
    fixed_sampling=r"(^|/)(ft:)?(o\d|gpt-[5-9](?!.*chat))",
    least_timeout=0.0,
    hosts_with_n=("api.openai.com", "*.openai.azure.com"),
)
ANTHROPIC = Provider(
    clients=("ChatAnthropic", "llama_index.llms.anthropic"),
    models="claude",
    hottest=1.0,
    fixed_sampling=r"claude-(fable|opus-5-6|sonnet-5-[56])",
    top_p_beside_temperature=False,
    least_timeout=0.0,
)
GEMINI = Provider(
    clients=("ChatGoogleGenerativeAI", "GoogleGenerativeAI", "llama_index.llms.google_genai"),
    models="gemini",
    hottest=2.0,
    fixed_sampling=r"gemini-([3-9]|(pro|flash|flash-lite)-latest)",
    length="max_output_tokens",
    least_timeout=10.0,
)
OLLAMA = Provider(
    clients=("ChatOllama", "OllamaLLM", "llama_index.llms.ollama"), length="num_predict"
)
TRANSFORMERS = Provider(clients=("HuggingFacePipeline", "llama_index.llms.huggingface"))
BEDROCK = Provider(
    clients=(
        *("ChatBedrockConverse", "BedrockBase"),
        *("llama_index.llms.bedrock_converse", "llama_index.llms.bedrock"),
    ),
    models=r"^bedrock(_converse)?/",
    takes_more=False,
    hottest=1.0,
)
LITELLM = Provider(clients=("ChatLiteLLM", "llama_index.llms.litellm"))
VLLM = Provider(clients=("llama_index.llms.vllm",), takes_more=False)
OTHER = Provider(takes_more=False)

PROVIDERS = (OPENAI, ANTHROPIC, GEMINI, OLLAMA, TRANSFORMERS, BEDROCK, LITELLM, VLLM)

# Where clients keep their settings.

BAGS = (
    *("extra_body", "model_kwargs", "options", "generation_config", "pipeline_kwargs"),
    *("additional_kwargs", "generate_kwargs", "additional_model_request_fields"),
    *("additionalModelRequestFields", "inference_config", "inferenceConfig"),
    "textGenerationConfig",
)
"""Dicts of further settings. What they hold beats a client's own fields."""
TIMEOUTS = ("timeout", "request_timeout", "default_request_timeout")
THINKING = ("thinking", "thinking_dict")
PLACES = (
    *("base_url", "api_base", "openai_api_base", "anthropic_api_url", "api_url", "endpoint"),
    *("endpoint_url", "azure_endpoint", "azure_deployment", "deployment_name", "engine"),
    *("region_name", "location", "api_version", "openai_api_version", "custom_llm_provider"),
    *("reasoning", "reasoning_effort", "reasoning_options", *THINKING),
)
"""What, beside a model's name, decides which settings it takes."""
RESPONSES_LEAST_TOKENS = 16
"""The lowest limit on tokens that OpenAI's Responses API accepts."""

# A reply's metadata.

USAGE = ("usage", "usage_metadata", "token_usage")
INPUT_TOKENS = ("input_tokens", "prompt_tokens", "prompt_token_count", "inputTokens")
OUTPUT_TOKENS = ("output_tokens", "completion_tokens", "candidates_token_count", "outputTokens")
THINKING_TOKENS = ("thoughts_token_count",)
"""Gemini bills these as output, and counts them apart."""


def makers_of(model_name: str | None) -> list[Provider]:
    """The providers whose rules a model brings along, whoever serves it."""
    name = (model_name or "").lower()
    return [known for known in PROVIDERS if known.models and re.search(known.models, name)]


def provider_of(client: object) -> Provider:
    """Tell a client's provider, without importing any provider's package."""
    kinds: tuple[type, ...] = type(client).__mro__
    return _provider_among(kinds)


@lru_cache(maxsize=64)
def _provider_among(kinds: tuple[type, ...]) -> Provider:
    names = {n for k in kinds for n in (k.__name__, ".".join(k.__module__.split(".")[:3]))}
    return next((known for known in PROVIDERS if names.intersection(known.clients)), OTHER)
