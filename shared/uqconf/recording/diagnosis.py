"""Test whether a model's samples really vary. If they do not, every answer looks certain."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from uqconf.adapters.policy import choose_estimator
from uqconf.estimator import Estimator
from uqconf.evidence import Evidence
from uqconf.llms.base import Model
from uqconf.recording.answering import answerer, cause
from uqconf.recording.inputs import described
from uqconf.records.reader import read_questions

__all__ = ["Diagnosis", "doctor"]

Verdict = Literal["ok", "identical", "cached", "inconclusive"]

# A model that samples almost never answers these twice in the same words.
_OPEN_QUESTIONS = (
    "Invent a name for a new planet, and describe it in one short sentence.",
    "Write five unrelated words, chosen at random.",
)
_SAMPLES = 4

_CURES = (
    "If the server ignores temperature, turn its sampling on. For `transformers serve`, send "
    """the extra body {"generation_config": "{\\"do_sample\\": true}"}; for a Transformers """
    "pipeline, set do_sample=True.",
    "Remove any fixed seed, top_k=1 or very low top_p from the model's settings.",
    "Turn off any response cache, in the framework or in a gateway.",
)
_OWN_QUESTIONS = "Try open questions about your own documents, with --question (questions=)."


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` found. As text, it is the report.

    Attributes:
        verdict: "ok"; "identical", if the samples do not vary; "cached", if they only vary the
            first time; or "inconclusive", if the model failed or declined to answer.
        findings: what was seen.
        advice: what to change.
        calls: the replies asked for.
        inputs: the question, the history and the context that were found in the first request.
    """

    verdict: Verdict
    findings: tuple[str, ...]
    advice: tuple[str, ...]
    calls: int
    inputs: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the verdict is "ok"."""
        return self.verdict == "ok"

    def __str__(self) -> str:
        headline = {
            "ok": "OK: the samples vary.",
            "identical": "PROBLEM: the samples do not vary, so wrong answers will look certain.",
            "cached": "PROBLEM: a repeated question gets its old samples, so it may look certain.",
            "inconclusive": "INCONCLUSIVE: there were too few real answers to tell.",
        }[self.verdict]
        lines = [headline, *(f"  {finding}" for finding in self.findings)]
        if self.inputs:
            lines += ["Found in the first request:", *(f"  {line}" for line in self.inputs)]
        if self.advice:
            lines += ["What to change:", *(f"  - {advice}" for advice in self.advice)]
        return "\n".join(lines)


def doctor(
    llm: Model | None = None,
    *,
    chain: Any = None,
    engine: Any = None,
    estimator: Estimator | None = None,
    questions: str | Iterable[str] | None = None,
    input_key: str | None = None,
    adapter_options: Mapping[str, Any] | None = None,
) -> Diagnosis:
    """Test whether a model's samples really vary. If they do not, every answer looks certain.

    Pass one of `llm`, `chain` and `engine`. It is asked two open questions, and one of them again,
    which takes 15 calls. Print the result to read it.

    Args:
        estimator: the one that you serve with. Its temperature is the one tested.
        questions: your own, for a chain that declines what its documents do not cover. They
            must be open, since a model that samples well still repeats a fact that it knows.
        input_key: as for `record`.
        adapter_options: as for `record`.
    """
    given = choose_estimator(estimator)
    # Samples are not drawn for a refusal, and here even the wording of one may show variety.
    tester = Estimator.preset(
        "lexical",
        samples=_SAMPLES,
        temperature=given.temperature,
        timeout=given.timeout,
        max_concurrency=given.max_concurrency,
        is_refusal=lambda _: False,
    )
    answer = answerer(tester, llm, chain, engine, input_key, adapter_options)
    own = [questions] if isinstance(questions, str) else list(questions or ())
    asked = list(read_questions(own or _OPEN_QUESTIONS))
    rounds: list[Evidence] = []
    findings, calls = [], 0
    for number, question in enumerate([*asked, asked[0]]):
        label = f"{question.text!r}{', again' if number == len(asked) else ''}"
        try:
            confidence = answer(question)
        except Exception as error:
            findings.append(f"{label}: the call failed. {cause(error)}")
            return Diagnosis("inconclusive", tuple(findings), ("Mend that first.",), calls + 1)
        calls += 1 + confidence.calls
        rounds.append(evidence := confidence.evidence or Evidence(""))
        texts = _texts(evidence)
        seen = f"{len(set(texts))} different among {len(texts)} samples"
        findings.append(f"{label}: {seen if confidence.status == 'scored' else confidence.reason}")
    samples = [sample for evidence in rounds for sample in evidence.samples]
    findings += sorted({f"Note: {s.note}." for s in samples if s.note})
    findings += sorted({f"A sample failed: {s.error}." for s in samples if s.error})
    verdict, advice = _judge(rounds, Estimator(is_refusal=given.is_refusal), bool(own))
    if verdict == "identical" and (given.temperature is None or given.temperature < 0.7):
        advice = (f"Raise the Estimator's temperature from {given.temperature} to 1.", *advice)
    inputs = described(rounds[0]) if rounds[0] != Evidence("") else ()
    return Diagnosis(verdict, tuple(findings), advice, calls, tuple(inputs))


def _texts(evidence: Evidence) -> list[str]:
    return [
        " ".join(sample.text.split()) + repr(sample.value)
        for sample in evidence.samples
        if sample.error is None and (sample.text.strip() or sample.value is not None)
    ]


def _judge(rounds: list[Evidence], reader: Estimator, own: bool) -> tuple[Verdict, tuple[str, ...]]:
    texts = list(map(_texts, rounds))
    if any(len(found) < _SAMPLES - 1 for found in texts):
        return "inconclusive", ("Mend the failed or empty replies, and run this again.",)
    *firsts, again = map(set, texts)
    # Two variants are what a server's rounding noise gives even at temperature 0.
    if max(map(len, [*firsts, again])) > 2:
        # Samples sent at once all miss a cache the first time, and all hit it the second.
        # A question of the user's own may just have few answers, so there only that counts.
        if len(firsts[0]) > 2 and again <= firsts[0] and (len(again) == 1 or not own):
            return "cached", (_CURES[2], _CURES[1])
        return "ok", ()
    if all(reader.score_evidence(evidence).status == "refusal" for evidence in rounds):
        return "inconclusive", (f"The model declined every question. {_OWN_QUESTIONS}",)
    easy = "If these questions have one short answer, try open ones." if own else _OWN_QUESTIONS
    return "identical", (*_CURES, easy)
