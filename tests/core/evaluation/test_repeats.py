import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqconf.evaluation.metrics import group_numbers
from uqconf.evaluation.repeats import group_repeats
from uqconf.records import read_records

A, B, C, D, E = (f"Clause {n} sets the fee at {n} euros." for n in range(5))


def groups(*rows):
    records = read_records([{"answer": "Yes.", "samples": [], **row} for row in rows])
    return group_numbers(record.group for record in group_repeats(list(records))).tolist()


def chat(asked, replied):
    return {"question": "yes", "history": [asked, replied]}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"question": "What is the fee?"}, {"question": " what  is the\nFEE "}),
        ({"question": "Ｆｅｅ？"}, {"question": "fee ?"}),
        ({"question": "Fee?", "context": [A, B, C]}, {"question": "Fee?", "context": [D, A, E]}),
        ({"question": "Fee?", "context": f"{A} {B}"}, {"question": "Fee?", "context": [B, A]}),
        (chat("Cancel it", "Shall I?"), chat("cancel it", "Are you sure?")),
        ({"context": A}, {"context": A}),
    ],
)
def test_a_repeat_joins_its_first(first, second):
    assert groups(first, {"question": "Other?"}, second) == [0, 1, 0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"question": "What is 2+2?"}, {"question": "What is 2-2?"}),
        ({}, {}),
        ({"question": " "}, {"question": " "}),
        ({"context": A, "answer": "One."}, {"context": A, "answer": "Two."}),
        (chat("Cancel it", "Shall I?"), chat("Renew it", "Shall I?")),
        (
            {"question": "Summarize", "context": f"Terms\n{A}"},
            {"question": "Summarize", "context": f"Terms\n{B}"},
        ),
        ({"question": "Fee?", "group": "a"}, {"question": "Fee?", "group": "b"}),
    ],
)
def test_rows_that_only_look_alike_stay_apart(first, second):
    assert groups(first, second) == [0, 1]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([A, B, C])), min_size=1))
def test_with_whole_contexts_a_group_is_a_question_and_its_context(pairs):
    found = groups(*({"question": question, "context": text} for question, text in pairs))
    assert found == group_numbers(pairs).tolist()
