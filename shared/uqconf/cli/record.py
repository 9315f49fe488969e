"""`uqconf record`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqconf import recording
from uqconf.cli import judging, options, target
from uqconf.cli.terminal import note

if TYPE_CHECKING:
    from rich.progress import Progress


def record(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON Lines file to fill.")],
    llm: target.Llm = None,
    chain: target.Chain = None,
    engine: target.Engine = None,
    input_key: target.InputKey = None,
    adapter_option: target.AdapterOption = None,
    preset: options.Preset = None,
    profile: options.Profile = None,
    samples: options.Samples = None,
    verify_with: judging.VerifyWith = None,
    temperature: target.Temperature = None,
    timeout: target.Timeout = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Questions to work on at once.")] = 4,
    base_url: target.BaseUrl = None,
    extra_body: target.ExtraBody = None,
    max_tokens: target.MaxTokens = None,
    device: target.Device = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Answer a file of questions, and keep each answer with its samples.

    Run it again to go on where it stopped.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    questions = list(options.questions(file, column, encoding, sheet))
    given = {"samples": samples, "temperature": temperature, "timeout": timeout}
    estimator = options.estimator(
        preset, profile, **given, **judging.settings(verify_with, base_url)
    )
    if judging.is_served(verify_with) and not judging.is_served(llm):
        base_url = None
    model = {"base_url": base_url, "extra_body": extra_body, "max_tokens": max_tokens}
    answers = target.load(llm, chain, engine, device=device, **model)
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, disable=not console.is_terminal)
    with target.users_code(), bar:
        done = recording.record(
            questions,
            output,
            estimator=estimator,
            input_key=input_key,
            adapter_options=target.adapter_options(adapter_option),
            concurrency=concurrency,
            on_progress=_Display(bar).show,
            **answers,
        )
    note(f"{output} holds {done.skipped + done.recorded:,} of {done.questions:,} questions.")
    if done.failed:
        note(f"{len(done.failed):,} failed. Run the same command to try those again.")
        raise typer.Exit(1)


class _Display:
    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("Recording", visible=False)
        self._last: recording.Recording | None = None

    def show(self, now: recording.Recording) -> None:
        last, self._last = self._last, now
        todo, done = now.questions - now.skipped, now.recorded + len(now.failed)
        if last is None:
            earlier = f" ({now.skipped:,} more are recorded already)" if now.skipped else ""
            note(f"{todo:,} questions to ask{earlier}: up to {now.planned_calls:,} model calls.")
        elif len(now.failed) > len(last.failed):
            note("Question {!r} failed: {}".format(*next(reversed(list(now.failed.items())))))
        elif now.stopping and not last.stopping:
            note("Finishing the questions in progress. Press Ctrl-C again to drop them.")
        elif self._bar.disable and done < todo and done % max(10, todo // 10) == 0:
            note(f"{done:,} of {todo:,} done.")
        self._bar.update(self._task, total=todo, completed=done, visible=todo > 0)
