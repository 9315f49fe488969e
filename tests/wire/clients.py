"""Every real client of both frameworks, and uqconf's own, aimed at a loopback server.

LlamaIndex's Anthropic and Gemini clients join in as `llamaindex_adapter/kit.py` describes.
"""

import asyncio
import os
from functools import partial

from langchain_core.runnables import Runnable

import langchain_uqconf as lc
import llamaindex_uqconf as li
from langchain_adapter import chains
from llamaindex_adapter import kit
from uqconf.llms import OpenAILLM

# These libraries would otherwise read the user's files, or look things up on the network.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    LITELLM_MODE="PRODUCTION",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    MISTRAL_SDK_TELEMETRY="false",
)

QUESTION, KEY = kit.QUESTION, kit.KEY
CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "us.amazon.nova-pro-v1:0"
AWS = {"region_name": "us-east-1", "aws_access_key_id": "id", "aws_secret_access_key": KEY}
AZURE = {"api_key": KEY, "api_version": "2024-10-21", "max_retries": 0}


def lc_azure(server, **fields):
    from langchain_openai import AzureChatOpenAI

    return AzureChatOpenAI(azure_endpoint=server.url, azure_deployment="prod", **AZURE, **fields)


def lc_bedrock(server, model=NOVA, **fields):
    from langchain_aws import ChatBedrockConverse

    return ChatBedrockConverse(model=model, endpoint_url=server.url, **AWS, **fields)


def lc_bedrock_invoke(server, **fields):
    from langchain_aws import ChatBedrock

    fixed = {"endpoint_url": server.url, "disable_streaming": True, **AWS}
    return ChatBedrock(model=CLAUDE, beta_use_converse_api=False, **fixed, **fields)


def _quiet_litellm():
    import litellm

    litellm.disable_hf_tokenizer_download = litellm.suppress_debug_info = True
    litellm.telemetry = False


def lc_litellm(server, model="openai/support", **fields):
    from langchain_litellm import ChatLiteLLM

    _quiet_litellm()
    return ChatLiteLLM(model=model, api_base=server.url, api_key=KEY, **fields)


def li_azure(server, **fields):
    from llama_index.llms.azure_openai import AzureOpenAI

    return AzureOpenAI(model="gpt-4o", engine="prod", azure_endpoint=server.url, **AZURE, **fields)


def li_responses(server, **fields):
    from llama_index.llms.openai import OpenAIResponses

    fixed = {"model": "gpt-4o", "api_base": server.openai_url, "api_key": KEY, "max_retries": 0}
    return OpenAIResponses(**fixed, **fields)


def li_bedrock(server, model=NOVA, **fields):
    from llama_index.llms.bedrock_converse import BedrockConverse

    return BedrockConverse(model=model, endpoint_url=server.url, max_retries=1, **AWS, **fields)


def li_gemini(server, model="gemini-2.5-flash", **fields):
    from llama_index.llms.google_genai import GoogleGenAI

    fields = {"max_tokens": 256, "context_window": 8192, "max_retries": 0, **fields}
    return GoogleGenAI(model=model, api_key=KEY, http_options={"base_url": server.url}, **fields)


def li_litellm(server, model="openai/support", **fields):
    from llama_index.llms.litellm import LiteLLM

    _quiet_litellm()
    return LiteLLM(model=model, api_base=server.url, api_key=KEY, max_retries=1, **fields)


def li_mistral(server, **fields):
    from llama_index.llms.mistralai import MistralAI

    return MistralAI(model="mistral-small-latest", endpoint=server.url, api_key=KEY, **fields)


def li_vllm(server, **fields):
    from llama_index.llms.vllm import VllmServer

    return VllmServer(api_url=f"{server.url}/generate", **fields)


def core_openai(server, temperature=None, **fields):
    """It has no temperature of its own: its answer is greedy."""
    return OpenAILLM("m", base_url=server.openai_url, api_key=KEY, max_retries=0, **fields)


_BUILDERS = (lc_azure, lc_bedrock, lc_bedrock_invoke, lc_litellm, core_openai)
_BUILDERS += (li_azure, li_responses, li_bedrock, li_litellm, li_mistral, li_vllm)
CLIENTS = {
    **{f"lc_{name}": partial(chains.client, name) for name in chains.PROVIDERS},
    **{f"li_{name}": partial(kit.client, name) for name in kit.PROVIDERS},
    **{build.__name__: build for build in _BUILDERS},
    "lc_responses": partial(chains.client, "openai", use_responses_api=True),
}
if "gemini" in kit.PROVIDERS:
    CLIENTS["li_gemini"] = li_gemini


def clients(*names, but=()):
    """Those of the names that this environment has, or else all of them."""
    return [name for name in names or sorted(CLIENTS) if name in CLIENTS and name not in but]


async def scored(model, mode="sync", *, use_n=None, **options):
    """Ask the model one question through its framework, and return the confidence."""
    heard, estimator = [], chains.plain(**{"samples": 2, **options})
    asynchronous, streams = mode.startswith("a"), mode.endswith("stream")
    if isinstance(model, OpenAILLM):
        if asynchronous:
            return await estimator.aask(model, QUESTION)
        return await asyncio.to_thread(estimator.ask, model, QUESTION)
    if isinstance(model, Runnable):
        chain = chains.rag(model)
        guarded = lc.with_confidence(chain, estimator, use_n=use_n, on_confidence=heard.append)
        if asynchronous and streams:
            [chunk async for chunk in guarded.astream(QUESTION)]
        elif asynchronous:
            await guarded.ainvoke(QUESTION)
        elif streams:
            await asyncio.to_thread(list, guarded.stream(QUESTION))
        else:
            await asyncio.to_thread(guarded.invoke, QUESTION)
    else:
        engine = kit.engine_of(model, streaming=streams)
        guarded = li.with_confidence(engine, estimator, on_confidence=heard.append)
        if asynchronous:
            response = await guarded.aquery(QUESTION)
            if streams:
                await kit.tokens_of(response)
        else:
            await asyncio.to_thread(lambda: str(guarded.query(QUESTION)))
    (confidence,) = heard
    return confidence
