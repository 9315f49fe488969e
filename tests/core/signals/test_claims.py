import json
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import uqconf
from support.markdown import documents
from uqconf import Confidence, Estimator, Evidence
from uqconf.adapters.policy import Policy
from uqconf.scoring.combiner import Mean
from uqconf.signals import Agreement
from uqconf.testing import ScriptedLLM

QUESTION = "How do I hire a kayak?"
CONTEXT = [
    "Lockers. A locker costs 2 euros a day. Towels are not provided.",
    "Kayak hire. Book a kayak at the boathouse or at https://lake.example/kayaks. A single kayak "
    "costs 14 euros an hour and a double costs 22 euros. Bookings can be cancelled up to 48 hours "
    "ahead. Life jackets are included. Children under 12 cannot paddle alone.",
]
RIGHT = """\
Great question! Hiring one is easy.

1. Book at the **boathouse**, or online at https://lake.example/kayaks.
2. Pay **14 euros an hour** for a single kayak.
3. If plans change, cancel up to **48 hours** ahead.

Life jackets come with it. Let me know if you need anything else!"""
SAMPLES = [
    "You can book at the boathouse. A single kayak is 14 euros an hour, life jacket included.",
    "Sure! Head to https://lake.example/kayaks.\n\n- Single: €14 an hour\n- Double: €22\n\n"
    "You may cancel up to 48 hours before.",
    "Kayaks are booked at the boathouse, and you can cancel until 48 hours ahead. Enjoy the lake!",
]
PRESETS = ["default", pytest.param("semantic", marks=pytest.mark.model)]


def score(answer, samples=(), estimator=uqconf, **more):
    return estimator.score(answer, samples, **{"question": QUESTION, "context": CONTEXT, **more})


def weakest(confidence):
    part = min(confidence.parts, key=lambda part: part.value)
    return confidence.answer[part.start : part.end], part


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("samples", [[], SAMPLES])
def test_a_right_chatty_answer_is_served(preset, samples):
    found = score(RIGHT, samples, Estimator.preset(preset, threshold=0.6))
    assert not found.abstained
    assert {part.reason for part in found.parts} == {"supported"}
    assert "Great question" not in "".join(RIGHT[p.start : p.end] for p in found.parts)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("48 hours", "72 hours"), ("48 hours", "48 days"), ("/kayaks", "/hire"), ("14", "17")],
)
def test_one_wrong_detail_is_withheld_and_pointed_at(preset, repeated, right, wrong):
    samples = [sample.replace(right, wrong) for sample in SAMPLES] if repeated else SAMPLES
    found = score(RIGHT.replace(right, wrong), samples, Estimator.preset(preset, threshold=0.6))
    text, part = weakest(found)
    assert found.abstained
    assert wrong in text
    assert (part.reason, part.passage) == ("contradicted", 1)
    assert found.explain().startswith(f'Weakest claim: "{text}"')
    assert wrong not in found.reason


@pytest.mark.parametrize("preset", PRESETS)
def test_an_invention_is_not_in_the_context(preset):
    added = "Members of the Heron Club also get a free guided sunset tour with a picnic."
    text, part = weakest(score(f"{RIGHT} {added}", [], Estimator.preset(preset)))
    assert (text, part.reason) == (added, "not in the context")


@pytest.mark.parametrize("context", [None, CONTEXT])
def test_a_claim_that_the_samples_dispute_is_unstable(context):
    samples = [
        f"You can cancel up to {hours} hours ahead. Book at the boathouse." for hours in "246"
    ]
    answer = "Book at the boathouse. You can cancel up to 48 hours ahead."
    text, part = weakest(score(answer, samples, context=context))
    assert ("48 hours" in text, part.reason) == (True, "unstable across samples")


def test_a_detail_that_a_sample_omits_counts_far_less_than_one_that_it_gives_otherwise():
    answer = "Book at the boathouse. You can cancel up to 48 hours ahead."
    silent, other = (
        score(answer, [answer, answer, sample, sample], context=None).value
        for sample in ("Book at the boathouse.", answer.replace("48", "24"))
    )
    assert other < 0.6 < silent


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("question", "answer", "served"),
    [
        ("Who runs the lake?", "Ragnar", False),
        ("Is there a sauna?", "Yes, there is a sauna.", False),
        ("Is the manager Ida Voss?", "Yes, the manager is Ida Voss.", False),
        ("Can I cancel 12 hours ahead?", "Bookings can be cancelled up to 12 hours ahead.", False),
        ("Is a locker, which costs 9 euros, safe?", "A locker costs 9 euros a day.", False),
        ("Are towels provided?", "Towels are provided.", False),
        ("Are towels provided?", "No, towels are not provided.", True),
        ("When can I cancel?", "Up to two days ahead.", True),
        ("What does a single kayak cost for 3 hours?", "A single kayak costs 42 euros.", True),
    ],
)
def test_a_short_answer_that_every_sample_repeats_still_needs_its_context(
    preset, question, answer, served
):
    found = score(answer, [answer] * 5, Estimator.preset(preset), question=question)
    assert (found.value >= 0.6) == served, found


