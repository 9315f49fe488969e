import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf import Prompt


def test_only_the_latest_question_and_the_context_change():
    messages = [
        ("system", "Be brief. Context: The sea is cold."),
        ("user", "Is it cold?"),
        ("assistant", "Is it cold? Yes."),
        ("user", "Question: Is it cold?"),
    ]
    prompt = Prompt.locate(messages, question="Is it cold?", context="The sea is cold.")
    changed = prompt.with_context(["Sea cold."]).with_question("Cold?")
    assert [message.text for message in changed.messages] == [
        "Be brief. Context: Sea cold.",
        "Is it cold?",
        "Is it cold? Yes.",
        "Question: Cold?",
    ]


def test_a_question_quoted_in_a_passage_is_not_mistaken_for_the_question():
    prompt = Prompt.locate("Why?\nFAQ: Why? Tides.", question="Why?", context="FAQ: Why? Tides.")
    assert prompt.with_question("How?").text == "How?\nFAQ: Why? Tides."


def test_passages_shown_as_a_python_list_are_found_and_stay_escaped():
    passages = ["one\ntwo", "three"]
    prompt = Prompt.locate(f"Context: {passages}", context=passages)
    assert prompt.with_context(passages[::-1]).text == f"Context: {passages[::-1]}"


def test_a_passage_that_the_prompt_does_not_show_is_kept_but_not_located():
    prompt = Prompt.locate("Some other text", context=["other", "absent", "the"])
    assert (prompt.context, prompt.located) == (("other", "absent", "the"), (0,))


def test_context_must_be_text():
    with pytest.raises(TypeError, match="passage"):
        Prompt.of("Why?", [3])


passage = st.text("xyz {}\\", min_size=1, max_size=8).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(passage, passage), min_size=1, max_size=4, unique_by=lambda p: p[0]))
def test_replacing_passages_equals_rendering_them(pairs):
    old, new = zip(*pairs, strict=True)
    assert Prompt.of("Why?", old).with_context(new).text == Prompt.of("Why?", new).text
