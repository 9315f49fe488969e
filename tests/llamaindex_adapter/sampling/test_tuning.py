"""Providers whose integrations cannot be installed here, as stand-ins with the same attributes.

kit.py says how to run the wire tests on the real ones.
"""

import pytest
from pydantic import Field, PrivateAttr

from llamaindex_uqconf._sampling.tuning import tuned
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Prompt, Request


class Anthropic(ScriptedLLM):
    __module__ = "llama_index.llms.anthropic.base"
    temperature: float = Field(default=0.1, le=1.0)
    additional_kwargs: dict = Field(default_factory=dict)
    thinking_dict: dict | None = None

    @property
    def _model_kwargs(self):
        return {} if self.model == "claude-opus-4-7" else {"temperature": self.temperature}


class Gemini(ScriptedLLM):
    __module__ = "llama_index.llms.google_genai.base"
    _generation_config: dict = PrivateAttr(default_factory=lambda: {"temperature": 0, "seed": 7})


def request(**options):
    return Request(Prompt.of("Who?"), **options)


@pytest.mark.parametrize(
    ("fields", "wanted", "sent"),
    [
        ({}, 0.5, 0.5),
        ({}, 1.5, 1),
        ({"thinking_dict": {"type": "enabled"}}, 0.5, 1),
        ({"model": "claude-opus-4-7"}, 0.5, None),
    ],
)
def test_anthropic_gets_a_temperature_that_it_accepts(fields, wanted, sent):
    result = tuned(Anthropic("", **fields), request(temperature=wanted))
    assert result.llm._model_kwargs.get("temperature") == result.temperature == sent


def test_gemini_is_set_through_its_generation_config():
    llm = Gemini("")
    twin = tuned(llm, request(temperature=1.0, max_tokens=9)).llm
    assert twin._generation_config == {"temperature": 1, "max_output_tokens": 9}
    assert llm._generation_config == {"temperature": 0, "seed": 7}
