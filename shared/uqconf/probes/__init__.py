"""Ways to ask again: with the same prompt, or with its question or context perturbed."""

from uqconf.probes.back_translation import BackTranslation
from uqconf.probes.base import NotApplicable, Probe
from uqconf.probes.document_reordering import DocumentReordering
from uqconf.probes.entity_amplification import EntityAmplification
from uqconf.probes.llm_paraphrase import LLMParaphrase
from uqconf.probes.sampling import HybridSampling, Resample, TemperatureSampling
from uqconf.probes.sentence_permutation import SentencePermutation
from uqconf.probes.stochastic_decoding import StochasticDecoding
from uqconf.probes.stop_word_removal import StopWordRemoval

__all__ = [
    "BackTranslation",
    "DocumentReordering",
    "EntityAmplification",
    "HybridSampling",
    "LLMParaphrase",
    "NotApplicable",
    "Probe",
    "Resample",
    "SentencePermutation",
    "StochasticDecoding",
    "StopWordRemoval",
    "TemperatureSampling",
]
