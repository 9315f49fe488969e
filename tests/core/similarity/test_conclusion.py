import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf import Estimator
from uqconf.similarity import Conclusion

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


QUESTION = "Ann buys 3 bags of 4 apples and eats 2. How many apples are left?"

OPENS_THE_WORKING = [
    "Answer: Ann buys 3 * 4 = 12 apples.\nShe eats 2, so 12 - 2 = 10 are left.",
    "Answer: Ann buys 3 bags. They hold 12 apples. She has 10 left.",
    "Answer: 3 bags of 4 apples make 12 apples. After eating 2, she has 10.",
    "Answer: She buys 12 apples.\nSince she eats 2, she has 10 left.",
    "Answer: Yes, we can work it out. She buys 12, so 10 are left.",
    "Answer: She buys 3*4 = <<3*4=12>>12.\nShe has 12-2 = <<12-2=10>>10 left so far.",
    "Answer: 4 apples each\n3 * 4 = 12\n12 - 2 = 10",
    "Answer: Ann has 10 apples left.\n12 - 2 = 10, where 12 is what she bought.",
    "Answer: 3 x 4 = 12\n12 - 2 = 10",
    "Answer:\nLet's think step by step.\nThere are 12 apples at first.\nThere are 10 left.",
    "**Answer:**\n\n1. Multiply: 3 × 4 = 12\n2. Subtract: 12 − 2 = **10**",
    "Answer: 1. Find the total, 12. 2. Take away two, which gives 12 - 2 = 10.",
    "## Answer\n\n#### Apples bought\n3 * 4 = 12\n\n#### Apples left\n12 - 2 = 10\n\n---",
    "Answer:\n**Total apples**\n\\[\n3 \\times 4 = 12\n\\]\nThen\n\\[\n12 - 2 = 10\n\\]",
    "A: She starts with twelve apples. She eats two. So she has ten.",
    f"Q: {QUESTION}\nA: She has 12 apples. So 10 remain.",
    "Sure! Here is my answer: first we find the total, 12. Then 12 - 2 = 10. I hope this helps!",
    "Solution: The bags hold 12 apples.\nThat leaves 10 apples.",
    "Result: Start from 3 * 4 = 12. Take 2 away: 12 - 2 = 10.",
    "The answer is found by multiplying first. 3 * 4 = 12. Then 12 - 2 = 10.",
    "Answer: She has 3 * 4 = 12. Then 12 - 2 = 10.\nCheck: 10 + 2 = 12.",
    "Answer: 3 * 4 = 12.\nCheck: 12 / 4 = 3.\nNext, 12 - 2 = 10.",
    "Answer: She buys 12 apples. She keeps 10 apples. Enjoy your maths!",
    "Answer:\nExplanation: 3 bags hold 12 apples. Therefore 10 are left.",
    "Respuesta: Ana compra 3 x 4 = 12 manzanas.\nLe quedan 12 - 2 = 10.",
    "Solución: Primero hay 12 manzanas. Por lo tanto, quedan 10.",
    "Réponse : Anne achète 12 pommes. Il en reste donc 10.",
    "Antwort: Anna kauft 12 Äpfel. Also bleiben 10.",
    "Lösung:\nZuerst 3 * 4 = 12.\nDann 12 - 2 = 10.\nProbe: 10 + 2 = 12.",
    "Resposta: Ana compra 12 maçãs. Portanto, sobram 10.",
    "答案：安买了3×4=12个苹果。吃了2个，所以12-2=10。",
    "解：首先有12个苹果。所以还剩10个。",
    "答え：まず3×4=12個です。次に12-2=10。",
]
GOES_ON_FROM_A_RESULT = [
    "Step 1: multiply 3 by 4. Result: 12\nStep 2: take away 2, leaving 10.",
    "Multiply 3 by 4. The result is 12. Subtracting 2 gives 12 - 2 = 10.",
    "Step 1: 3 * 4\nResult: 12\nStep 2: 12 - 2\nResult: 10",
    "Answer:\n- 3 * 4, result: 12\n- 12 - 2, result: 10\nThe 2 eaten apples are gone.",
    "3 * 4 ergibt das Ergebnis: 12. Dann 12 - 2 = 10.",
    "Result: 12 apples\nThen she eats 2 and has 10.",
]
STATES_THE_RESULT = [
    "Answer: 10\nShe buys 3 * 4 = 12 and eats 2.",
    "Answer: 10. Check: 10 + 2 = 12.",
    "Answer: 10\n10 + 2 = 12, and 12 / 4 = 3.",
    "Answer:\n10\n\nShe bought 12, so she ate 2.",
    "**Answer:** 10 apples\n\n1. She eats 2.\n2. She had 3 * 4 = 12.",
    "Answer: x = 10\nSubstituting, 10 + 2 = 12.",
    "Answer: 10 apples\n10 + 2 = 12",
    "Answer: Ann has 10 apples left. She had bought 3 * 4 = 12.",
    "Answer: ten. She had 12.",
    "Answer: 10, because she ate 2 of the 12.",
    "Answer: 10 (12 bought, 2 eaten)\nThe bags hold 3 * 4 = 12.",
    "Answer: Ann has 10 apples left.\nExplanation: she ate 2, and 3 * 4 = 12.",
    "Answer: Ann has 10 apples left. She bought 3 bags of 4 and ate 2.",
    "Answer: 12 - 2 = 10.\nTo verify, add 2 back: 10 + 2 = 12.",
    "Answer: 10\nCheck: add the 2 back. Result: 12",
    "Answer: 10\nLet's check: if the answer is 10, then she had 10 + 2 = 12.",
    "The answer is 10. Adding 2 gives 12, so the answer is correct.",
    "3 * 4 = 12.\nAnswer: Ann has 10 apples left.\nSo she has lost 2 of her 12.",
    "Result: 10\nShe ate 2 of 3 * 4 = 12.",
    "Solution: 10 apples. She began with 12.",
    "Answer: She has 12 at first.\nThen she eats 2.\n#### 10",
    "## Final Answer\n10\n\nShe had 12.",
    "Respuesta: 10\nComprobación: 10 + 2 = 12.",
    "Réponse : 10 pommes. Elle en avait 3 x 4 = 12.",
    "答案：10个。因为3×4=12，吃了2个。",
    "答え：10個。検算：10+2=12。",
]


