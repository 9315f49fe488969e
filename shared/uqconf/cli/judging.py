"""The options that add a judge, a band and a second chance to a command's estimator."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from uqconf.cli import target

SELF = "self"

VerifyWith = Annotated[
    str | None,
    typer.Option(
        "--verify-with",
        metavar="LLM",
        help="A judge for each claim: openai:NAME, hf:NAME or MODULE:NAME. 'self' is the model "
        "that answers, or the replies that the records hold.",
    ),
]
Escalate = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--escalate",
        metavar="LOW HIGH",
        help="Use samples and the judge only where the free check's value is in this band.",
    ),
]
Recover = Annotated[
    bool, typer.Option("--recover", help="Serve the best sample in place of a weak answer.")
]


def is_served(spec: str | None) -> bool:
    """Whether `--base-url` applies to this model."""
    return (spec or "").lower().startswith("openai:")


def settings(
    verify_with: str | None,
    base_url: str | None = None,
    escalate: tuple[float, float] | None = None,
    recover: bool = False,
) -> dict[str, Any]:
    """The changes to an estimator that the options ask for. None leaves a setting as it is."""
    judge: Any = None if verify_with is None else True
    if verify_with is not None and verify_with.lower() != SELF:
        if ":" not in verify_with:
            raise ValueError("--verify-with takes openai:NAME, hf:NAME, MODULE:NAME or self.")
        server = base_url if is_served(verify_with) else None
        judge = target.load(verify_with, None, None, base_url=server)["llm"]
    return {"judge": judge, "escalate": escalate, "recover": recover or None}
