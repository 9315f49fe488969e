from types import SimpleNamespace

import pytest

from uqconf import Prompt, UqconfWarning
from uqconf.history import as_history
from uqconf.records import read_records

TURNS = (("user", "Hi."), ("assistant", "Hello."))


@pytest.mark.parametrize(
    "history",
    [
        ["Hi.", "Hello."],
        "User: Hi.\nAssistant: Hello.",
        [("human", "Hi."), ["AI", "Hello."]],
        [
            {"role": "user", "content": [{"text": "Hi."}]},
            {"role": "assistant", "content": "Hello."},
        ],
        [{"question": "Hi.", "answer": "Hello."}],
        [
            SimpleNamespace(type="human", content="Hi."),
            SimpleNamespace(type="ai", content="Hello."),
        ],
    ],
)
def test_turns_are_read_in_the_forms_that_applications_keep(history):
    assert as_history(history) == TURNS


@pytest.mark.parametrize("history", [5, [5], [{"role": "user", "content": 5}]])
def test_what_is_no_history_is_refused(history):
    with pytest.raises(TypeError, match=r"history|content"):
        as_history(history)


def test_a_prompt_takes_its_history_from_its_messages():
    messages = [("system", "Be brief."), *TURNS, ("user", "Passage."), ("user", "Why?")]
    assert Prompt.locate(messages, question="Why?").history == TURNS


def test_a_stored_record_with_something_else_under_history_still_opens():
    with pytest.warns(UqconfWarning, match="not read as history"):
        [record] = read_records([{"answer": "a", "samples": ["a"], "history": [1, 2]}])
    assert (record.evidence.history, record.fields["history"]) == ((), [1, 2])


def test_in_a_file_an_empty_list_is_an_empty_retrieval_and_a_blank_cell_is_unknown(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text('answer,samples,Context,History\na,[],[],"[""Hi."", ""Hello.""]"\nb,[],,\n')
    empty, blank = (record.evidence for record in read_records(path))
    assert (empty.nothing_found, empty.history) == (True, TURNS)
    assert (blank.has_context, blank.history) == (False, ())
