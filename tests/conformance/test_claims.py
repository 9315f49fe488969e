"""The default preset, which scores claim by claim, through every entry point."""

import pytest
from uqconf.policy import ABSTENTION

from conformance.entries import LangChain
from uqconf import Estimator

FERRY = (
    "The museum opens at 10 am and is closed on Mondays.",
    "The ferry leaves Oban at 9 am. A ticket costs 12 euros. The crossing takes 45 minutes.",
)
RIGHT = "The ferry leaves Oban at 9 am. A ticket costs 12 euros."
WRONG = "The ferry leaves Oban at 9 am. A ticket costs 95 euros."
GREETING = "Hello! How can I help you today?"


@pytest.mark.parametrize(("answer", "text"), [(RIGHT, RIGHT), (WRONG, ABSTENTION)])
async def test_with_no_samples_the_context_alone_decides(guard, answer, text):
    app = guard(answer, passages=FERRY, samples=0, threshold=0.6)
    served = await app.ask()
    assert (served.text, served.confidence.status) == (text, "scored")
    assert (served.confidence.calls, len(app.model.calls)) == (0, 1)


async def test_with_no_samples_the_model_is_not_copied_and_each_claim_has_its_passage(
    entry, monkeypatch
):
    app = entry(WRONG, passages=FERRY, samples=0)
    if isinstance(app, LangChain):  # LlamaIndex's stop reason is heard through a shallow copy.
        monkeypatch.setattr(type(app.model), "model_copy", lambda *_, **__: pytest.fail("A copy."))
    first, second = (await app.ask()).confidence.parts
    assert len(app.model.calls) == 1
    assert WRONG[second.start : second.end] == "A ticket costs 95 euros."
    assert (first.passage, first.reason) == (1, "supported")
    assert (second.passage, second.reason) == (1, "contradicted")


async def test_after_an_empty_retrieval_a_steady_answer_is_withheld(guard):
    served = await guard(RIGHT, passages=(), samples=2, threshold=0.6).ask()
    assert served.text == ABSTENTION


async def test_a_greeting_is_served_and_costs_no_call(entry):
    app = entry(GREETING, "Rollo", threshold=1)
    served = await app.ask()
    confidence = served.confidence
    assert (served.text, confidence.status, confidence.value) == (GREETING, "no-claim", 1)
    assert not confidence.abstained and (app.samples_beside or len(app.model.calls) == 1)


LIST = ["- The ferry leaves Oban at 9 am.", "- A ticket costs 95 euros."]
LIST += ["- The crossing takes 45 minutes."]
TABLE = ["| Ferry | Detail |", "|---|---|", "| Ticket costs | 95 euros |"]
TABLE += ["| Crossing takes | 45 minutes |"]


@pytest.mark.parametrize("lines", [LIST, TABLE], ids=["list", "table"])
async def test_a_weak_claim_is_dropped_from_markdown_which_stays_whole(guard, lines):
    trimming = Estimator(samples=0, drop_below=0.7)
    served = await guard("\n".join(lines), passages=FERRY, estimator=trimming).ask()
    assert served.text.splitlines() == [line for line in lines if "95" not in line]
    assert "95 euros" not in repr(served.output)
