"""A judge and escalation, through every entry point."""

import re

import pytest

from langchain_uqconf.testing import ScriptedChatModel
from llamaindex_uqconf.testing import ScriptedLLM
from support import judge as script
from uqconf import Estimator, Evidence
from uqconf.adapters.policy import ABSTENTION

FERRY = ("The museum opens at 10 am.", "The ferry leaves Oban at 9 am. A ticket costs 12 euros.")
RIGHT = "The ferry leaves Oban at 9 am. A ticket costs 12 euros."
SWAPPED = "The museum leaves Oban at 9 am. A ticket costs 12 euros."


def judging(asked):
    """The reply to a check, for a scripted model of either framework. A sample is right."""
    asked = asked.prompt if hasattr(asked, "prompt") else "\n".join(m.text for m in asked)
    return script.literal(asked) if "<q-" in asked else RIGHT


@pytest.mark.parametrize(("answer", "text"), [(RIGHT, RIGHT), (SWAPPED, ABSTENTION)])
async def test_the_apps_own_model_judges_in_one_call(guard, answer, text):
    app = guard(answer, judging, passages=FERRY, judge=True, samples=0, threshold=0.6)
    served = await app.ask()
    assert (served.text, served.confidence.calls, len(app.model.calls)) == (text, 1, 2)
    assert [part.value > 0.6 for part in served.confidence.parts] == [answer == RIGHT, True]


@pytest.mark.parametrize("kind", [ScriptedChatModel, ScriptedLLM])
async def test_a_model_of_either_framework_judges_beside_the_samples_and_is_not_streamed(
    entry, kind
):
    judge = kind(judging, judging)
    app = entry(RIGHT, passages=FERRY, judge=judge, samples=2)
    served = await app.ask()
    assert (served.text, served.confidence.signals["judge"]) == (RIGHT, 0.97)
    assert (len(judge.calls), len(app.model.calls)) == (1, 3)


async def test_outside_the_band_no_call_is_made(entry):
    app = entry(RIGHT, judging, passages=FERRY, judge=True, escalate=(0.1, 0.2))
    assert ((await app.ask()).confidence.status, len(app.model.calls)) == ("scored", 1)


@pytest.mark.parametrize("mode", ["sync"])
@pytest.mark.parametrize("answer", [RIGHT, SWAPPED])
async def test_a_redacted_record_keeps_the_verdicts_on_the_answer_and_its_rival(guard, answer):
    def redact(text):
        return re.sub(r"Oban|\b[\da-f]{8}\b", "Hidden", text)

    records, estimator = [], Estimator(judge=True, samples=3, recover=True, threshold=0.6)
    options = {"estimator": estimator, "log": records.append, "redact": redact}
    live = (await guard(answer, judging, passages=FERRY, **options).ask()).confidence
    again = estimator.score_evidence(Evidence.from_record(records[0]))
    assert (again.signals["judge"], again.recovered) == (0.97, answer == SWAPPED)
    assert again.value == pytest.approx(live.value, abs=0.02) and "Oban" not in str(records)