@pytest.mark.parametrize("reply", OPENS_THE_WORKING + GOES_ON_FROM_A_RESULT + STATES_THE_RESULT)
def test_the_result_is_found_wherever_the_labels_stand(reply):
    assert Conclusion().compare(reply, "10", QUESTION) >= 0.75
    assert Conclusion().compare(reply, "12", QUESTION) <= 0.1


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ("Answer: Whales breathe air. They nurse their young. So they are mammals.", "mammals"),
        ("Answer: Paris. The government sits there, so it is the capital.", "Paris"),
        ("Answer: The capital is Paris. It has been since 987.", "Paris"),
        ("Answer: (B) mammals\nFish have gills, so the worst option is C.", "B"),
        ("Answer: No. 3 * 4 = 12, so there are enough.", "no"),
        ("Answer: 1. She had 3 and ate 2.", "1"),
        ("Answer: May 1, 2021\nSo yesterday was April 30, 2021.", "05/01/2021"),
        ("Answer: $1,250.50\nThe deposit was 2 * 100 = 200.", "1250.5"),
        (r"Answer: $\frac{3}{4}$" + "\nThere are 2 + 2 = 4 parts.", "3/4"),
        ("Answer: Yesterday was April 30, 2021. Today is May 1, 2021.", "05/01/2021"),
    ],
)
def test_a_result_of_any_kind_is_told_from_the_working(reply, result):
    assert Conclusion().compare(reply, result) >= 0.75


LABELS = ["Answer:", "A:", "**Answer:**", "Solution:", "Result:", "Antwort:", "Réponse :", "答案："]
FORMS = [
    "{a} + {b} = {c}.",
    "Tom earns ${b} more, so he has ${a} + ${b} = ${c}.",
    "Adding {b} to {a} gives a total, and that total is {c}.",
    "Next he finds {b} coins. Now there are {c} coins.",
    "Add {b}, result: {c}.",
]


@given(
    label=st.sampled_from(LABELS),
    gap=st.sampled_from([" ", "\n", "\n\n"]),
    join=st.sampled_from([" ", "\n", "\n- "]),
    start=st.integers(3, 500),
    steps=st.lists(st.tuples(st.sampled_from(FORMS), st.integers(3, 99)), min_size=1, max_size=5),
)
def test_a_label_gives_the_same_result_before_the_working_as_before_the_value(
    label, gap, join, start, steps
):
    question = f"Tom has {start}, and gains {[gain for _, gain in steps]}. How much has he now?"
    total, lines = start, [f"Tom starts with {start} coins."]
    for form, gain in steps:
        lines.append(form.format(a=total, b=gain, c=total + gain))
        total += gain
    working, check = join.join(lines), f"Check: {total} - {total - start} = {start}."
    for reply in (working, f"{total}\n{check}", f"{total}\nExplanation: {lines[0]}"):
        assert Conclusion().compare(label + gap + reply, str(total), question) >= 0.75
        assert Conclusion().compare(label + gap + reply, str(start), question) <= 0.1


PIECES = st.sampled_from([*LABELS, *STATES_THE_RESULT, "\n", "####", "1.", "2.", "Check:", "="])
TEXTS = st.lists(st.one_of(PIECES, st.text(max_size=10)), max_size=5).map(" ".join)


@given(TEXTS, TEXTS)
def test_any_two_texts_compare_alike_both_ways(a, b):
    assert 0 <= Conclusion().compare(a, b) <= 1
    assert Conclusion().compare(a, b) == pytest.approx(Conclusion().compare(b, a))


def test_a_profile_keeps_the_version_that_it_was_saved_with(tmp_path):
    path, reply = tmp_path / "profile.json", OPENS_THE_WORKING[0]
    Estimator.preset("final-answer").save(path)
    assert Estimator.load(path).score(reply, ["10"]).signals["agreement"] >= 0.75

    profile = json.loads(path.read_text())
    profile["estimator"]["signals"][0]["parameters"]["similarity"]["version"] = 1
    path.write_text(json.dumps(profile))
    Estimator.load(path).save(path)
    assert json.loads(path.read_text()) == profile
    assert Estimator.load(path).score(reply, ["10"]).signals["agreement"] == 0
