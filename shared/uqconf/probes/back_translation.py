"""Paraphrase by back-translation (PP, in the Black-Box Access paper)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from uqconf.errors import require
from uqconf.evidence import Request
from uqconf.llms.transformers import TransformersLLM
from uqconf.pretrained import Batched, load_once
from uqconf.probes.base import Probe, rewrite_target
from uqconf.prompt import Prompt
from uqconf.text.v1.sentences import sentence_spans

_LONGEST_SENTENCE = 600
_BATCH = 64


@dataclass(frozen=True)
class BackTranslation(Probe):
    """Translates each sentence to French and back; all samples share the result.

    Any seq2seq model serves, with a task prefix if it needs one. A sentence that comes back
    blank, or is too long to translate whole, stays as it was. `max_sentences` translates only
    that many, chosen at random.
    """

    name = "back-translation"
    forward: str = "Helsinki-NLP/opus-mt-en-fr"
    backward: str = "Helsinki-NLP/opus-mt-fr-en"
    forward_prefix: str = ""
    backward_prefix: str = ""
    max_sentences: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        require("models", "torch", "transformers", "sentencepiece")

    @classmethod
    def with_t5(cls, model: str = "google/flan-t5-base", **options: object) -> BackTranslation:
        """Use one instruction-tuned T5 model for both directions."""
        prefixes = ("translate English to French: ", "translate French to English: ")
        return cls(model, model, *prefixes, **options)  # type: ignore[arg-type]

    def requests(self, prompt: Prompt, count: int, rng: Random) -> list[Request]:
        return super().requests(prompt, 1, rng) * count

    def perturb(self, prompt: Prompt, rng: Random) -> Prompt:
        return rewrite_target(prompt, lambda texts: self._rewrite(texts, rng))

    def translate(self, sentences: Sequence[str]) -> list[str]:
        """Return each sentence after its round trip. Results are cached."""
        there = load_once(_translator, self.forward, self.device)
        back = load_once(_translator, self.backward, self.device)
        french = there([self.forward_prefix + sentence for sentence in sentences])
        returned = iter(back([self.backward_prefix + text for text in french if text]))
        return [
            (next(returned) if text else "") or sentence
            for sentence, text in zip(sentences, french, strict=True)
        ]

    def _rewrite(self, texts: list[str], rng: Random) -> list[str]:
        places = [
            (index, start, end)
            for index, text in enumerate(texts)
            for start, end in sentence_spans(text)
            if end - start <= _LONGEST_SENTENCE
        ]
        if self.max_sentences is not None and len(places) > self.max_sentences:
            places = sorted(rng.sample(places, self.max_sentences))
        paraphrases = self.translate([texts[i][start:end] for i, start, end in places])
        texts = list(texts)
        for (i, start, end), paraphrase in reversed(list(zip(places, paraphrases, strict=True))):
            texts[i] = texts[i][:start] + paraphrase + texts[i][end:]
        return texts


def _translator(name: str, device: str) -> Batched[str, str]:
    llm = TransformersLLM(name, device=device, batch_size=_BATCH)

    def translate(texts: list[str]) -> list[str]:
        # A token is rarely shorter than two characters: the limit stops only a runaway.
        requests = [
            Request(Prompt.locate(text), decoding="greedy", max_tokens=len(text) // 2 + 8)
            for text in texts
        ]
        return [reply.text for reply in llm.draw_many(requests)]

    return Batched(translate, batch_size=_BATCH)
