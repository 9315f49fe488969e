import threading
from dataclasses import dataclass

import pytest
from llama_index.core import PromptTemplate
from llama_index.core.base.response.schema import PydanticResponse, Response
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.response_synthesizers import SimpleSummarize
from pydantic import BaseModel

from llamaindex_adapter.kit import QUESTION, Reverse, Shelf, Shout, ask, engine_of, sure
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator, Prompt, Request
from uqconf.adapters.policy import ABSTENTION
from uqconf.signals.base import Signal

BARE = PromptTemplate("[{context_str}] {query_str}")


def test_the_context_is_what_the_model_sees_of_each_node():
    shelf = Shelf(["He led them.", " "], author="Dudo", path="/secret")
    shelf.nodes[0].node.excluded_llm_metadata_keys = ["path"]
    shelf.nodes[1].node.metadata = {}
    confidence = get_confidence(with_confidence(engine_of(sure(), shelf)).query(QUESTION))
    assert confidence.evidence.context == ("author: Dudo\n\nHe led them.",)


@pytest.mark.parametrize("shown", [True, False])
def test_a_name_in_the_metadata_supports_an_answer_only_if_the_model_saw_it(shown):
    shelf = Shelf(["The raiders sailed up the Seine."], leader="Rollo")
    shelf.nodes[0].node.excluded_llm_metadata_keys = [] if shown else ["leader"]
    confidence = get_confidence(with_confidence(engine_of(sure(), shelf)).query(QUESTION))
    assert (confidence.signals["support"] == 1) is (confidence.value > 0.6) is shown


def test_nodes_that_the_model_never_sees_are_not_context():
    engine = with_confidence(engine_of(sure(), response_mode="generation"))
    assert get_confidence(engine.query(QUESTION)).evidence.context == ()


@pytest.mark.parametrize(
    ("probe", "prompt"),
    [
        (Reverse(), "[page: 2\n\nTwo.\n\npage: 1\n\nOne.] Who?"),
        (Shout(), "[PAGE: 1\n\nONE.\n\nPAGE: 2\n\nTWO.] WHO?"),
    ],
)
async def test_a_probe_changes_only_the_question_and_the_nodes(probe, prompt, asynchronous):
    llm, shelf = sure(), Shelf(["One.", "Two."], page=1)
    shelf.nodes[1].node.metadata["page"] = 2
    engine = engine_of(llm, shelf, text_qa_template=BARE)
    await ask(with_confidence(engine, Estimator(probes=(probe,), samples=1)), asynchronous, "Who?")
    assert [call.prompt for call in llm.calls] == [
        "[page: 1\n\nOne.\n\npage: 2\n\nTwo.] Who?",
        prompt,
    ]
    assert [node.text for node in shelf.nodes] == ["One.", "Two."]
    assert shelf.nodes[0].node.excluded_llm_metadata_keys == []


@dataclass(frozen=True)
class AskIfRight(Signal):
    name = "ask-if-right"

    def checks(self, prompt, answer):
        return [
            Request(Prompt.of(f"Is {{{answer}}} right?"), "check", self.name, decoding="greedy")
        ]

    def measure(self, case):
        return float(case.checks(self.name)[0].text == "Yes")


class Raid(BaseModel):
    leader: str
    year: int


RAID = '{"leader": "Rollo", "year": 911}'
RAID_TEXTS = ["Rollo led the raid of 911."]


async def test_a_check_goes_to_the_bare_model(asynchronous):
    llm = ScriptedLLM(RAID, lambda c: "Yes" if "right?" in c.prompt else RAID, system_prompt="Arr")
    engine = engine_of(llm.as_structured_llm(Raid))
    estimator = Estimator(signals=(AskIfRight(),), samples=1)
    confidence = get_confidence(await ask(with_confidence(engine, estimator), asynchronous))
    [check] = [call for call in llm.calls if "right?" in call.prompt]
    assert check.prompt.startswith("Is {") and check.prompt.endswith("} right?")
    assert (check.temperature, confidence.value) == (0, 1)


