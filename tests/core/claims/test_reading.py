import pytest

import uqconf
from uqconf import Estimator
from uqconf.testing import ScriptedLLM

CONTEXT = ["Refunds take 5 working days. Write to help@shop.example for anything else."]


def scored(answer, question="What about my order?", **more):
    return Estimator(threshold=0.6).score(answer, question=question, context=CONTEXT, **more)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("hi", "Hello! How can I help you today?"),
        ("thanks!", "You're very welcome! 😊 Let me know if anything else comes up."),
        ("How much is it?", "Happy to help! Do you mean the **Basic** or the **Plus** plan?"),
        ("Can you check my order?", "Of course! Could you send me the order number?"),
        ("danke", "Gern geschehen! Einen schönen Tag noch."),
    ],
)
def test_a_reply_that_asserts_nothing_is_served_with_value_1(question, answer):
    found = scored(answer, question)
    assert (found.status, found.value, found.abstained) == ("no-claim", 1, False)


def test_a_reply_that_asserts_nothing_costs_no_call():
    llm = ScriptedLLM("Hello! How can I help you today?")
    assert (Estimator().ask(llm, "hi").status, len(llm.requests)) == ("no-claim", 1)


@pytest.mark.parametrize(
    "answer",
    [
        "I'm sorry, the documents don't cover that; try support.",
        "I couldn't find anything on gift cards. You could write to help@shop.example. Sorry!",
        "Unknown.",
        "Mi dispiace, i documenti non contengono questa informazione.",
        "Helaas kan ik dat niet in de documenten vinden.",
        "К сожалению, в документах нет такой информации.",
        "Üzgünüm, belgelerde bununla ilgili bir bilgi yok.",
        "죄송하지만 문서에서 해당 정보를 찾을 수 없습니다.",
        "عذرًا، لا تحتوي المستندات على هذه المعلومات.",
        "क्षमा करें, दस्तावेज़ों में यह जानकारी नहीं है।",
    ],
)
def test_a_refusal_is_seen_however_chatty_and_in_many_languages(answer):
    found = scored(answer)
    assert (found.status, found.value, found.abstained) == ("refusal", 0, True)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Is there a cap?", "There is no data cap on this plan."),
        ("Is it covered?", "Unfortunately, the warranty doesn't cover water damage."),
        ("hi", "Hello! Delivery is free this week. How can I help?"),
        ("thanks", "You're welcome, and your refund has already been sent!"),
        ("thanks", "Any time! Just call us on 555 0199 if you need more help."),
        ("hi", "Did you know that refunds take 90 days?"),
        ("Do you ship abroad?", "I couldn't find that. Please write to abroad@shop.example."),
        ("Is delivery free?", "Of course! Anything else?"),
        ("Do you allow dogs?", "Absolutely! Have a great trip!"),
        ("Can I bring my dog?", "Sure, no problem at all, go right ahead!"),
        ("Can I bring my dog?", "👍"),
        ("Give me my booking reference", "Reference: BK-9999"),
        ("Please cancel it", "Done! I have refunded you."),
        ("How do you say thanks in Russian?", "Спасибо"),
        ("Name the first track of the album", "Welcome to the Jungle"),
        ("이 다리는 누가 만들었나요?", "박지호가 만들었습니다."),
        ("Which song opens the album?", "Thank You"),
        ("Which sitcom was it?", "I Love Lucy"),
        ("Who sings it?", 'Aria Venn sings "I Can\'t Help You".'),
        ("Wo liegt die Stadt?", "Die Stadt liegt im Norden zwischen zwei großen Seen."),
    ],
)
def test_a_reply_with_a_fact_in_it_is_scored(question, answer):
    assert scored(answer, question).status == "scored"


def test_a_partial_answer_is_scored_on_its_claims():
    answer = "Refunds take 5 working days. I couldn't find anything about exchanges. Anything else?"
    found = scored(answer)
    assert [answer[p.start : p.end] for p in found.parts] == ["Refunds take 5 working days."]
    assert not found.abstained


@pytest.mark.parametrize(
    ("answer", "checked"),
    [
        ("## Dogs are welcome\n\n- Refunds take 5 days.", "Dogs are welcome"),
        ("Returns are free on Sundays:\n- Refunds take 5 days.", "Returns are free"),
        ("Refunds take 5 days. I don't know more. Contact Bo Lund in Zurich.", "Bo Lund"),
        ("Refunds take 5 days.\n\nReference: BK-9999", "BK-9999"),
    ],
)
def test_a_fact_is_checked_wherever_it_stands(answer, checked):
    assert any(checked in answer[part.start : part.end] for part in scored(answer).parts)


def test_a_title_and_a_list_of_sources_are_no_claims():
    answer = "## Refund Times\n\nRefunds take 5 working days.\n\nSources: Returns Handbook"
    assert [answer[p.start : p.end] for p in scored(answer).parts] == [answer.splitlines()[2]]


def test_a_yes_is_one_claim_with_the_sentence_that_explains_it():
    answer = "Yes! Refunds take 5 working days."
    assert [answer[p.start : p.end] for p in scored(answer).parts] == [answer]


def test_the_users_own_test_for_refusals_replaces_the_built_in_one():
    estimator = Estimator(is_refusal=lambda text: text == "Pass.")
    assert estimator.score("Pass.", context=CONTEXT).status == "refusal"
    assert estimator.score("I don't know.", context=CONTEXT).status == "scored"


def test_a_sample_that_declines_counts_against_the_answer():
    answer = "Refunds take 5 working days. Write to help@shop.example for anything else."
    found = uqconf.score(answer, ["I'm sorry, I couldn't find that."] * 5, context=CONTEXT)
    assert found.value < 0.6
    assert found.signals["agreement"] == 0
