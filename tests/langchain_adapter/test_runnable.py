"""The options of with_confidence, and what it does to each type of output."""

import json
import pickle
import threading

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, message_to_dict
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough

from langchain_adapter.chains import PASSAGES, QUESTION, Library, plain, rag, sure, unsure
from langchain_uqconf import ChatWithConfidence, ConfidenceRunnable, get_confidence, with_confidence
from langchain_uqconf.testing import ScriptedChatModel
from uqconf import LowConfidenceError, NoConfidenceError
from uqconf.adapters.policy import ABSTENTION


def as_dict(model, key="answer"):
    return RunnableParallel({key: rag(model), "asked": RunnablePassthrough()})


async def test_the_chain_runs_once_and_only_its_model_is_drawn_again(run):
    model = ScriptedChatModel("Rollo", samples=["Rollo", "Rollo", "Rollo", "Charles"])
    library = Library()
    guarded = with_confidence(rag(model, library), plain(samples=4))
    answer = await run(guarded, QUESTION)
    confidence = get_confidence(answer)
    assert isinstance(guarded, ConfidenceRunnable)
    assert (answer, confidence.value, confidence.calls) == ("Rollo", 0.75, 4)
    assert library.queries == [QUESTION]
    assert [call.messages for call in model.calls] == [model.calls[0].messages] * 5
    evidence = confidence.evidence
    assert (evidence.question, evidence.context) == (QUESTION, tuple(PASSAGES))
    assert evidence.llm == "scripted"


@pytest.mark.parametrize("threshold", [None, 0.6])
async def test_a_message_keeps_its_type_and_gains_plain_json(run, threshold):
    message = await run(with_confidence(rag(sure(), parse=False), threshold=threshold), QUESTION)
    assert isinstance(message, AIMessage)
    assert message.content == "It was Rollo."
    assert message.usage_metadata["output_tokens"] == 3
    assert message.response_metadata["confidence"] == get_confidence(message).to_dict()
    for stored in (dumpd(message), message_to_dict(message), message.model_dump()):
        assert get_confidence(json.loads(json.dumps(stored))) == get_confidence(message)


@pytest.mark.parametrize("threshold", [None, 0.6])
async def test_a_dict_gains_one_key(run, threshold):
    output = await run(with_confidence(as_dict(sure()), threshold=threshold), QUESTION)
    assert get_confidence(json.loads(json.dumps(output))).value == 1
    assert output.pop("confidence")["value"] == 1
    assert output == {"answer": "It was Rollo.", "asked": QUESTION}


async def test_an_abstention_replaces_only_the_answer(run):
    output = await run(with_confidence(as_dict(unsure(), "result"), threshold=0.6), QUESTION)
    assert (output["result"], output["asked"]) == (ABSTENTION, QUESTION)
    assert output["confidence"]["abstained"] is True
    assert "Rollo" not in json.dumps(output)


def test_a_withheld_message_keeps_nothing_of_the_draft():
    draft = AIMessage(
        "Rollo",
        additional_kwargs={"reasoning_content": "Surely Rollo"},
        response_metadata={"logprobs": {"content": [{"token": "Rollo", "logprob": -1.0}]}},
    )
    model = ScriptedChatModel(draft, samples="Odo")
    message = with_confidence(model, threshold=0.6, on_abstain="Ask a person.").invoke(QUESTION)
    assert message.content == "Ask a person."
    for form in (repr(message), json.dumps(dumpd(message)), str(pickle.dumps(message))):
        assert "Rollo" not in form and "Odo" not in form
    assert get_confidence(message).answer == "Rollo"


@pytest.mark.parametrize("threshold", [None, 0.6])
async def test_an_envelope_holds_any_output(run, threshold):
    chain = ScriptedChatModel("911") | (lambda message: int(message.content))
    output = await run(with_confidence(chain, envelope=True, threshold=threshold), "When?")
    assert (output["output"], get_confidence(output).value) == (911, 1)
    output = await run(with_confidence(rag(sure()), envelope=True, threshold=threshold), QUESTION)
    assert (output["output"], get_confidence(output).value) == ("It was Rollo.", 1)


