"""Fill the report's templates, so that users' and models' text stays text."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

_CHARACTERS_SHOWN = 600
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(template: str, **content: Any) -> str:
    page: str = _environment().get_template(template).render(**content)
    return _INVISIBLE.sub("\ufffd", page.replace("\r\n", "\n"))


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("uqconf", "reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        share=share, counted=counted, count=lambda count: f"{count:,}", excerpt=_excerpt
    )
    return environment


def share(part: float | None) -> str:
    if part is None:
        return "–"
    return "<0.1%" if 0 < part < 0.0005 else f"{part:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _excerpt(text: str) -> str:
    return text[:_CHARACTERS_SHOWN] + "…" * (len(text) > _CHARACTERS_SHOWN)
