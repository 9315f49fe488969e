"""The context is checked while the samples are on their way, and only once."""

import threading

import pytest

from uqconf import Estimator, Prompt
from uqconf.claims.source import Source
from uqconf.evidence import Reply
from uqconf.llms.base import LLM

PROMPT = Prompt.of("How much storage do I get?", ["The Team plan has 20 GB for each user."])
SAMPLE = "Sure! Each user on the Team plan gets **20 GB**."


@pytest.mark.filterwarnings("ignore:The samples of")
@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("size, abstained", [(20, False), (75, True)])
async def test_the_context_is_read_before_any_sample_is_back(
    monkeypatch, asynchronous, size, abstained
):
    readings, read, of_context = [], threading.Event(), Source.of_context

    def spy(*arguments):
        readings.append(arguments)
        read.set()
        return of_context(*arguments)

    class Patient(LLM):
        def draw(self, request):
            assert read.wait(10)
            return Reply(SAMPLE)

    monkeypatch.setattr(Source, "of_context", spy)
    estimator = Estimator(threshold=0.6)
    asked = Patient(), PROMPT, f"The Team plan has **{size} GB** for each user."
    found = await estimator.aassess(*asked) if asynchronous else estimator.assess(*asked)
    assert (len(readings), found.failed_calls, found.abstained) == (1, 0, abstained)
    assert found.value == estimator.score_evidence(found.evidence).value