def test_a_string_loses_its_confidence_when_processed_or_stored():
    answer = with_confidence(rag(sure())).invoke(QUESTION)
    for derived in (
        answer + "!",
        "So: " + answer,
        answer.upper(),
        pickle.loads(pickle.dumps(answer)),
    ):
        with pytest.raises(NoConfidenceError, match="envelope=True"):
            get_confidence(derived)
        assert get_confidence(derived, default=None) is None


@pytest.mark.parametrize(
    "output", [None, 3, "x", AIMessage("x"), {"confidence": 0.9}, {"confidence": {"value": 1}}]
)
def test_get_confidence_never_invents_one(output):
    with pytest.raises(NoConfidenceError):
        get_confidence(output)


def test_a_confidence_that_a_dict_merely_holds_is_not_its_own():
    other = with_confidence(as_dict(sure())).invoke(QUESTION)
    for output in (
        {"answer": "Odo", "previous": other["confidence"]},
        {"type": "report", "data": other},
        {"response_metadata": {"grader": other["confidence"]}},
    ):
        for form in (output, json.loads(json.dumps(output))):
            assert get_confidence(form, default=None) is None
    named = {"previous": other["confidence"].copy()}
    assert get_confidence(named, key="previous") == get_confidence(other)


def test_of_two_guards_keys_the_outer_one_is_read():
    inner = with_confidence(as_dict(unsure()), plain(), llm=sure())
    output = with_confidence(inner | dict, plain(), confidence_key="trust").invoke(QUESTION)
    assert (output["confidence"]["value"], get_confidence(output).value) == (1, 0)


def test_an_unclear_answer_key_must_be_named_before_calls_are_spent():
    model = sure()
    with pytest.raises(ValueError, match=r"'reply', 'asked'.*output_key="):
        with_confidence(as_dict(model, "reply")).invoke(QUESTION)
    with pytest.raises(ValueError, match="no key 'text'"):
        with_confidence(as_dict(model, "reply"), output_key="text").invoke(QUESTION)
    assert not any(call.sample for call in model.calls)
    named = with_confidence(as_dict(unsure(), "reply"), output_key="reply", threshold=0.6)
    assert named.invoke(QUESTION)["reply"] == ABSTENTION


async def test_the_users_own_confidence_key_is_never_overwritten(run):
    chain = RunnableParallel(answer=rag(sure()), confidence=lambda _: "mine")
    with pytest.raises(ValueError, match="confidence_key="):
        await run(with_confidence(chain), QUESTION)
    output = await run(with_confidence(chain, confidence_key="trust"), QUESTION)
    assert (output["confidence"], output["trust"]["value"]) == ("mine", 1)
    assert get_confidence(json.loads(json.dumps(output))).value == 1


async def test_raising_hands_over_to_a_stronger_chain(run):
    weak = with_confidence(rag(unsure()), threshold=0.6, on_abstain=LowConfidenceError)
    with pytest.raises(LowConfidenceError) as raised:
        await run(weak, QUESTION)
    assert raised.value.confidence.abstained and "Rollo" not in str(raised.value)
    assert await run(weak.with_fallbacks([rag(ScriptedChatModel("Hrolf"))]), QUESTION) == "Hrolf"


def test_a_replacement_from_another_guard_keeps_its_own_confidence():
    strong = with_confidence(rag(sure()), threshold=0.6)
    weak = with_confidence(
        rag(unsure()), threshold=0.6, on_abstain=lambda o, c, q: strong.invoke(q)
    )
    assert get_confidence(weak.invoke(QUESTION)).value == 1


def test_an_edited_draft_does_not_keep_a_confidence_from_further_in():
    inner = with_confidence(unsure(), plain(), llm=sure())
    outer = with_confidence(
        RunnableLambda(lambda question: inner.invoke(question)),
        threshold=0.6,
        on_abstain=lambda output, *_: output.model_copy(update={"content": "Perhaps."}),
    )
    assert get_confidence(outer.invoke(QUESTION)).abstained


