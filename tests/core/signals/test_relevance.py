import pytest
from hypothesis import given
from hypothesis import strategies as st

import uqconf

LEXICAL = uqconf.Estimator.preset("lexical")
CONTEXT = [
    "The lighthouse stands on a long cape. It was built in 1874. The ferry was launched in 1931. "
    "Its crossing takes 45 minutes. Encrypted broadcasts need a VideoGuard receiver.",
    "Rollo was born in Norway. He led the raiders up the Seine with 40 ships and 25 barges. "
    "France and Italy signed the treaty. The northern pier opened in 1950. "
    "Guests can log in with their room number. Dogs are not allowed on the beach.",
]


def unanimous(question, answer, context=CONTEXT):
    return LEXICAL.score(answer, [answer] * 5, question=question, context=context)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("When was the lighthouse built?", "1931"),
        ("When was the lighthouse of Oban built?", "1874"),
        ("When was the lighthouse of Rollo built?", "It was built in 1874."),
        ("Which countries did not sign the treaty?", "France and Italy"),
        ("What do unencrypted broadcasts need?", "A VideoGuard receiver"),
        ("When did the southern pier open?", "1950"),
    ],
)
def test_an_answer_copied_from_a_sentence_about_something_else_loses_a_fifth(question, answer):
    confidence = unanimous(question, answer)
    assert confidence.signals == {"agreement": 1, "support": 1, "relevance": 0}
    assert confidence.value == 0.8
    assert "does not match the question" in confidence.reason


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("When was the lighthouse built?", "1874"),
        ("When was the beacon erected?", "In 1874."),
        ("How long does the ferry crossing take?", "The ferry crossing takes 45 minutes."),
        ("Who led the raiders?", "Rollo"),
        ("How long does the ferry crossing take?", "45 minutes"),
        ("Where are dogs not allowed?", "On the beach"),
        ("Why can't guests log in?", "They need their room number."),
        ("Hello, I am Ann from Leeds. When was the lighthouse built? Thanks, Ann", "1874"),
        ("When Was The Old Lighthouse Built?", "1874"),
        ("When did the northern pier open?", "1950"),
    ],
)
def test_an_answer_from_the_right_place_loses_nothing(question, answer):
    confidence = unanimous(question, answer)
    assert (confidence.value, confidence.signals["relevance"]) == (1, 1)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Did Charles lead the raiders?", "No, Rollo did."),
        ("How many ships and barges did Rollo lead?", "65"),
        ("Which came first, the ferry or the lighthouse?", "The lighthouse"),
        ("What do broadcasts need?", "Special decoding hardware"),
        ("", "1874"),
    ],
)
def test_it_does_not_apply_to_an_answer_that_no_sentence_holds(question, answer):
    assert unanimous(question, answer).signals["relevance"] is None


def test_words_of_the_question_that_stand_elsewhere_count_by_their_share():
    assert unanimous("When was the ferry built?", "1931").signals["relevance"] == 0.5
    assert unanimous("When did the beacon first go up?", "1874").signals["relevance"] == 0.75
    assert "only partly matches" in unanimous("When was the ferry built?", "1931").reason


def test_the_best_of_several_places_counts():
    context = ["The ferry sank in 1874.", "The lighthouse was built in 1874."]
    assert unanimous("When was the lighthouse built?", "1874", context).value == 1


@pytest.mark.parametrize(
    ("context", "question"),
    [
        (
            "Das Schiff sank 1931. Der Turm steht am Kap. Er entstand 1874.",
            "Wann entstand der Turm?",
        ),
        (
            "El barco se hundió en 1931. El faro se construyó en 1874.",
            "¿Cuándo se construyó el faro?",
        ),
        ("渡轮在1931年沉没。灯塔在1874年建成。", "灯塔什么时候建成？"),
    ],
)
def test_it_reads_other_languages(context, question):
    right, wrong = (unanimous(question, year, context).value for year in ("1874", "1931"))
    assert right == 1
    assert wrong < 0.95


WORDS = st.lists(st.sampled_from(" ".join(CONTEXT).split()), min_size=1, max_size=8).map(" ".join)


@given(st.one_of(WORDS, st.text(max_size=20)), WORDS, st.permutations(CONTEXT))
def test_the_order_of_the_passages_does_not_matter(question, answer, context):
    found = [unanimous(question, answer, c).signals.get("relevance") for c in (CONTEXT, context)]
    assert found[0] == found[1]