@pytest.mark.model
@pytest.mark.parametrize(
    ("answer", "served"),
    [
        ("You'll have to bring a towel of your own.", True),
        ("A ten-year-old may take a kayak out unaccompanied.", False),
        ("Life jackets cost extra.", False),
        ("A locker costs 2K euros a day.", False),
    ],
)
def test_semantic_reads_meaning(answer, served):
    assert (score(answer, [], Estimator.preset("semantic"), question="").value >= 0.6) == served


@pytest.mark.model
def test_semantic_takes_a_multilingual_model():
    model = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
    estimator = Estimator.preset("semantic", nli_model=model)
    right, wrong = (
        estimator.score(
            f"Das Museum hat montags {word}.", context="Montags ist das Museum zu."
        ).value
        for word in ("geschlossen", "geöffnet")
    )
    assert wrong < 0.6 < right


def test_code_is_checked_for_its_flags_and_not_as_prose():
    context = "Run `sync push --dry-run` to preview an upload."
    right, wrong = (
        uqconf.score(f"```bash\nsync push {flag}\n```", context=context)
        for flag in ("--dry-run", "--preview-only")
    )
    assert wrong.value < 0.6 < right.value


@pytest.mark.parametrize(
    ("answer", "served"),
    [
        ("Order KL-204 weighs 3 kg and is insured.", True),
        ("Order KL-204 weighs 8 kg.", False),
        ("Order KL-240 weighs 3 kg.", False),
    ],
)
def test_a_tool_result_is_read_as_paths_and_values(answer, served):
    order = {"order_id": "KL-204", "parcel": {"weight_kg": 3, "insured": True, "carrier": None}}
    assert (uqconf.score(answer, context=json.dumps(order)).value >= 0.6) == served


def test_null_is_not_false_and_not_true():
    stated, null = (
        uqconf.score("The cafe has no terrace.", context=json.dumps({"cafe": {"terrace": v}})).value
        for v in (False, None)
    )
    assert null < stated


def test_a_structured_answer_is_checked_against_the_context_too():
    answer = json.dumps({"answer": "A locker costs 9 euros a day.", "topic": "lockers"})
    found = score(answer, [answer] * 3)
    assert (found.signals["agreement"], [p.name for p in found.parts]) == (1, ["answer", "topic"])
    assert found.value < 0.6


def test_no_samples_means_no_extra_call():
    llm = ScriptedLLM(RIGHT)
    found = Estimator(samples=0, threshold=0.6, early_stop=True).ask(llm, QUESTION, context=CONTEXT)
    assert (len(llm.requests), found.calls, found.abstained) == (1, 0, False)
    assert (found.signals["agreement"], found.reason) == (None, "Scored by the context alone.")


def test_with_neither_samples_nor_context_scoring_fails_and_says_why():
    found = Estimator(samples=0, threshold=0.6).ask(ScriptedLLM(RIGHT), QUESTION)
    assert (found.status, found.value, found.abstained) == ("failed", None, True)
    assert found.reason == "There are no samples and no context."


@pytest.mark.parametrize("answer", [RIGHT, "Yes.", "At the boathouse."])
def test_an_empty_retrieval_supports_nothing_and_an_unknown_context_is_not_checked(answer):
    unknown, empty = (score(answer, [answer] * 5, context=context) for context in (None, []))
    assert (unknown.value > 0.6, unknown.signals["support"]) == (True, None)
    assert empty.value < 0.2
    assert {part.reason for part in empty.parts} == {"not in the context"}
    assert Evidence.from_record(empty.evidence.to_record()) == empty.evidence


@pytest.mark.parametrize(
    ("history", "served"),
    [
        (["My booking is number BK-7731.", "Thanks."], True),
        ([{"role": "user", "content": "My booking is number BK-7731."}], True),
        ([("user", "Hello."), ("assistant", "Your booking is number BK-7731.")], False),
        (["My booking is number BK-7731, can you check it?"], True),
        (["Is my booking number BK-7731?"], False),
        (["Hello.", "Your booking is number BK-7731."], False),
        (["Assistant: Your booking is number BK-7731."], False),
        (None, False),
    ],
)
def test_what_the_user_said_supports_a_claim_and_what_the_assistant_said_does_not(history, served):
    found = score("Your booking is number BK-7731.", history=history, question="Which is mine?")
    assert (found.value >= 0.6) == served
    assert Evidence.from_record(found.evidence.to_record()).history == found.evidence.history


def test_history_explains_a_follow_up():
    context = ["A locker is rented by the day.", "A canoe is rented by the day."]
    history = [("user", "Tell me about the canoe."), ("assistant", "Gladly.")]
    found = score("By the day.", context=context, question="How is it rented?", history=history)
    assert found.parts[0].passage == 1


@pytest.mark.parametrize("preset", PRESETS)
def test_drop_below_serves_the_rest_as_a_valid_list(preset):
    answer = RIGHT.replace("14 euros", "17 euros")
    found = score(answer, SAMPLES, Estimator.preset(preset, drop_below=0.5))
    served = Policy().serve(answer, found, QUESTION, str)
    assert served == answer.replace(answer.splitlines()[3] + "\n3.", "2.")


