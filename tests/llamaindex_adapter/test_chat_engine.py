import pytest
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
)
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer

from llamaindex_adapter.kit import (
    FIRM,
    QUESTION,
    TRIMMING,
    Shelf,
    engine_of,
    rambling,
    sure,
    unsure,
)
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import LowConfidenceError
from uqconf.adapters.policy import ABSTENTION

METHODS = ["chat", "achat", "stream_chat", "astream_chat"]


def memory():
    return ChatMemoryBuffer.from_defaults(token_limit=2000)


@pytest.fixture(params=[ContextChatEngine, CondensePlusContextChatEngine, None])
def chat_of(request):
    def build(llm, shelf=None):
        if request.param is None:
            inner = engine_of(llm, shelf)
            return CondenseQuestionChatEngine.from_defaults(inner, llm=llm, memory=memory())
        return request.param.from_defaults(shelf or Shelf(), llm=llm, memory=memory())

    return build


async def say(engine, method, message=QUESTION, **options):
    """Return the response, and its text as a reader would get it."""
    response = getattr(engine, method)(message, **options)
    if method.startswith("a"):
        response = await response
    if method == "astream_chat":
        return response, "".join([token async for token in response.async_response_gen()])
    return response, "".join(response.response_gen) if "stream" in method else str(response)


def said(engine):
    return [(message.role.value, message.content) for message in engine.chat_history]


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("method", METHODS)
async def test_a_turn_is_scored_and_remembered_once(chat_of, method, threshold):
    llm, shelf = ScriptedLLM("It was Rollo.", "Rollo"), Shelf()
    engine = with_confidence(chat_of(llm, shelf), threshold=threshold, samples=3)
    response, text = await say(engine, method)
    kind = StreamingAgentChatResponse if "stream" in method else AgentChatResponse
    assert isinstance(response, kind)
    assert text == str(response) == "It was Rollo."
    assert said(engine) == [("user", QUESTION), ("assistant", "It was Rollo.")]
    assert (get_confidence(response).value, len(response.sources)) == (1, 1)
    assert (len(llm.calls), len(shelf.queries)) == (4, 1)


@pytest.mark.parametrize("method", METHODS)
async def test_a_withheld_answer_is_in_neither_the_response_nor_memory(chat_of, method):
    original = chat_of(ScriptedLLM("Bjorn", "Ivar"))
    response, text = await say(with_confidence(original, threshold=0.5), method)
    assert (text, get_confidence(response).abstained) == (ABSTENTION, True)
    assert said(original) == [("user", QUESTION), ("assistant", ABSTENTION)]
    assert "Bjorn" not in repr(response)
    assert len(response.source_nodes) == 2


@pytest.mark.parametrize("method", METHODS)
async def test_a_raised_abstention_leaves_memory_as_it_was(chat_of, method):
    engine = with_confidence(chat_of(unsure()), threshold=0.5, on_abstain=LowConfidenceError)
    with pytest.raises(LowConfidenceError):
        await say(engine, method)
    assert said(engine) == []


@pytest.mark.parametrize(("replacement", "kept"), [("Ask Odo.", "Ask Odo."), ({}, ABSTENTION)])
def test_memory_holds_what_on_abstain_served(chat_of, replacement, kept):
    engine = with_confidence(chat_of(unsure()), threshold=0.5, on_abstain=lambda *_: replacement)
    engine.chat(QUESTION)
    assert said(engine)[1:] == [("assistant", kept)]


async def test_a_dropped_sentence_is_not_remembered(chat_of):
    engine = with_confidence(chat_of(rambling()), TRIMMING)
    response, text = await say(engine, "stream_chat")
    assert (text, said(engine)[1]) == (FIRM, ("assistant", FIRM))
    assert "horses" not in repr(response)


def test_samples_see_the_history_that_the_answer_saw(chat_of):
    llm = sure()
    engine = with_confidence(chat_of(llm), threshold=0.5, samples=2)
    history = [ChatMessage("Tell me of Normans."), ChatMessage("Gladly.", role="assistant")]
    engine.chat("And their leader?", chat_history=history)
    assert len({call.prompt for call in llm.calls[-3:]}) == 1
    assert any("Gladly." in call.prompt for call in llm.calls)
    assert [call.temperature for call in llm.calls[-3:]] == [0, 1, 1]
    engine.reset()
    assert said(engine) == []


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("method", METHODS)
async def test_a_turn_is_scored_with_the_turns_before_it(chat_of, method, threshold):
    engine = with_confidence(chat_of(sure()), threshold=threshold, samples=1)
    first, _ = await say(engine, method)
    second, _ = await say(engine, method, "And then?")
    given = [ChatMessage("Be brief.", role="system"), ChatMessage("I am Odo.")]
    third, _ = await say(engine, method, chat_history=given)
    assert [get_confidence(turn).evidence.history for turn in (first, second, third)] == [
        (),
        (("user", QUESTION), ("assistant", "Rollo")),
        (("user", "I am Odo."),),
    ]


def test_echoing_what_a_follow_up_refers_to_is_not_agreement():
    llm = ScriptedLLM(
        ["What was Rollo's grey war horse called?", "Rollo's grey war horse was called Koen."],
        "Rollo's grey war horse was called Gisela.",
    )
    shelf, history = Shelf(["Rollo rode Koen."]), [ChatMessage("Rollo had a grey war horse.")]
    engine = CondensePlusContextChatEngine.from_defaults(shelf, llm=llm, memory=memory())
    response = with_confidence(engine, samples=2).chat("Its name?", chat_history=history)
    assert get_confidence(response).value == 0
    assert llm.calls[1].prompt == llm.calls[2].prompt


def test_previous_chunks_are_scored_like_retrieved_ones():
    engine = ContextChatEngine.from_defaults(Shelf([]), llm=unsure())
    guarded = with_confidence(engine, threshold=0.5)
    response = guarded.chat(QUESTION, prev_chunks=Shelf().nodes)
    assert (get_confidence(response).status, str(response)) == ("scored", ABSTENTION)
    assert said(guarded) == [("user", QUESTION), ("assistant", ABSTENTION)]


@pytest.mark.parametrize("method", METHODS)
async def test_a_condense_engine_can_be_built_on_a_guarded_query_engine(method):
    guarded = with_confidence(engine_of(unsure()), threshold=0.5)
    engine = CondenseQuestionChatEngine.from_defaults(guarded, llm=sure(), memory=memory())
    response, text = await say(engine, method)
    assert (text, get_confidence(response).abstained) == (ABSTENTION, True)
    assert said(engine) == [("user", QUESTION), ("assistant", ABSTENTION)]
