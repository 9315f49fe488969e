import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support.markdown import ANSWER, documents
from uqconf.claims.editing import without
from uqconf.claims.markdown import segments


def less(text, *pieces):
    return without(text, [(text.index(p), text.index(p) + len(p)) for p in pieces])


def test_an_ordered_list_is_numbered_anew():
    assert "1. Choose `Export`.\n2. Wait for the email.\n\n|" in less(ANSWER, "Open **Settings**.")


def test_a_table_keeps_its_header_while_it_has_a_row():
    rows = "| Starter | 20 GB |", "| Team | 250 GB |"
    assert "|---|---|\n| Team | 250 GB |\n" in less(ANSWER, rows[0])
    assert "|" not in less(ANSWER, *rows)


@pytest.mark.parametrize(
    ("text", "dropped", "expected"),
    [
        ("It is red. It is big. It is old.", ["It is big."], "It is red. It is old."),
        ("It is red. It has:\n- a door\n\nBye!", ["a door"], "It is red.\n\nBye!"),
        ("# Size\n\nIt is big.\n\n# Age\n\nIt is old.", ["It is big."], "# Age\n\nIt is old."),
        ("- It is red. It is big.\n- Old", ["It is red."], "- It is big.\n- Old"),
        ("- It is red.\n  It is big.\n- Old", ["It is red."], "- It is big.\n- Old"),
        ("It is red. The price is:\nFive euros.", ["Five euros."], "It is red."),
        ("Hi.\n# Boats\n## Price\nFive euros.", ["Five euros."], "Hi."),
        ("1. **Price**\n   - Five\n2. It is red.", ["Five"], "1. It is red."),
        ("Price\n=====\nFive euros.\n\n# Age\nOld.", ["Five euros."], "# Age\nOld."),
        ("It is red.\n\n```\na\n\n\nb\n```", ["It is red."], "```\na\n\n\nb\n```"),
        ("<think>Hm.</think>It is red. It is big.", ["It is big."], "It is red."),
        ("Run it:\n\n```\nx --y\n```\n\nIt is red.", ["```\nx --y\n```"], "It is red."),
    ],
)
def test_nothing_is_left_dangling(text, dropped, expected):
    assert less(text, *dropped) == expected


@given(documents, st.randoms(use_true_random=False))
def test_what_is_left_has_no_empty_item_and_no_table_without_rows(text, rng):
    dropped = [s for s in segments(text) if s.form != "header" and rng.random() < 0.5]
    left = without(text, [(s.start, s.end) for s in dropped])
    html = MarkdownIt().enable("table").render(left)
    assert "<li></li>" not in html
    assert html.count("<table>") == html.count("<tbody>") == left.count("|---|---|")
    assert left.count("word") <= text.count("word") - sum("word" in s.text for s in dropped)
