"""Natural language inference: whether one text follows from another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from uqconf.errors import require
from uqconf.pretrained import Batched, load_once
from uqconf.similarity.base import BatchSimilarity
from uqconf.text.encodable import encodable
from uqconf.text.v1.statement import with_question as with_question

NLI_MODEL = "cross-encoder/nli-deberta-v3-small"
ENTAILED_FROM = 0.5

_PRECISIONS = ("float32", "bfloat16")
# Below this a pair scores 0, which spares asking the other way round.
_NEGLIGIBLE = 0.1
# About 230 tokens of English: a premise and a hypothesis of this size fit a 512-token model.
_WINDOW = 900
_MOST_WINDOWS = 8


class Inference(NamedTuple):
    entailment: float
    contradiction: float


@dataclass(frozen=True)
class Entailment(BatchSimilarity):
    """The lower of the two probabilities that one answer entails the other.

    So "in Europe" does not agree with "in Paris". Short answers are read with the question in
    front of them. The model's labels are read from its `id2label`. `precision="bfloat16"` is about
    three times as fast on a processor that has it, and moves a probability by about 0.01.
    """

    name = "entailment"
    model: str = NLI_MODEL
    device: str = "cpu"
    precision: str = "float32"

    def __post_init__(self) -> None:
        require("models", "torch", "transformers")
        if self.precision not in _PRECISIONS:
            raise ValueError(f"precision is {' or '.join(_PRECISIONS)}; got {self.precision!r}.")

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        posed = [with_question(a, b, question) for a, b in pairs]
        values = [inference.entailment for inference in self.infer(posed)]
        likely = [i for i, value in enumerate(values) if value >= _NEGLIGIBLE]
        back = dict(zip(likely, self.infer([posed[i][::-1] for i in likely]), strict=True))
        lower = [min(v, back[i].entailment) if i in back else 0.0 for i, v in enumerate(values)]
        return [value if value >= _NEGLIGIBLE else 0.0 for value in lower]

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Judge (premise, hypothesis) pairs.

        Long texts are cut into windows. Each window of the hypothesis meets the window of the
        premise that shares most words with it, and the worst result counts.
        """
        split = [_windows(premise, hypothesis) for premise, hypothesis in pairs]
        classify = load_once(_classifier, self.model, self.device, self.precision)
        found = iter(classify([pair for own in split for pair in own]))
        results = [[next(found) for _ in own] for own in split]
        return [
            Inference(min(r.entailment for r in own), max(r.contradiction for r in own))
            for own in results
        ]


def _windows(premise: str, hypothesis: str) -> list[tuple[str, str]]:
    if len(premise) + len(hypothesis) <= 2 * _WINDOW:
        return [(premise, hypothesis)]
    premises = [premise[i : i + _WINDOW] for i in range(0, len(premise) or 1, _WINDOW // 2)]
    vocabularies = [set(text.lower().split()) for text in premises]
    pieces = [hypothesis[i : i + _WINDOW] for i in range(0, len(hypothesis) or 1, _WINDOW)]
    # Of a very long hypothesis, the pieces that the premise does not simply repeat matter most.
    pieces = sorted(pieces, key=premise.__contains__)[:_MOST_WINDOWS]
    pairs = []
    for piece in pieces:
        own = set(piece.lower().split())
        nearest = max(range(len(premises)), key=lambda i: len(own & vocabularies[i]))
        pairs.append((piece if piece in premise else premises[nearest], piece))
    return pairs


def fastest_precision(device: str) -> str:
    """The quicker of the two precisions on the processor at hand."""
    require("models", "torch", "transformers")
    import torch

    # Without these instructions, bfloat16 is emulated, and slower. An older PyTorch cannot tell.
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    native = device == "cpu" and any(
        has for name, has in capabilities.items() if name.endswith("_bf16")
    )
    return "bfloat16" if native else "float32"


def _classifier(name: str, device: str, precision: str) -> Batched[tuple[str, str], Inference]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=precision)
    model = model.to(device).eval()
    narrow = _project_positions_once(model)
    tokenizer = AutoTokenizer.from_pretrained(name)
    labels = {label.lower(): index for index, label in model.config.id2label.items()}
    if not {"entailment", "contradiction"} <= labels.keys():
        raise ValueError(
            f"{name} is not an NLI model with named labels: its id2label has {sorted(labels)}."
        )
    columns = [labels["entailment"], labels["contradiction"]]

    def classify(pairs: list[tuple[str, str]]) -> list[Inference]:
        premises, hypotheses = ([*map(encodable, side)] for side in zip(*pairs, strict=True))
        batch = tokenizer(
            premises, hypotheses, padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        narrow(batch["input_ids"].shape[1])
        with torch.inference_mode():
            probabilities = model(**batch.to(device)).logits.float().softmax(-1)[:, columns]
        return [Inference(*row) for row in probabilities.tolist()]

    return Batched(classify)


def _project_positions_once(model: Any) -> Callable[[int], None]:
    """Spare DeBERTa projecting its table of positions anew in each layer of every call.

    The result never changes, and for a pair of short answers it is most of the work. The model's
    own switch for separate position projections lets a remembered one take their place. The
    function returned cuts the table to the distances that a batch of some length can hold.
    """
    import torch

    layers = [layer for layer in model.modules() if getattr(layer, "share_att_key", False)]
    if not layers or not layers[0].relative_attention:
        return lambda length: None
    middle = layers[0].pos_ebd_size

    def remembered(layer: Any, projection: Callable[[Any], Any]) -> Callable[[Any], Any]:
        with torch.inference_mode():
            table = projection(model.base_model.encoder.get_rel_embedding()[None, : 2 * middle])
        return lambda _: table[:, middle - layer.pos_ebd_size : middle + layer.pos_ebd_size]

    for layer in layers:
        layer.share_att_key = False
        layer.pos_query_proj = remembered(layer, layer.query_proj)
        layer.pos_key_proj = remembered(layer, layer.key_proj)

    def narrow(length: int) -> None:
        for layer in layers:
            layer.pos_ebd_size = min(length, middle)

    return narrow
