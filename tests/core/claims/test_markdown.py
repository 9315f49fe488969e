import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.markdown import ANSWER, documents
from uqconf import Estimator
from uqconf.claims.markdown import segments, visible


def spans(text):
    return [text[s.start : s.end] for s in segments(text)]


def test_sentences_items_rows_and_code_keep_their_places():
    assert spans(ANSWER) == [
        "Export",
        "You can export at any time.",
        "To do it:",
        "Open **Settings**.",
        "Choose `Export`.",
        "Wait for the email.",
        "| Plan | Limit |\n|---|---|",
        "| Starter | 20 GB |",
        "| Team | 250 GB |",
        "```bash\ntool export --all\n```",
    ]


def test_an_item_and_a_row_can_be_read_alone():
    found = {segment.text: segment.lead for segment in segments(ANSWER)}
    assert found["Open Settings."] == "Export: To do it"
    assert found["Plan: Team; Limit: 250 GB"] == "Export"


def test_a_nested_item_hangs_on_its_parent():
    *_, last = segments("- Team plan\n  - 250 GB\n- Starter plan. It is small.\n  - 20 GB")
    assert (last.text, last.lead) == ("20 GB", "Starter plan")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**Yes.** It is free.", ["**Yes.**", "It is free."]),
        ("It is free. **Bring ID. Be early.**", ["It is free.", "**Bring ID. Be early.**"]),
        ("*It is free. It is fast.* Go.", ["*It is free. It is fast.*", "Go."]),
        ("Call `a. B` first. Then stop.", ["Call `a. B` first.", "Then stop."]),
        ("It is free.[1] It is fast. [2]", ["It is free.[1]", "It is fast. [2]"]),
        ("The link is valid\nfor two days.", ["The link is valid\nfor two days."]),
        ("**Who:** admins\n**When:** now", ["**Who:** admins", "**When:** now"]),
        ("One is here.\r\n\r\n- Two\r\n- Three", ["One is here.", "Two", "Three"]),
        ("    It is indented.", ["It is indented."]),
        ("```markdown\nIt is free. It is fast.\n```", ["It is free.", "It is fast."]),
        ("> It is quoted.", ["It is quoted."]),
    ],
)
def test_where_a_sentence_ends(text, expected):
    assert spans(text) == expected


def test_a_link_keeps_its_target_and_a_citation_goes():
    [found] = segments("See [the guide](https://a.example/b_c) for *more* [2].")
    assert found.text == "See the guide (https://a.example/b_c) for more ."


@pytest.mark.parametrize("text", ["<think>It is 5.</think>\nIt is 6.", "It is 6.\n<think>It is 5."])
def test_reasoning_is_blanked_and_offsets_still_hold(text):
    assert [text[s.start : s.end] for s in segments(visible(text))] == ["It is 6."]


@given(documents | st.text(max_size=200))
def test_segments_are_in_order_and_do_not_overlap(text):
    ends = [place for segment in segments(text) for place in (segment.start, segment.end)]
    assert ends == sorted(ends)
    assert all(0 <= place <= len(text) for place in ends)


@given(documents)
def test_no_word_is_left_out_of_every_segment(text):
    assert " ".join(spans(text)).count("word") == text.count("word")


DEBRIS = [
    *"*_`~|#>-+[]()<>!\\:&\t\r\n\0\u2028\u00a0\ud83d",
    "```",
    "\n\n",
    "    ",
    "1. ",
    "<think>",
]
DEBRIS += ["1. ", "<think>", "</think>", "|---|", "[a]: b", "<br>", "&amp;", "===", "<!--", "$$"]
_edits = st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(["", *DEBRIS]))


@settings(max_examples=200)
@given(documents | st.just(ANSWER), st.lists(_edits, min_size=1, max_size=8))
def test_damaged_markdown_is_scored_and_its_parts_lie_in_the_answer(text, edits):
    for share, length, debris in edits:
        place = int(share * len(text))
        text = text[:place] + debris + text[place + length :]
    confidence = Estimator(drop_below=0.6).score(text, [ANSWER], context=[ANSWER])
    assert confidence.status != "failed"
    places = [place for part in confidence.parts for place in (part.start, part.end)]
    assert places == sorted(places) and all(0 <= place <= len(text) for place in places)
