import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from uqconf.similarity import Jaccard, Rouge1, RougeL

words = st.lists(st.sampled_from(["a", "B", "cat", "Cat's", "3.5", "x_y", "-"])).map(" ".join)
ascii_text = st.one_of(words, st.text(string.printable))


@given(ascii_text, ascii_text)
def test_rouge_equals_rouge_score_on_ascii_text(a, b):
    expected = RougeScorer(["rouge1", "rougeL"]).score(a, b)
    assert Rouge1().compare(a, b) == pytest.approx(expected["rouge1"].fmeasure)
    assert RougeL().compare(a, b) == pytest.approx(expected["rougeL"].fmeasure)


def test_jaccard_is_shared_words_over_all_words():
    assert Jaccard().compare("the red cat", "The cat sat") == 0.5


@pytest.mark.parametrize("similarity", [Jaccard(), Rouge1(), RougeL()])
@pytest.mark.parametrize(("a", "b"), [("Москва", "Казань"), ("北京", "上海"), ("दिल्ली", "मुंबई")])
def test_every_script_is_compared(similarity, a, b):
    assert (similarity.compare(a, f"{a}!"), similarity.compare(a, b)) == (1, 0)