async def test_a_request_can_set_its_own_threshold(run):
    guarded = with_confidence(rag(unsure()))
    strict = {"configurable": {"confidence_threshold": 0.6}}
    assert await run(guarded, QUESTION, strict) == ABSTENTION
    assert await run(guarded, QUESTION) == "It was Rollo."
    lenient = {"configurable": {"confidence_threshold": 0}}
    assert await run(with_confidence(rag(unsure()), threshold=1), QUESTION, lenient) != ABSTENTION
    with pytest.raises(ValueError, match="threshold"):
        await run(guarded, QUESTION, {"configurable": {"confidence_threshold": 60}})


@pytest.mark.parametrize("method", ["batch", "abatch"])
async def test_a_batch_keeps_each_request_to_itself(method):
    def reply(messages):
        number = messages[-1].text.split()[-1]
        if number == "3":
            raise RuntimeError("theirs")
        return number

    guarded = with_confidence(rag(ScriptedChatModel(reply)), plain())
    answers = getattr(guarded, method)([f"Say {n}" for n in range(8)], return_exceptions=True)
    answers = await answers if method == "abatch" else answers
    assert isinstance(answers.pop(3), RuntimeError)
    for answer in answers:
        assert [sample.text for sample in get_confidence(answer).samples] == [answer] * 5


def test_without_a_threshold_tokens_flow_before_any_sample_is_drawn():
    model = sure()
    stream = with_confidence(rag(model)).stream(QUESTION)
    assert [next(stream), next(stream), len(model.calls)] == ["It", " was", 1]
    *tokens, last = stream
    assert (last, get_confidence(last).value) == ("", 1)
    assert all(get_confidence(token, default=None) is None for token in tokens)


def test_a_stream_of_messages_has_one_last_chunk_and_one_id():
    chunks = list(with_confidence(sure()).stream(QUESTION))
    assert [chunk.chunk_position for chunk in chunks] == [None] * 4 + ["last"]
    assert len({chunk.id for chunk in chunks}) == 1


def test_with_a_threshold_a_stream_releases_nothing_before_the_decision():
    decided = threading.Event()
    guarded = with_confidence(rag(sure()), threshold=0.6, on_confidence=lambda _: decided.set())
    assert next(guarded.stream(QUESTION)) == "It was Rollo."
    assert decided.is_set()


async def test_a_guard_in_the_middle_of_a_chain(run):
    chain = RunnableLambda(str.strip) | with_confidence(rag(unsure()), threshold=0.6) | str.upper
    assert await run(chain, f" {QUESTION} ") == ABSTENTION.upper()


def test_wrapping_twice_is_refused():
    guarded = with_confidence(sure())
    for again in (guarded, guarded.with_retry(), ChatWithConfidence(sure()).bind(stop=["x"])):
        with pytest.raises(ValueError, match="already has a confidence"):
            with_confidence(again)


async def test_a_guard_further_in_is_scored_apart(run):
    model = sure()
    chain = rag(ChatWithConfidence(model, samples=2), parse=False)
    assert get_confidence(await run(with_confidence(chain, samples=3), QUESTION)).calls == 3
    assert len(model.calls) == 6


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"llm": "gpt-4o"}, "llm= takes a chat model"),
        ({"select": 1}, "a tag or a run name"),
        ({"context": ["text"]}, "key of the input"),
        ({"feedback": "yes"}, "feedback"),
        ({"envelope": True, "confidence_key": "output"}, "confidence_key"),
    ],
)
def test_a_bad_option_is_refused_when_wrapping(options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        with_confidence(sure(), **options)


def test_the_chains_schema_shows_through():
    chain = rag(sure())
    guarded = with_confidence(chain)
    assert guarded.get_input_jsonschema() == chain.get_input_jsonschema()
    assert [spec.id for spec in guarded.config_specs] == ["confidence_threshold"]
