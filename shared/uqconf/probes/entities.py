"""What the probes that act on sentences with named entities share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from random import Random

from uqconf.errors import require
from uqconf.evidence import Request
from uqconf.pretrained import Batched, load_once
from uqconf.probes.base import NotApplicable, Probe, rewrite_target
from uqconf.prompt import Prompt
from uqconf.text.encodable import encodable
from uqconf.text.v1.sentences import sentence_spans

SPACY_MODEL = "en_core_web_sm"


@dataclass(frozen=True)
class EntityProbe(Probe):
    """Rearranges sentences in which spaCy finds a named entity.

    `model` is a spaCy pipeline's name or folder. `variants` is how many different prompts the
    samples share; None gives each sample its own.
    """

    model: str = SPACY_MODEL
    variants: int | None = None

    def __post_init__(self) -> None:
        require("nlp", "spacy")
        if not Path(self.model).is_dir() and not (
            self.model.isidentifier() and find_spec(self.model)
        ):
            raise ImportError(
                f"The spaCy pipeline {self.model!r} is not installed. "
                f"Run: python -m spacy download {self.model}"
            )
        if self.variants is not None and self.variants < 1:
            raise ValueError("variants must be at least 1.")

    def rearrange(
        self, passages: list[list[str]], tagged: list[tuple[int, int]], rng: Random
    ) -> None:
        """Change the passages' sentences in place. `tagged` holds (passage, sentence) indices."""
        raise NotImplementedError

    def requests(self, prompt: Prompt, count: int, rng: Random) -> list[Request]:
        distinct = super().requests(prompt, min(count, self.variants or count), rng)
        return [distinct[i % len(distinct)] for i in range(count)]

    def perturb(self, prompt: Prompt, rng: Random) -> Prompt:
        return rewrite_target(prompt, lambda texts: self._rewrite(texts, rng))

    def _rewrite(self, texts: list[str], rng: Random) -> list[str]:
        original = [[text[a:b] for a, b in sentence_spans(text)] for text in texts]
        places = [(p, s) for p, found in enumerate(original) for s in range(len(found))]
        flags = load_once(_tagger, self.model)([encodable(original[p][s]) for p, s in places])
        tagged = [place for place, flag in zip(places, flags, strict=True) if flag]
        if not tagged:
            raise NotApplicable("no sentence holds a named entity")
        passages = [list(found) for found in original]
        self.rearrange(passages, tagged, rng)
        return [
            text if after == before else " ".join(after)
            for text, before, after in zip(texts, original, passages, strict=True)
        ]


def _tagger(model: str) -> Batched[str, bool]:
    import spacy

    nlp = spacy.load(model, exclude=["parser", "tagger", "lemmatizer", "attribute_ruler"])

    def tag(sentences: Sequence[str]) -> list[bool]:
        return [bool(doc.ents) for doc in nlp.pipe(s[: nlp.max_length] for s in sentences)]

    return Batched(tag, batch_size=64)
