import pytest

from uqconf import Estimator

STEPS = "Ann has 3 bags of 4 apples and eats 2. "


def value(a, b):
    return Estimator.preset("final-answer").score(a, [b], question="What follows?").value


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (STEPS + "So 12 - 2 = 10.", "Twelve less two. The answer is ten."),
        (r"We get $\boxed{\frac{1}{2}}$.", "Half of them remain.\n#### 1/2"),
        ("A day passes.\nA: 05/01/2021", "Yesterday was April 30, so today is May 1, 2021."),
        ("Whales nurse their young. Answer: (B) mammals", "Not fish. The correct option is B."),
        ("Yes. Ice is less dense than water.", "It floats, as its density is low. **Answer:** yes"),
        (STEPS + "Therefore she has 10. Let me know if you need more!", "Final answer: 10"),
    ],
)
def test_the_same_conclusion_agrees_whatever_the_reasoning(a, b):
    assert value(a, b) >= 0.8


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (STEPS + "So 12 - 2 = 10.", STEPS + "So 12 - 2 = 9."),
        (STEPS + "The answer is (A).", STEPS + "The answer is (C)."),
        (STEPS + "The answer is yes.", STEPS + "The answer is no."),
        (STEPS + "A: 05/01/2021", STEPS + "A: 01/05/2021"),
        ("The answer is 12. No, wait. The answer is 10.", "The answer is 12."),
    ],
)
def test_another_conclusion_disagrees_despite_the_same_reasoning(a, b):
    assert value(a, b) <= 0.1
