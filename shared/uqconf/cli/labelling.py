"""The options by which `fit` and `report` label answers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from uqconf.evaluation.labels import Labeller

Label = Annotated[
    str | None,
    typer.Option(
        "--labeller",
        metavar="NAME",
        help="Label from the references: containment, rouge, rouge:THRESHOLD, sql or judge. "
        "By default a row's label is its 'correct', or else containment.",
    ),
]
LabelFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="Labels by id: what the review page saved, or a spreadsheet. Repeat it as needed. "
        "--column, --encoding and --sheet do not apply to it.",
    ),
]
Database = Annotated[
    Path | None,
    typer.Option(
        "--database",
        help="For the sql labeller: a SQLite file, or a folder of them named by db_id.",
    ),
]
JudgeModel = Annotated[
    str | None,
    typer.Option(
        "--judge", metavar="LLM", help="For the judge, one call a row: openai:NAME or hf:NAME."
    ),
]


def labeller(
    name: str | None, database: Path | None, judge: str | None, base_url: str | None = None
) -> Labeller | None:
    """Build the labeller that the options name. `--database` and `--judge` imply theirs."""
    from uqconf.evaluation import Containment, ExecutionMatch, RougeMatch

    name = name or ("sql" if database else "judge" if judge else None)
    for kind, option, value in (("sql", "--database", database), ("judge", "--judge", judge)):
        if (name == kind) != (value is not None):
            raise ValueError(f"--labeller {kind} and {option} go together.")
    if base_url is not None and not (judge or "").lower().startswith("openai:"):
        raise ValueError("--base-url is the server of --judge openai:NAME.")
    if database is not None:
        return ExecutionMatch(database)
    if judge is not None:
        return _judge(judge, base_url)
    if name is None:
        return None
    if name == "containment":
        return Containment()
    kind, _, threshold = name.partition(":")
    if kind == "rouge" and (not threshold or threshold.replace(".", "", 1).isdecimal()):
        return RougeMatch(float(threshold)) if threshold else RougeMatch()
    raise ValueError(
        f"--labeller is containment, rouge, rouge:THRESHOLD, sql or judge; not {name!r}."
    )


def _judge(spec: str, base_url: str | None) -> Labeller:
    from uqconf.cli.target import load, users_code
    from uqconf.evaluation import Judge
    from uqconf.records import Record

    class QuietJudge(Judge):
        """A provider's error becomes one line, without its key."""

        def __call__(self, answer: str, record: Record) -> bool:
            with users_code("The judge failed"):
                return super().__call__(answer, record)

    return QuietJudge(load(spec, None, None, base_url=base_url)["llm"])


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse a path that cannot or must not be written, before any label is paid for."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"-o needs a file in a folder that exists, not {output}.")
    if output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise ValueError(f"-o would overwrite the input {output}.")
