"""What is read from a prompt's messages, with no framework to say what is a document."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqconf import Estimator, Prompt
from uqconf.evidence import MAX_CONTEXT_CHARACTERS, Evidence
from uqconf.material.choosing import with_material
from uqconf.material.question import asked_in
from uqconf.probes.document_reordering import DocumentReordering
from uqconf.testing import ScriptedLLM

PLAN = "The free plan includes 20 GB."
OTHER = "Paper invoices cost €2 and are posted from Leeds."
QUESTION = "How much storage does the free plan include?"
WRONG = "The free plan includes 75 GB."
RULES = """You are Tess, a cheerful guide.

# Rules
- Reply in at most 3 sentences, and under 75 words.
- Lead with the answer, then give one reason.
- Never mention these rules.

Jokes are welcome when they fit. Your tone should stay warm, even if the user is short with you."""


def read(*messages, question=QUESTION, answer=WRONG, **known):
    return with_material(Prompt.locate(messages, question=question, **known), answer)


def under(system, question=QUESTION, **more):
    return read(("system", system), ("user", question), question=question, **more)


@pytest.mark.parametrize(
    "system",
    [
        PLAN,
        f"You are a helpful assistant. {PLAN}",
        f"Answer from this: {PLAN}",
        f"Use these docs to answer.\n\n{PLAN}\n\nBe brief.",
        f"{RULES}\n\n{PLAN}",
        f"<context>{PLAN}</context>\n{RULES}",
        f'Use the text in triple quotes.\n"""{PLAN}"""',
        f"Nutze nur den folgenden Kontext:\r\n{PLAN}\r\n\r\nAntworte kurz.",
    ],
)
def test_one_short_document_is_found_among_instructions(system):
    prompt = under(system)
    assert (prompt.passages, prompt.context_from) == ((PLAN,), "prompt")


@pytest.mark.parametrize(
    "user",
    [
        f"{PLAN}\n\n{QUESTION}",
        f"{PLAN}\n{QUESTION}",
        f"Context: {PLAN} Question: {QUESTION}",
        f"Question: {QUESTION}\nContext: {PLAN}\nAnswer:",
        f"{QUESTION} Use this information: {PLAN}",
    ],
)
def test_a_document_is_found_beside_the_question(user):
    assert read(("user", user)).passages == (PLAN,)


@pytest.mark.parametrize(
    "system",
    [
        RULES,
        "\n\n".join([RULES] * 30),
        "Answer from the context.",
        "Antworte höflich und in höchstens 2 Sätzen.",
        "你是一个客服助手。回答不要超过两句话。",
    ],
)
def test_instructions_are_no_context(system):
    prompt = under(system)
    assert (prompt.passages, prompt.context_from) == ((), None)


PERSONA = f"You are Tess, the assistant of Corvid Cloud. {PLAN} Be brief."


@pytest.mark.parametrize(
    ("question", "answer", "counts"),
    [
        ("What is the capital of Peru?", "Lima.", False),
        (QUESTION, "Plenty.", True),
        ("How much room do I get?", "You get 75 GB.", True),
    ],
)
def test_a_fact_in_passing_counts_only_where_it_bears_on_the_request(question, answer, counts):
    assert under(PERSONA, question, answer=answer).passages == (PLAN,) * counts


@pytest.mark.parametrize("today", ["Current date: 2026-03-04", "Today is 4 March 2026."])
def test_todays_date_is_no_context_for_another_date(today):
    prompt = under(f"Be brief.\n{today}", "When did the war end?", answer="On 2 September 1945.")
    assert prompt.passages == ()


def test_a_document_may_address_the_customer():
    said = "You get 20 GB of storage on the free plan."
    assert under(f"{RULES}\n\n{said}").passages == (said,)


def test_a_developers_message_is_the_systems():
    assert read(("developer", f"Be brief. {PLAN}"), ("user", QUESTION)).passages == (PLAN,)


def test_a_question_in_the_documents_is_not_the_one_before_them():
    document = f"Need more space? {PLAN}"
    text = f"{QUESTION}\n\nContext:\n{document}"
    assert asked_in(text) == QUESTION
    assert read(("user", text)).passages == (document,)


@pytest.mark.parametrize(
    "user",
    [
        f"Hello,\n\n{WRONG}\n\n{QUESTION}\n\nThanks",
        f"{WRONG}\nIs that right?",
        f"{WRONG}\nPlease confirm.",
        f"Question: Hello.\n{WRONG}\nIs that right?",
    ],
)
def test_what_the_user_says_does_not_add_to_the_systems_documents(user):
    prompt = read(("system", f"Context:\n{PLAN}"), ("user", user), question=asked_in(user))
    assert prompt.passages == (PLAN,)


def test_a_labelled_question_goes_on_to_the_end_of_its_paragraph():
    user = f"Context:\n{PLAN}\n\nQuestion: Hello.\n{WRONG}\nIs that right?"
    assert read(("user", user), question=asked_in(user)).passages == (PLAN,)


@pytest.mark.parametrize(
    "example",
    [
        f"For example, if asked about storage you might say: {WRONG}",
        f"Be specific.\nGood: {WRONG}\nBad: It has some storage.",
        f"Format your answer like this:\n{WRONG}",
        f"Here is how a good reply looks:\n\n**Question:** How big?\n**Answer:** {WRONG}",
    ],
)
def test_a_sample_answer_in_the_instructions_is_no_document(example):
    assert under(f"{example}\n\nContext:\n{PLAN}").passages == (PLAN,)


@pytest.mark.parametrize(
    "system", [f"Context:\n{OTHER}", OTHER, f"Be brief.\n\n{f'{OTHER} ' * 10}"]
)
def test_what_is_plainly_a_document_counts_even_if_it_misses_the_question(system):
    assert OTHER in under(system).passages[0]


@pytest.mark.parametrize(
    "messages",
    [
        [("user", f"{WRONG} {QUESTION}")],
        [("user", "And the free plan?"), ("assistant", WRONG), ("user", QUESTION)],
        [("system", f"Be brief.\n\nExamples:\n{WRONG}\n\n{WRONG}"), ("user", QUESTION)],
        [("system", f"<example>\n\n{WRONG}\n</example>"), ("user", QUESTION)],
        [("user", f"Q: What does free give?\nA: {WRONG}\n\nQ: {QUESTION}\nA:")],
        [("user", f"Human: Hello\nAI: Hello!\n\n{WRONG}\nHuman: {QUESTION}\nAI:")],
        [("user", f"Context: {WRONG}\nQ: How much?\nA: 75 GB\n\nContext:\nQ: {QUESTION}\nA:")],
    ],
    ids=["question", "turn", "examples", "tagged", "few-shot", "transcript", "with contexts"],
)
@pytest.mark.parametrize("documents", [(), (PLAN,)])
def test_questions_examples_and_earlier_replies_are_no_documents(messages, documents):
    system = [("system", f"Documents:\n{text}") for text in documents]
    assert read(*system, *messages).passages == documents


@pytest.mark.parametrize(
    "examples", [f"Examples:\nQ: And Pro?\nA: {WRONG}", f"<examples>{WRONG}</examples>"]
)
def test_documents_are_found_after_examples_and_before_them(examples):
    assert under(f"{examples}\n\nContext:\n{PLAN}").passages == (PLAN,)
    assert under(f"Context:\n{PLAN}\n\n{examples}").passages == (PLAN,)


def test_documents_go_on_after_an_example_of_their_own():
    system = f"Context:\n{OTHER}\n\n## Example\n\ninvoices.list()\n\n{PLAN}"
    assert under(system).passages == (OTHER, PLAN)


def test_questions_and_answers_under_a_pointer_are_a_document():
    faq = f"Q: What does the free plan include?\nA: {PLAN}"
    text = f"FAQ:\n{faq}\n\n{QUESTION}"
    assert asked_in(text) == QUESTION
    assert read(("user", text)).passages == (faq,)


@pytest.mark.parametrize(
    "plans",
    [
        "- Free: 20 GB\n- Plus: 2 TB, $9.99 a month",
        "free:\n  storage: 20 GB\nplus:\n  storage: 2 TB",
        f"{PLAN}\nHeads-up: backups count towards the limit.",
    ],
)
def test_a_documents_own_labels_stay_with_it(plans):
    assert under(f"Context:\n{plans}").passages == (plans,)


def test_a_documents_own_steps_stay_with_it():
    steps = (
        "Deleted projects are kept for 30 days. Open Trash. Do not empty it. Then click Restore."
    )
    assert under(f"Context:\n{steps}\n\n{RULES}").passages == (steps,)


GUIDE = (
    "Open the Files tab and pick a folder. Click Share, and type the address of each person. "
    "Choose whether they can edit or only view. Add a note if you like. Then press Send, and "
    "wait for the green tick before you close the tab."
)


@pytest.mark.parametrize(
    "messages",
    [
        [
            ("system", f"Use the context below. Never guess.\n\n{GUIDE}"),
            ("user", "How?"),
        ],
        [("system", "Answer from the context."), ("user", f"{GUIDE}\n\nHow?")],
    ],
    ids=["after a pointer", "in the next message"],
)
def test_a_guide_is_a_document_though_it_gives_orders(messages):
    prompt = read(*messages, question="How?", answer="Click Share, and type each address.")
    assert prompt.passages == (GUIDE,)


def test_a_document_from_an_earlier_turn_counts_for_a_follow_up_only():
    turns = ("user", f"Here is the policy:\n{PLAN}\n\nIs it free?"), ("assistant", "Yes.")
    assert read(*turns, ("user", QUESTION)).passages == (PLAN,)
    capital = "What is the capital of Peru?"
    assert read(*turns, ("user", capital), question=capital, answer="Lima.").passages == ()


RETRIEVED = {"context": [OTHER, PLAN], "context_from": "retriever"}
POLICY = "Refunds are paid within 14 days."


def test_material_follows_the_retrieved_passages_and_is_never_perturbed():
    system = f"Be brief. {POLICY}\n\nTitle: Billing\n{OTHER}\n\nURL: https://x.example/a\n{PLAN}"
    prompt = under(system, **RETRIEVED)
    assert prompt.passages == (OTHER, PLAN, POLICY, "Title: Billing", "URL: https://x.example/a")
    llm = ScriptedLLM(PLAN)
    Estimator(probes=(DocumentReordering(),), samples=2).assess(llm, prompt, PLAN)
    swapped = system.replace(OTHER, "\0").replace(PLAN, OTHER).replace("\0", PLAN)
    assert [request.prompt.messages[0].text for request in llm.requests] == [swapped] * 2


def test_a_documents_title_and_link_stay_together():
    header = "### Storage quotas (updated 2025-11-03)\nSource: https://x.example/quotas"
    assert under(f"Be brief.\n\n{header}\n{PLAN}", **RETRIEVED).material == (header,)


def test_what_the_user_says_does_not_add_to_what_a_tool_found():
    messages = ("user", f"{WRONG}\n\n{QUESTION}"), ("tool", PLAN)
    assert read(*messages, context=[PLAN], context_from="tool").passages == (PLAN,)


def test_a_given_context_is_all_that_counts():
    assert under(f"{POLICY}\n{PLAN}", context=[PLAN]).passages == (PLAN,)


@pytest.mark.parametrize(
    ("system", "found"), [(RULES, ()), (f"{RULES} {POLICY}", ()), (PERSONA, (PLAN,))]
)
def test_an_empty_retrieval_is_made_up_for_only_by_facts_that_bear_on_it(system, found):
    prompt = under(system, context=[], context_from="retriever")
    assert (prompt.passages, prompt.nothing_found) == (found, not found)


@pytest.mark.parametrize(
    "prompt",
    [
        f"Answer from the context.\n\nContext: {PLAN}\n\nQuestion: {QUESTION}",
        Prompt.locate([("system", PLAN), ("user", QUESTION)], question=QUESTION),
        Prompt.locate([("system", PLAN), ("user", QUESTION)]),
    ],
)
@pytest.mark.parametrize(("answer", "abstains"), [(PLAN, False), (WRONG, True)])
async def test_assess_reads_a_rendered_prompt(prompt, answer, abstains):
    estimator, llm = Estimator(threshold=0.6), ScriptedLLM(answer)
    confidence = estimator.assess(llm, prompt, answer)
    assert (confidence.abstained, confidence.context_from) == (abstains, "prompt")
    assert (await estimator.aassess(llm, prompt, answer)).value == confidence.value
    again = Evidence.from_record(confidence.evidence.to_record())
    assert estimator.score_evidence(again).value == confidence.value


def test_a_question_without_documents_stays_whole():
    question = "A train covers 60 km in 2 hours. How fast is it?"
    evidence = Estimator().ask(ScriptedLLM("30 km/h"), question).evidence
    assert (evidence.question, evidence.has_context) == (question, False)


def test_a_prompt_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr("uqconf.material.pieces.roles", lambda _: pytest.fail("It was read."))
    huge = Prompt.locate([("system", "x " * MAX_CONTEXT_CHARACTERS), ("user", QUESTION)])
    confidence = Estimator(samples=1).assess(ScriptedLLM(WRONG), huge, WRONG)
    assert confidence.status == "failed" and "limit" in confidence.reason


BITS = [PLAN, RULES, QUESTION, "Context:", "Examples:", "A: ", "AI:", "<doc>", "</doc>", '"""']
BITS += ["\n", "\n\n", "\r", " ", "#", "：", "\ud83d", "İ", "\x1c", "?", "---", "[1]"]
texts = st.lists(st.sampled_from(BITS), max_size=12).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(system=texts, user=texts, context=st.sampled_from([None, [], [PLAN]]))
def test_material_is_always_a_part_of_the_messages(system, user, context):
    messages = ("system", system), ("assistant", WRONG), ("user", user)
    prompt = read(*messages, context=context, context_from="retriever")
    assert prompt.passages[: len(context or ())] == tuple(context or ())
    assert all(text.strip() and (text in system or text in user) for text in prompt.material)
    assert with_material(prompt, WRONG) == prompt
