"""Telling a retrieval that found nothing from no retrieval."""

import pytest

from llamaindex_adapter.kit import QUESTION, Shelf, engine_of, sure
from llamaindex_uqconf import ConfidenceEvaluator, get_confidence, with_confidence
from uqconf import Estimator
from uqconf.signals.base import Signal


@pytest.mark.parametrize(
    ("texts", "mode", "status", "nothing_found"),
    [
        ([], "compact", "empty", True),
        ([" "], "compact", "scored", True),
        ([], "generation", "scored", False),
    ],
)
def test_an_engine_that_retrieves_no_text(texts, mode, status, nothing_found):
    engine = with_confidence(engine_of(sure(), Shelf(texts), response_mode=mode), samples=1)
    confidence = get_confidence(engine.query(QUESTION))
    assert (confidence.status, confidence.evidence.nothing_found) == (status, nothing_found)


class Found(Signal):
    name = "found"

    def measure(self, case):
        return float(not case.evidence.nothing_found)


@pytest.mark.parametrize(("contexts", "score"), [(None, 1), ([], 0)])
def test_the_evaluator_tells_no_contexts_from_an_empty_list(contexts, score):
    evaluator = ConfidenceEvaluator(sure(), Estimator(signals=(Found(),), samples=1))
    assert evaluator.evaluate(QUESTION, "Rollo", contexts).score == score
