"""`uqconf ask`."""

from __future__ import annotations

from typing import Annotated

import typer

from uqconf.adapters.policy import Policy
from uqconf.cli import judging, options, target
from uqconf.cli.terminal import say
from uqconf.confidence import Confidence
from uqconf.files import json_line
from uqconf.recording.answering import answerer
from uqconf.recording.inputs import described, found_in
from uqconf.records.reader import read_questions


def ask(
    question: Annotated[str, typer.Argument(help="The question.")],
    llm: target.Llm = None,
    chain: target.Chain = None,
    engine: target.Engine = None,
    input_key: target.InputKey = None,
    adapter_option: target.AdapterOption = None,
    context: Annotated[
        list[str] | None, typer.Option(help="A passage to answer from. Repeat it as needed.")
    ] = None,
    preset: options.Preset = None,
    profile: options.Profile = None,
    samples: options.Samples = None,
    threshold: options.Threshold = None,
    temperature: target.Temperature = None,
    timeout: target.Timeout = None,
    verify_with: judging.VerifyWith = None,
    show_samples: Annotated[
        bool, typer.Option("--show-samples", help="Also show the samples and a withheld answer.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    base_url: target.BaseUrl = None,
    extra_body: target.ExtraBody = None,
    max_tokens: target.MaxTokens = None,
    device: target.Device = None,
) -> None:
    """Answer one question, and say how far to trust the answer."""
    if not question.strip():
        raise ValueError("The question is empty.")
    if context and engine:
        raise ValueError("An engine retrieves its own context: leave out --context.")
    [asked] = read_questions([{"question": question, "context": context}])
    estimator = options.estimator(
        preset,
        profile,
        samples=samples,
        threshold=threshold,
        temperature=temperature,
        timeout=timeout,
        **judging.settings(verify_with, base_url),
    )
    if judging.is_served(verify_with) and not judging.is_served(llm):
        base_url = None
    model = {"base_url": base_url, "extra_body": extra_body, "max_tokens": max_tokens}
    extras = target.adapter_options(adapter_option)
    answers = target.load(llm, chain, engine, device=device, **model)
    with target.users_code():
        answer = answerer(estimator, input_key=input_key, adapter_options=extras, **answers)
    with target.users_code("The question was not answered"):
        confidence = answer(asked)
    served = Policy().serve(confidence.answer or "", confidence, question, str)
    withheld = served != confidence.answer and confidence.answer is not None
    if as_json:
        details = confidence.to_dict(samples=show_samples, answer=show_samples)
        found = confidence.evidence and found_in(confidence.evidence)
        say(json_line({"answer": served, "confidence": details, "found": found}).rstrip("\n"))
    else:
        say(served)
        say(f"\n{_summary(confidence)}")
        say(confidence.reason if withheld and not show_samples else confidence.explain())
        if show_samples:
            for sample in confidence.samples:
                shown = repr(sample.text) if sample.error is None else f"failed: {sample.error}"
                say(f"  {sample.probe}: {shown}")
            if withheld:
                say(f"  withheld: {confidence.answer!r}")
        if confidence.evidence is not None:
            say("\n".join(["", *described(confidence.evidence)]))
    if confidence.status == "failed":
        raise typer.Exit(1)


def _summary(confidence: Confidence) -> str:
    if confidence.value is None:
        return "Confidence: unknown"
    kind = "calibrated" if confidence.calibrated else "not calibrated"
    threshold = "" if confidence.threshold is None else f", threshold {confidence.threshold:.2f}"
    return f"Confidence: {confidence.value:.2f} ({kind}{threshold})"
