"""Go without a setting that a provider rejects, remember that, and say so once."""

from __future__ import annotations

import logging
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from uqconf.evidence import Reply, Request
from uqconf.llms.current import is_abandoned
from uqconf.llms.objections import is_too_long, objects_to
from uqconf.text.v1.cleaning import without_reasoning

logger = logging.getLogger("uqconf")

COLD = 0.5
"""Below this, a temperature of the model's own gives samples that are too much alike."""
ROOM, REASONING_ROOM, LOCAL_ROOM = 4096, 16_384, 256
"""The tokens that a check gets in place of a smaller limit that was meant for the answer."""
_HOTTEST = 2.0
# A check with a limit below this wants its first tokens. With a larger one, it wants all its reply.
_WHOLE_FROM = 100
_KEPT = 256
_GOES_WITHOUT = "does not take the {} that uqconf asked for, so uqconf goes without it"
_MAKES_ROOM = "ran out of the max_tokens that uqconf asked for, so uqconf allows it more"
_UNVARIED = "the model rejects our temperature, and its replies without one have never differed"


class Target(NamedTuple):
    """A model, and all that tells its endpoint from another's. Only the name is ever shown."""

    name: str | None
    place: Hashable = None


class _Setting(NamedTuple):
    """`kind` is the values that a rejection covers: a model that refuses 0 may well take 0.7."""

    name: str
    kind: str | int = ""


@dataclass(eq=False)
class _Known:
    name: str | None = None
    rejected: set[_Setting] = field(default_factory=set)
    ran_cold: bool = False
    varies: bool = False
    said: dict[int, int] = field(default_factory=dict)


_lock = threading.Lock()
_known: dict[Target, _Known] = {}


def takes(target: Target, name: str) -> bool:
    """Whether the model has not been seen to reject this setting."""
    return _Setting(name) not in _known.get(target, _Known()).rejected


def forget() -> None:
    """Find out afresh what each model rejects."""
    with _lock:
        _known.clear()


_LIMIT, _TIGHT = _Setting("max_tokens"), _Setting("max_tokens", "tight")


class _Starved(Exception):
    """The model spent our limit on reasoning, and said nothing or too little."""


