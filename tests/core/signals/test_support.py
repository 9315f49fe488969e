import pytest

import uqconf

LEXICAL = uqconf.Estimator.preset("lexical")
CONTEXT = [
    "The harbour was dredged in 1902. It shelters 1,250 boats.",
    "Rollo was born in 860 and died in 930. He led the raiders up the Seine with 40 ships and 25 "
    "barges. His sons were Odo, Hugh, and William. The World Health Organization praised nobody.",
]


def unanimous(question, answer, context=CONTEXT, estimator=LEXICAL):
    return estimator.score(answer, [answer] * 5, question=question, context=context)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Who led the raiders?", "Ragnar"),
        ("Who led the raiders?", "Ragnar led the raiders."),
        ("Who led the raiders?", "Ragnar commanded them."),
        ("Who led the raiders?", "The raiders were led by Ragnar Lodbrok."),
        ("Who led the raiders?", "Rollo and Ragnar."),
        ("When was the harbour dredged?", "1903"),
        ("When was the harbour dredged?", "It was dredged in 1912."),
        ("How many ships did he lead?", "Forty-seven ships."),
        ("How many ships did he lead?", "47."),
    ],
)
def test_a_unanimous_answer_with_a_name_or_number_from_nowhere_stays_below_0_6(question, answer):
    confidence = unanimous(question, answer)
    assert (confidence.signals["agreement"], confidence.signals["support"]) == (1, 0)
    assert confidence.value < 0.6
    assert "nowhere in the context" in confidence.explain()


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Who led the raiders?", "Rollo"),
        ("Who led the raiders?", "Historians agree that Rollo commanded them."),
        ("Who led the raiders?", "Rollo, not Ragnar."),
        ("Who led the raiders?", "Rollo [2]"),
        ("Who led the raiders?", "1. Rollo\n2. Odo"),
        ("How many ships did he lead?", "Forty."),
        ("How many boats does it shelter?", "1250"),
        ("How many ships and barges did he lead?", "65 in all"),
        ("How old was Rollo when he died?", "He was 70."),
        ("How many sons did he have?", "Three."),
        ("In which decade was the harbour dredged?", "The 1900s"),
        ("Who praised nobody?", "The WHO"),
        ("Did Rollo lead the raiders?", "Yes."),
        ("Did Charles lead the raiders?", "No, Charles did not."),
    ],
)
def test_a_reworded_or_computed_answer_or_a_yes_or_no_loses_nothing(question, answer):
    assert unanimous(question, answer).value == 1


def test_the_supporting_passage_is_named():
    assert unanimous("Who led the raiders?", "Rollo").passage == 1
    assert unanimous("When was the harbour dredged?", "1902").passage == 0


def test_without_a_context_support_does_not_apply():
    confidence = unanimous("Who led the raiders?", "Ragnar", context=None)
    assert (confidence.value, confidence.signals["support"]) == (1, None)


def test_support_never_raises_a_confidence():
    confidence = LEXICAL.score("Rollo", ["Odo"] * 5, question="Who led them?", context=CONTEXT)
    assert (confidence.value, confidence.signals["support"]) == (0, 1)


def test_the_rag_preset_finds_an_answer_that_follows_the_order_of_the_passages():
    def first_year(prompt):
        return "1902" if prompt.index("1902") < prompt.index("860") else "860"

    plain, mixed = (
        uqconf.Estimator.preset(name).ask(first_year, "When was it dredged?", context=CONTEXT)
        for name in ("default", "rag")
    )
    assert (plain.signals["agreement"], plain.calls) == (1, 5)
    assert [sample.agreement >= 0.5 for sample in mixed.samples].count(False) == 2
    assert mixed.calls == 5
    assert mixed.value < plain.value - 0.1


def test_a_chinese_answer_from_nowhere_is_not_supported():
    context = "中国的首都是北京。它有两千万人口。"
    assert unanimous("中国的首都是哪里？", "北京", context).value == 1
    assert unanimous("中国的首都是哪里？", "上海", context).value < 0.6


@pytest.mark.model
@pytest.mark.parametrize(
    ("question", "answer", "passes"),
    [
        ("Is the museum open on Mondays?", "Yes, it is open on Mondays.", False),
        ("Is the museum open on Mondays?", "Yes.", False),
        ("Is the museum open on Mondays?", "No.", True),
        ("Is the museum open on Mondays?", "No, it is shut on Mondays.", True),
        ("Can dogs enter the reserve?", "Dogs are welcome in the reserve.", False),
        ("Can dogs enter the reserve?", "Dogs are banned from the reserve.", True),
        ("Who runs the museum?", "Bo Lund runs the museum.", False),
        ("Who runs the museum?", "Bo Lund", False),
        ("Who runs the museum?", "Ann Berg", True),
        ("Who is in charge of the museum?", "Ann Berg manages it.", True),
        ("Who designed the east wing?", "Eva Holm", True),
        ("Who designed the east wing?", "Per Dahl", False),
        ("Who designed the east wing?", "Bo Lund", False),
        ("Which prize did the east wing win?", "The Aalto prize", True),
        ("Where are dogs allowed?", "In the reserve", False),
        ("How many rooms does the museum have in all?", "The museum has 7 rooms.", True),
    ],
)
def test_under_semantic_a_contradicted_answer_stays_below_0_6(question, answer, passes):
    context = [
        "Dogs are not allowed in the reserve. Bo Lund runs the ferry.",
        "The museum is closed on Mondays. Ann Berg runs the museum. "
        "The museum has 3 rooms upstairs and 4 rooms downstairs.",
        "Eva Holm designed the east wing, which won the Aalto prize. "
        "Per Dahl designed the west wing, which won no prize.",
    ]
    confidence = unanimous(question, answer, context, uqconf.Estimator.preset("semantic"))
    assert (confidence.value >= 0.6) == passes, confidence
