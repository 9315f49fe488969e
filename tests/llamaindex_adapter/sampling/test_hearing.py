"""How the answer's own call is heard."""

import warnings

import pytest
from pydantic import BaseModel

from llamaindex_adapter.kit import QUESTION, Shelf, client, engine_of, sure
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf._sampling.meter import Meter
from llamaindex_uqconf._sampling.tuning import tuned
from support.providers import Answer
from uqconf import Prompt, Request


def refined(server, *answers):
    server.script = lambda request: answers[request.number % 2]
    engine = engine_of(client("openai", server), Shelf(), response_mode="refine")
    return get_confidence(with_confidence(engine, samples=1).query(QUESTION))


def test_a_cut_off_draft_counts_only_if_refining_leaves_it_as_it_is(server):
    cut = Answer("Rollo led the", finish_reason="length")
    assert refined(server, cut, "Rollo led the").truncated
    assert not refined(server, cut, "Rollo led the raiders.").truncated


class Raid(BaseModel):
    leader: str


@pytest.mark.newest
def test_a_structured_model_is_heard_through_the_one_inside_it(server):
    server.script = Answer('{"leader": "Rollo"}', finish_reason="length")
    engine = engine_of(client("openai", server).as_structured_llm(Raid))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Pydantic serializer")
        assert get_confidence(with_confidence(engine, samples=1).query(QUESTION)).truncated


def test_a_sample_of_a_stand_in_does_not_go_to_the_cold_model_behind_it():
    llm = sure()
    tuned(Meter().hear(llm), Request(Prompt.of(QUESTION), temperature=1.0)).llm.complete(QUESTION)
    assert [call.temperature for call in llm.calls] == [1]