class Attempt:
    """The tries at one call. As a context manager, it swallows an error that is worth another.

        attempt = Attempt()
        while True:
            with attempt:
                attempt.aim(target)
                return attempt.settle(request, call(top_p=0.9 if attempt.sends("top_p") else None))

    An error only makes a setting a suspect. It is remembered once a try without it succeeds.
    """

    def __init__(self) -> None:
        self._suspects: set[tuple[_Known, _Setting]] = set()
        self._unfit: set[_Setting] = set()
        self._sent: list[_Setting] = []
        self._notes: list[str] = []
        self._spent = Reply()
        self._begin(_Known())

    def aim(self, target: Target) -> None:
        """Begin a try."""
        with _lock:
            if target not in _known and len(_known) >= _KEPT:
                del _known[next(iter(_known))]
            self._begin(_known.setdefault(target, _Known(target.name)))

    def sends(self, name: str, kind: str | int = "") -> bool:
        """Whether to send a setting. Of those that one error names, the first sent is blamed."""
        if allowed := self._allows(setting := _Setting(name, kind)):
            self._sent.append(setting)
        elif not kind and name != "n":
            self._notes.append(f"the model refused {name}")
        return allowed

    def temperature(self, wanted: float, own: float | None = None) -> float | None:
        """The nearest to `wanted` that the model takes, or None to send none at all.

        `own` is the temperature that the model was set up with.
        """
        if wanted > _HOTTEST:
            return wanted  # Out of every provider's range: the user's to mend.
        cold = own is not None and own < COLD and self._allows(_heat(own))
        cold = wanted > 0 and (cold or self._model.ran_cold)
        others = [1.0] if cold else [1.0, own] if wanted > 1 else [own]
        if wanted > 0:
            others = [t for t in others if t is not None and t >= COLD]
        sent = next((t for t in (wanted, *others) if t is not None and self.sends(*_heat(t))), None)
        if sent != wanted:
            self._notes.append(f"the model refused temperature {wanted:g}")
        # A server that takes a low temperature and no other may well be greedy without one.
        self._unproven, self._cold = cold and sent is None, sent == 0
        return sent

    def token_limit(self, request: Request, own: int | None, reasons: bool = False) -> int | None:
        """The limit to send in place of the model's `own`, or None to leave that."""
        if request.max_tokens is not None and not reasons and self.sends("max_tokens"):
            whole = request.role == "check" and request.max_tokens >= _WHOLE_FROM
            if whole and not self.sends(*_TIGHT) and self.sends("max_tokens", ROOM):
                return request.max_tokens + ROOM
            return request.max_tokens
        if own is None or request.role not in ("check", "rewrite"):
            return None
        rooms = (REASONING_ROOM, ROOM) if reasons else (ROOM,)
        return next((n for n in rooms if 0 < own < n and self.sends("max_tokens", n)), None)

    def settle(self, request: Request, replies: Sequence[Reply]) -> list[Reply]:
        """Take the replies of a try that did not raise, and return them with their notes."""
        if not replies:
            return []
        first, spent = replies[0], self._spent
        first = replace(
            first,
            input_tokens=first.input_tokens + spent.input_tokens,
            output_tokens=first.output_tokens + spent.output_tokens,
        )
        silent = first.value is None and not without_reasoning(first.text)
        if first.stop == "length" and (limit := _LIMIT if silent else _TIGHT) in self._sent:
            self._spent = first
            self._suspects.add((self._model, limit))
            raise _Starved
        if len(replies) == 1 and _Setting("n") in self._sent:
            self._suspects.add((self._model, _Setting("n")))  # It was ignored.
        self.succeed()
        return [self._vouched(request, self._noted(reply)) for reply in (first, *replies[1:])]

    def succeed(self) -> None:
        """Remember what this try went without."""
        self._model.ran_cold |= self._cold
        for model, setting in self._suspects:
            with _lock:
                told = any(setting.name == earlier.name for earlier in model.rejected)
                model.rejected.add(setting)
            if not told:
                news = _GOES_WITHOUT.format(setting.name)
                news = _MAKES_ROOM if self._spent.stop and setting in (_LIMIT, _TIGHT) else news
                logger.warning("%s %s.", model.name or "The model", news)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, Exception) or is_abandoned():
            return False
        sent, self._sent = self._sent, []
        if isinstance(error, _Starved):
            return True
        if is_too_long(error):
            # The room that we made did not fit this prompt, which says nothing of the next one.
            rooms = {setting for setting in sent if isinstance(setting.kind, int)}
            self._unfit |= rooms
            return bool(rooms)
        blamed = [setting for setting in sent if objects_to(error, setting.name)]
        self._suspects.update((self._model, setting) for setting in blamed[:1])
        return bool(blamed)

    def _begin(self, model: _Known) -> None:
        self._model, self._unproven, self._cold = model, False, False
        self._sent, self._notes = [], []

    def _allows(self, setting: _Setting) -> bool:
        suspected = (self._model, setting) in self._suspects or setting in self._unfit
        return not suspected and setting not in self._model.rejected

    def _noted(self, reply: Reply) -> Reply:
        if not self._allows(_Setting("top_logprobs")):
            # The chosen token alone would look like the only one that the model considered.
            reply = replace(reply, alternatives=None)
        return replace(reply, note="; ".join(filter(None, [*self._notes, reply.note])) or None)

    def _vouched(self, request: Request, reply: Reply) -> Reply:
        """Until the model is seen to vary, a sample that may be greedy is no evidence."""
        model, said = self._model, hash((reply.text, repr(reply.value)))
        if not self._unproven or model.varies or request.role != "sample":
            return reply
        with _lock:
            if len(model.said) >= _KEPT:
                model.said.clear()
            model.varies |= model.said.setdefault(hash(request.prompt.messages), said) != said
        return reply if model.varies else replace(reply, text="", value=None, error=_UNVARIED)


def _heat(temperature: float) -> _Setting:
    if temperature in (0, 1):
        return _Setting("temperature", f"{temperature:g}")
    return _Setting("temperature", "below 1" if temperature < 1 else "above 1")
