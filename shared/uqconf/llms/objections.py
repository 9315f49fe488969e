"""Read which of a request's settings an error objects to, from any provider's client."""

from __future__ import annotations

import re
from collections.abc import Iterator

from uqconf.llms.names import LENGTHS, SEEDS
from uqconf.llms.stops import field

_STATUSES = (400, 403, 422)
# A client may object before it sends. A reply that does not parse is no objection.
_OWN_ERRORS = {"TypeError", "ValueError", "ParamValidationError"}
_UNPARSED = {"ValidationError", "OutputParserException", "JSONDecodeError", "NoLogprobsError"}
_NAMES = {"max_tokens": (*LENGTHS, "maximum_tokens"), "seed": SEEDS}
_OBJECTION = re.compile(
    r"support|allow|permit|deprecat|unrecogni|unknown|unexpected|\binvalid\b|must|should|cannot"
    r"|could not|range|only|exceed|\bless\b|greater|at most|too (large|high)|extraneous|constraint"
)
_TOO_LONG = re.compile(
    r"context.?(length|window|limit|size|overflow)|(prompt|input) is too long|input (length|token)"
)
_FILTERED = re.compile(r"content.?(filter|policy|management)|flagged")
# A validation error may quote the request, settings and all.
_ECHO = re.compile(r"""["']\w+\\?["']: ?(-?\d[\d.]*|true|false|null|none)""")
_NEAR = 100
_LONGEST = 4_000


def is_too_long(error: BaseException) -> bool:
    """Whether the prompt and the tokens asked for do not fit the model together."""
    return any(_TOO_LONG.search(said) for said, _ in _complaints(error))


def objects_to(error: BaseException, setting: str) -> bool:
    """Whether the error names this setting as what is wrong with the request."""
    names = "|".join(name.replace("_", "[_ ]?") for name in _NAMES.get(setting, (setting,)))
    named = re.compile(rf"(?<![\w\\])({names})(?!\w)")
    for said, blamed in _complaints(error):
        if _TOO_LONG.search(said) or _FILTERED.search(said):
            return False
        if blamed:
            return bool(named.search(blamed))
        for found in named.finditer(said):
            if _OBJECTION.search(said, max(0, found.start() - _NEAR), found.end() + _NEAR):
                return True
    return False


def _complaints(error: BaseException | None) -> Iterator[tuple[str, str]]:
    """What each error behind this one says of a bad request, and the parameter that it blames."""
    for _ in range(4):
        if error is None:
            return
        kinds, response = {kind.__name__ for kind in type(error).__mro__}, field(error, "response")
        statuses = (
            *(field(error, "status_code"), field(error, "code"), field(response, "status_code")),
            field(field(response, "ResponseMetadata"), "HTTPStatusCode"),
        )
        status = next((status for status in statuses if isinstance(status, int)), None)
        if status in _STATUSES or (not status and kinds & _OWN_ERRORS and not kinds & _UNPARSED):
            # The requests package leaves the server's words out of its message.
            body = field(response, "text") if "RequestException" in kinds else ""
            said = _ECHO.sub("", f"{error} {body}"[:_LONGEST].lower())
            yield said, str(field(error, "param") or "").lower()
        error = error.__cause__
