import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.load import dumpd
from llama_index.core.schema import NodeRelationship, NodeWithScore, RelatedNodeInfo, TextNode

from uqconf import UqconfWarning
from uqconf.records import read_records

TEXTS = ["It's <b>5 days</b> (page_content='x').\nSee C:\\new.", 'Ask "us" | them']
TABLE = "| Plan | Seats. | Price |\n|:--|--|--:|\n| Solo | 1. | $10. |\n|Team||$60|"


def context(cell, column="context"):
    [record] = read_records([{"answer": "x", column: cell}])
    return list(record.evidence.context)


def documents(texts):
    metadata = {"at": datetime.date(2026, 1, 2), "score": np.float32(0.5), "text": "no"}
    return [Document(text, id="7", metadata=metadata) for text in texts]


def nodes(texts):
    source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="a")}
    return [NodeWithScore(node=TextNode(text=t, relationships=source), score=0.5) for t in texts]


FORMS = {
    "documents": documents,
    "printed documents": lambda texts: str(documents(texts)),
    "each one's repr": lambda texts: list(map(repr, documents(texts))),
    "each one's str": lambda texts: str(list(map(str, documents(texts)))),
    "strs in lines": lambda texts: "\n\n".join(str(Document(text)) for text in texts),
    "printed array": lambda texts: str(np.array(documents(texts), dtype=object)),
    "with scores": lambda texts: str([(document, 0.25) for document in documents(texts)]),
    "serialised": lambda texts: json.dumps(dumpd([Document(text) for text in texts])),
    "dumped": lambda texts: json.dumps([Document(text).model_dump() for text in texts]),
    "nodes": nodes,
    "printed nodes": lambda texts: str(nodes(texts)),
    "dumped nodes": lambda texts: json.dumps([node.to_dict() for node in nodes(texts)]),
    "hits": lambda texts: json.dumps([{"text": text, "source": "a.md"} for text in texts]),
    "printed hits": lambda texts: str(np.array([{"content": text, "id": 1} for text in texts])),
    "numpy strings": lambda texts: str(list(np.array(texts))),
}


@pytest.mark.parametrize("form", FORMS)
def test_documents_give_their_texts_however_they_were_saved(tmp_path, form):
    cell = FORMS[form](TEXTS)
    assert context(cell) == TEXTS
    pd.DataFrame([{"answer": "x", "context": cell}]).to_csv(path := tmp_path / "a.csv")
    assert [list(record.evidence.context) for record in read_records(path)] == [TEXTS]


@given(st.lists(st.text("a ,|'\"\\\n<>()[]{}=", max_size=12).map("x{}".format), min_size=1))
def test_any_text_comes_back_from_printed_documents(texts):
    assert context(str(documents(texts))) == context(str(nodes(texts))) == texts


def test_one_printed_document_is_one_passage():
    assert context(repr(documents(TEXTS)[0])) == TEXTS[:1]


def test_printed_documents_that_were_cut_short_are_refused():
    with pytest.raises(ValueError, match=r"Row 1: .*cut short"):
        context(str(documents(TEXTS))[:-9])


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Odo\'s", "text": "Good soup.", "stars": 4}',
        '[{"text": "Good soup.", "stars": 4}]',
        "[print('hello')]",
        "Point(x=1, y=2)",
        "[__import__('os').getcwd()]",
    ],
)
def test_data_and_code_in_a_passage_stay_whole(text):
    assert context(text) == [text]


def test_an_object_that_is_no_document_is_a_passage_of_json():
    assert context([{"plan": "Équipe", "price": 60}]) == ['{"plan": "Équipe", "price": 60}']


def test_what_uqconf_recorded_is_read_back_exactly():
    texts = [repr(Document("A.")), "A.|B."]
    [record] = read_records([{"answer": "x", "context": texts, "record_version": 1}])
    assert list(record.evidence.context) == texts


PASSAGES = [
    "Refunds take 5 days.",
    'He said "no."',
    "退款需要五天。",
    "A line that ends\n",
    TABLE,
    f"Prices:\n\n{TABLE}\n\nThey may change.",
    "Plan | Price\n--- | ---\nSolo | $10\n\nThat is all.",
    "Run `ls|wc` or `a.|b`.",
    "```sh\ncat a.|b\n```",
    "Home | Pricing | Help.",
    "Write a || b, or a \\| b.",
]


@pytest.mark.parametrize("column", ["context", "retrieval_context"])
def test_passages_joined_with_bars_are_parted_and_their_own_bars_stay(column):
    for one in PASSAGES:
        assert context(one, column) == [one]
        for other in PASSAGES:
            assert context(f"{one}|{other}", column) == [one, other]


@pytest.mark.parametrize(
    "text", ["| Solo. | $10. |", "Odo | Rollo", "a || b", "P(A | B)", "|x| is positive."]
)
def test_a_bar_that_is_not_between_passages_is_text(text):
    assert context(text) == [text]


def test_only_a_column_known_to_be_joined_is_parted_at_bars_between_words():
    assert context("refund policy|price list", "retrieval_context") == [
        "refund policy",
        "price list",
    ]
    with pytest.warns(UqconfWarning, match="kept as text"):
        assert context("refund policy|price list") == ["refund policy|price list"]
    assert context("It is late. | Write to us.") == ["It is late. ", " Write to us."]


def test_a_bar_inside_a_sentence_is_kept_and_said_to_be():
    with pytest.warns(UqconfWarning, match=r"Row 1: A \| between two words"):
        found = context("Set it on|off.|Then save.", "retrieval_context")
    assert found == ["Set it on|off.", "Then save."]


@pytest.mark.parametrize("column", ["retrieved_contexts", "references"])
@pytest.mark.parametrize("cell", ['["One.", "Tw', "[“One.”, “Two.”]", "['One.',\xa0'Two.']"])
def test_a_list_that_was_cut_short_or_retyped_is_not_taken_for_text_in_silence(column, cell):
    with pytest.warns(UqconfWarning, match=f"Row 1: A cell of '{column}' begins like a list"):
        [record] = read_records([{"answer": "x", "samples": [], column: cell}])
    assert record.evidence.context + record.references == (cell,)
