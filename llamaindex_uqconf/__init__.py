"""Confidence and abstention for LlamaIndex query engines, chat engines and agents."""

from typing import TYPE_CHECKING

from uqconf._moved import moved
from uqconf.errors import require, require_version

require("llamaindex", "llama_index")
require_version("llama_index.core", "llama-index-core", "0.13.6")

from llamaindex_uqconf._output.record import get_confidence  # noqa: E402
from llamaindex_uqconf.evaluator import ConfidenceEvaluator  # noqa: E402
from llamaindex_uqconf.postprocessor import ConfidencePostprocessor  # noqa: E402
from llamaindex_uqconf.synthesizer import ConfidenceSynthesizer  # noqa: E402
from llamaindex_uqconf.wrap import with_confidence  # noqa: E402

__all__ = [
    "ConfidenceEvaluator",
    "ConfidencePostprocessor",
    "ConfidenceSynthesizer",
    "get_confidence",
    "with_confidence",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        return moved(__name__, name)
