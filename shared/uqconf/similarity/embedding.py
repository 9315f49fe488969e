"""Cosine similarity of sentence embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from uqconf.errors import require
from uqconf.pretrained import Batched, load_once
from uqconf.similarity.base import BatchSimilarity
from uqconf.text.encodable import encodable

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Embedding(BatchSimilarity):
    """The cosine of two embeddings, clipped to 0..1.

    A text longer than the model reads is embedded in pieces, which are averaged. Embeddings
    barely see a negation or another number: use this beside other signals, not alone.
    """

    name = "embedding"
    model: str = EMBEDDING_MODEL
    device: str = "cpu"

    def __post_init__(self) -> None:
        require("models", "torch", "sentence_transformers")

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        vectors = load_once(_embedder, self.model, self.device)([t for pair in pairs for t in pair])
        cosines = (float(a @ b) for a, b in zip(vectors[::2], vectors[1::2], strict=True))
        return [min(1.0, max(0.0, cosine)) for cosine in cosines]


def _embedder(name: str, device: str) -> Batched[str, Any]:
    import numpy as np
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device=device)
    width = model.max_seq_length - 2

    def pieces(text: str) -> list[str]:
        found = model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        starts = [0, *(start for start, _ in found["offset_mapping"][width::width])]
        return [text[a:b] for a, b in zip(starts, [*starts[1:], len(text)], strict=True)]

    def embed(texts: list[str]) -> list[Any]:
        split = [pieces(encodable(text)) for text in texts]
        flat = [piece for own in split for piece in own]
        rows = iter(model.encode(flat, normalize_embeddings=True, show_progress_bar=False))
        sums = [sum(next(rows) * (len(piece) + 1) for piece in own) for own in split]
        return [vector / np.linalg.norm(vector) for vector in sums]

    return Batched(embed, batch_size=32, capacity=5_000)