@pytest.mark.parametrize(
    "answer",
    [
        "A single kayak costs:\n- 95 euros an hour",
        json.dumps({"answer": "Book at the boathouse. A single kayak costs 95 euros an hour."}),
    ],
)
def test_drop_below_abstains_if_it_cannot_leave_a_claim(answer):
    assert score(answer, [], Estimator(drop_below=0.6)).abstained


@pytest.mark.parametrize(
    "passage",
    ["See https://www.<your-site>.com/book", '{"note": "Book now \\ud83d"}', "|a|\n|-|\n| |"],
)
def test_an_odd_passage_is_read_like_any_other(passage):
    assert score("Life jackets are included.", context=[*CONTEXT, passage]).value > 0.6


def test_a_figure_is_checked_however_many_come_before_it():
    listed = ", ".join(map(str, range(100, 160)))
    right, wrong = (
        uqconf.score(f"The gates are {listed} and {last}.", context=f"The gates are {listed}, 7.")
        for last in (7, 9999)
    )
    assert wrong.value < right.value - 0.05


def test_one_bad_claim_is_not_hidden_by_many_sound_ones():
    sound = "\n".join(["- Life jackets are included."] * 200)
    assert score(sound).value > 0.6
    assert score(f"{sound}\n- A single kayak costs 17 euros an hour.").value < 0.6


def test_early_stopping_settles_a_clear_answer_in_a_few_calls():
    estimator = Estimator(samples=10, threshold=0.6, early_stop=True)
    wrong = RIGHT.replace("48 hours", "72 hours")
    found = [
        estimator.ask(ScriptedLLM(a, [RIGHT]), QUESTION, context=CONTEXT) for a in (RIGHT, wrong)
    ]
    assert [(one.calls <= 3, one.abstained) for one in found] == [(True, False), (True, True)]


@pytest.mark.slow
@pytest.mark.parametrize(("samples", "early_stop"), [(0, False), (3, False), (3, True)])
def test_a_fit_is_certified_saved_and_served(tmp_path, samples, early_stop):
    rng, rows = random.Random(0), [{"answer": "Hello! How can I help?", "correct": False}]
    for hours in range(30, 270):
        correct = rng.random() < 0.8
        answer = (
            f"Book at the boathouse. You can cancel up to {hours + 7 * (not correct)} hours ahead."
        )
        context = f"Book at the boathouse. Bookings can be cancelled up to {hours} hours ahead."
        rows.append({"answer": answer, "context": [context], "correct": correct})
    rows = [{**row, "samples": [row["answer"]] * samples} for row in rows]
    uqconf.fit(rows, max_error=0.1, early_stop=early_stop).save(tmp_path / "profile.json")
    fitted = Estimator.load(tmp_path / "profile.json")
    assert fitted.samples == samples
    assert "1 replies that assert nothing were left out." in fitted.calibration.notes
    found = list(uqconf.score_records(rows[1:40], fitted))
    assert all(c.calibrated and c.abstained != record.correct for record, c in found)


@pytest.mark.filterwarnings("ignore:The fit is no better")
def test_a_profile_fitted_with_samples_is_not_calibrated_without_them():
    rows = [
        {"answer": "Rollo", "samples": ["Rollo" if n % 3 else "Odo"] * 2, "correct": bool(n % 3)}
        for n in range(60)
    ]
    fitted = uqconf.fit(rows)
    with pytest.warns(uqconf.UqconfWarning, match="fitted with 2 samples, not 0"):
        assert not fitted.score("Rollo", context="Rollo led them.").calibrated


def test_programs_that_choose_their_own_signals_or_combiner_work_as_before():
    samples = ["Rollo", "Rollo", "Rollo", "Odo"]
    assert Estimator().replace(signals=[Agreement()]).score("Rollo", samples).value == 0.75
    assert Estimator(combiner=Mean({"agreement": 2})).score("Rollo", samples).value == 0.75


@given(documents | st.text(max_size=80), st.lists(documents, max_size=2), documents | st.none())
def test_any_text_gets_a_sound_confidence(answer, samples, context):
    found = uqconf.score(answer, samples, question=QUESTION, context=context)
    assert Confidence.from_dict(json.loads(json.dumps(found.to_dict()))) == found
    assert pickle.loads(pickle.dumps(found)) == found
    assert found == uqconf.score(answer, samples[::-1], question=QUESTION, context=context)
    if found.status == "scored" and found.parts[0].start is not None:
        assert all(answer[part.start : part.end].strip() for part in found.parts)
        assert found.value <= min(part.value for part in found.parts)


def test_a_lone_claim_is_quoted_once_in_the_explanation():
    right, wrong = "A ticket costs 12 euros.", "A ticket costs 95 euros."
    said = Estimator().score(wrong, [right] * 2, context=right).explain()
    assert said.count(wrong) == 1
    assert said.endswith(f'Against it, the model also said "{right}" (2 times).')