@pytest.fixture(params=["output_cls", "tree_summarize", "structured_llm"])
def structured(request):
    def build(llm, *estimator, **options):
        shelf = Shelf(RAID_TEXTS)
        if request.param == "structured_llm":
            engine = engine_of(llm.as_structured_llm(Raid), shelf)
        else:
            mode = "compact" if request.param == "output_cls" else request.param
            engine = engine_of(llm, shelf, output_cls=Raid, response_mode=mode)
        return with_confidence(engine, *estimator, **options)

    return build


async def test_structured_answers_are_compared_field_by_field(structured, asynchronous):
    llm = ScriptedLLM(RAID, ['{"year":911,"leader":"Rollo"}', '{"leader":"Rollo","year":885}'])
    response = await ask(structured(llm, samples=4), asynchronous)
    assert (type(response), response.response) == (PydanticResponse, Raid.model_validate_json(RAID))
    parts = {part.name: part.value for part in get_confidence(response).parts}
    assert parts == {"leader": 1, "year": 0.5}
    assert [call.temperature for call in llm.calls] == [0, 1, 1, 1, 1]


def test_the_user_can_name_the_fields_that_count(structured):
    llm = ScriptedLLM(RAID, '{"leader": "Rollo", "year": 885}')
    assert get_confidence(structured(llm, Estimator(fields="leader")).query(QUESTION)).value == 1


def test_a_structured_abstention_is_plain_text_and_no_half_valid_object(structured):
    llm = ScriptedLLM(RAID, '{"leader": "Odo", "year": 885}')
    response = structured(llm, threshold=0.5).query(QUESTION)
    assert (type(response), str(response)) == (Response, ABSTENTION)
    assert not hasattr(response, "leader")


async def test_a_sample_that_does_not_parse_disagrees(structured, asynchronous):
    engine = structured(ScriptedLLM(RAID, [RAID, "Rollo, I think"]), samples=4)
    confidence = get_confidence(await ask(engine, asynchronous))
    assert (confidence.value, confidence.failed_calls) == (0.5, 0)


class Plain(CustomLLM):
    """As users write one: no temperature, no callbacks, and async methods that block."""

    meeting: object

    @property
    def metadata(self):
        return LLMMetadata()

    def complete(self, prompt, formatted=False, **kwargs):
        if threading.current_thread() is not threading.main_thread():
            self.meeting.wait(20)
        return CompletionResponse(text="Rollo")

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError


async def test_a_blocking_model_is_sampled_side_by_side_off_the_event_loop():
    meeting = threading.Barrier(5, action=lambda: met.append(True))
    met = []
    engine = with_confidence(engine_of(Plain(meeting=meeting)))
    confidence = get_confidence(await engine.aquery(QUESTION))
    assert (confidence.value, met, confidence.evidence.llm) == (1, [True], "Plain")
    assert confidence.samples[0].note == "this model has no temperature to set"


def test_a_synthesizer_that_hides_its_model_gives_no_score():
    llm = sure()

    class Hiding(SimpleSummarize):
        def get_response(self, query_str, text_chunks, **kwargs):
            return llm.complete(query_str).text

    engine = with_confidence(RetrieverQueryEngine(Shelf(), Hiding(llm=llm)))
    confidence = get_confidence(engine.query(QUESTION))
    assert confidence.status == "failed"
    assert "ModelOutOfReach" in confidence.reason


def test_an_engine_that_goes_round_its_synthesizer_gives_no_score():
    class Canned(RetrieverQueryEngine):
        def _query(self, query_bundle):
            return Response("Rollo")

    engine = with_confidence(Canned.from_args(Shelf(), llm=sure()), threshold=0.1)
    response = engine.query(QUESTION)
    assert (str(response), get_confidence(response).status) == (ABSTENTION, "failed")


def test_an_answer_that_the_engine_edits_is_scored_as_served():
    class Editing(RetrieverQueryEngine):
        def _query(self, query_bundle):
            return Response(str(super()._query(query_bundle)).replace("Rollo", "Odo"))

    engine = with_confidence(Editing.from_args(Shelf(), llm=sure()))
    assert get_confidence(engine.query(QUESTION)).value == 0
