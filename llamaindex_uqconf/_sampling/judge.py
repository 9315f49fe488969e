"""A LlamaIndex model as a judge."""

from __future__ import annotations

from llama_index.core.llms import LLM

from llamaindex_uqconf._sampling.answering import Answering
from llamaindex_uqconf._sampling.sampler import Sampler


def as_judge(model: LLM) -> Sampler:
    """A judge is only sent checks, so there is no answering step to repeat."""
    return Sampler(Answering(), model, samples=False)
