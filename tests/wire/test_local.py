"""Local models tell nothing of how they stop. These have one tiny layer, with chosen weights."""

import pytest

from uqconf import Prompt, Request
from uqconf.llms import TransformersLLM
from wire.clients import scored

pytestmark = pytest.mark.slow

WORDS = ("<end>", "<unknown>", "Rollo")


@pytest.fixture(scope="module", params=["Rollo", "<end>"])
def local(request, tmp_path_factory):
    """The folder of a model that says one token for ever, and the stop that this leads to."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unknown>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<end>", pad_token="<end>"
    )
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1}
    ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=3, num_attention_heads=1, **sizes, **ids))
    with torch.no_grad():
        model.model.embed_tokens.weight.fill_(1)
        model.lm_head.weight.zero_()[WORDS.index(request.param)] = 10
    folder = str(tmp_path_factory.mktemp("model"))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder, "length" if request.param == "Rollo" else None


@pytest.mark.parametrize("decoding", ["greedy", "sample", "beam"])
def test_uqconfs_own_model_knows_when_it_is_cut_off(local, decoding):
    folder, stop = local
    reply = TransformersLLM(folder, max_tokens=3).draw(Request(Prompt.of("?"), decoding=decoding))
    assert reply.stop == stop


def langchains(folder, **settings):
    from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline

    limit = {"max_new_tokens": 3, **settings}
    llm = HuggingFacePipeline.from_model_id(folder, "text-generation", pipeline_kwargs=limit)
    return ChatHuggingFace(llm=llm, tokenizer=llm.pipeline.tokenizer)


def llamaindexs(folder):
    from llama_index.llms.huggingface import HuggingFaceLLM

    names = {"model_name": folder, "tokenizer_name": folder}
    return HuggingFaceLLM(**names, max_new_tokens=3, device_map="cpu", context_window=2048)


@pytest.mark.parametrize("mode", ["sync", "stream"])
@pytest.mark.parametrize("build", [langchains, llamaindexs])
async def test_a_frameworks_local_reply_is_cut_off_if_it_fills_its_limit(local, build, mode):
    folder, stop = local
    evidence = (await scored(build(folder), mode, samples=1)).evidence
    assert {evidence.stop, *(sample.stop for sample in evidence.samples)} == {stop}


@pytest.mark.parametrize("local", ["Rollo"], indirect=True)
async def test_a_pipeline_that_was_built_to_be_greedy_is_sampled(local):
    model = langchains(local[0], do_sample=True, top_k=1, top_p=0.01)
    confidence = await scored(model, samples=12, temperature=100)
    assert len({sample.text for sample in confidence.evidence.samples}) > 1
