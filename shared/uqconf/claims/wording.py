"""One sentence as its content words, its details, and what it denies."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from uqconf.claims.details import CLOCK, CURRENCIES, DATE, Detail, unit
from uqconf.text.v1 import numbers
from uqconf.text.v1.language import Language, fold, in_any, normalise
from uqconf.text.v1.words import CONTENT, UNSPACED, words

# A comma counts for this many words of distance, and a semicolon or a "but" for twice as many.
_PAUSE = 2
_LONGEST_LABEL = 4
_FOREIGN_STEM = 5

_LITERAL = re.compile(
    r"""(?<![\w@./-])(
        (?:https?://|www\.)[^\s<>"'`)\]]+
        |[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+
        |--[A-Za-z][\w-]*|-[A-Za-z]\b
        |/[A-Za-z][\w{}:.-]*(?:/[\w{}:.-]+)*
        |[A-Za-z][\w-]{1,63}(?:\.[a-z][\w-]+)+(?:/[^\s<>"'`)\]]*)?
        |[A-Za-z][A-Za-z\d]{0,63}(?:_[A-Za-z\d]+)+
        |[A-Z]{1,8}(?:-[A-Z]+)?-?\d[A-Z\d]*(?:-[A-Z\d]+)*\b(?![.,]\d)
        |[a-z]{1,20}[A-Z][a-z]+(?:[A-Z][a-z]+)*\b
    )""",
    re.VERBOSE | re.ASCII,
)
_MAY_HOLD_LITERAL = re.compile(r"[/@_]|[A-Za-z]\.[a-z]|[A-Z]-?\d|(?<!\w)-[-A-Za-z]|[a-z][A-Z]")
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?")
_CURRENCY_CODE = re.compile(r"\b(USD|EUR|GBP|CHF|INR|JPY)(?=\d)")
_ISO_TIME = re.compile(r"(?<=\d)T(?=\d\d:)")
_SHORT_SCALE = re.compile(r"([$€£¥₹] ?\d[\d.,]{0,12}) ?([MmBb])\b|\b(\d{1,3}(?:\.\d+)?)([MB])\b")
_MINUS = re.compile(r"(?:\b(?:minus|negative) |(?<![\w.])-)([$€£¥₹]?)(?=\d)")
_INITIAL = re.compile(r"(?<=[A-Z])\.(?=[A-Z]\.)")
_HALF_OF_DAY = re.compile(r"(?<=\d) ?([ap])\.?m\b\.?", re.IGNORECASE)
# "No more than 8 kg" sets a limit, and denies nothing.
_BOUND = re.compile(r"\bnot? \w+ than\b", re.IGNORECASE)
_FORMS = """annual=year annually=year yearly=year annum=year monthly=month weekly=week daily=day
hourly=hour mon=monday tue=tuesday wed=wednesday thu=thursday fri=friday mar=march apr=april
jun=june jul=july"""
_OTHER_FORMS = dict(pair.split("=") for pair in _FORMS.split())
_TIMES = {"noon": 720, "midday": 720, "midnight": 0}


def _token_pattern(word: str, run: str) -> str:
    return (
        rf"({run})|({word})"
        r"|(?<![\d:])([0-2]?\d(?::[0-5]?\d){1,2}|[01]?\d(?:\.[0-5]\d)?(?= [AP]M\b))(?: ([AP])M\b)?"
        rf"|({numbers.LITERAL})(st|nd|rd|th)?"
        r"|([,()—`]| - )|([;:.!?](?!\d))|([$€£¥₹%]|°[CF]\b)"
    )


# The groups of a token that are read ahead of their turn.
_WORD, _NUMBER, _COMMA, _STOP = 1, 4, 6, 7
_END = ("", "", "", "", "", "", "", ".", "")
_ASCII_TOKEN = re.compile(_token_pattern("[A-Za-z]+", "(?!)"))


@cache
def _any_token() -> Any:
    import regex

    word = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+"
    return regex.compile(_token_pattern(word, f"[{UNSPACED}]+"), regex.V1)


@dataclass(slots=True)
class Wording:
    """What a sentence is made of.

    Attributes:
        keys: the content words and the details, in order, reduced to what their forms share.
        places: how far into the sentence each key first stands.
        denied, affirmed: the keys inside and outside the reach of a negation.
        denials: the keys of each clause that is denied.
        direct: the keys that follow another with no function word or mark between.
        small: the function words, such as "may" and "you".
        stance: True if it opens with a yes, False with a no.
    """

    keys: list[str] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    details: list[Detail] = field(default_factory=list)
    denied: set[str] = field(default_factory=set)
    affirmed: set[str] = field(default_factory=set)
    denials: list[list[str]] = field(default_factory=list)
    direct: set[str] = field(default_factory=set)
    small: set[str] = field(default_factory=set)
    stance: bool | None = None


def wording(text: str, language: Language) -> Wording:
    reader = _Reader(language)
    # JSON can hold half of an emoji, which is no valid text.
    text = normalise(text if text.isascii() else text.encode(errors="replace").decode())
    if "T" in text or "D" in text or "R" in text or "P" in text:
        text = _CURRENCY_CODE.sub(r"\1 ", _ISO_TIME.sub(" ", text))
    pieces = _LITERAL.split(text) if _MAY_HOLD_LITERAL.search(text) else [text]
    for index, piece in enumerate(pieces):
        if index % 2:
            reader.literal(piece)
        else:
            reader.read(_spelled_out(piece, language))
    return reader.finish()


def wording_under(text: str, lead: str, language: Language) -> Wording:
    """Read a list's item. Under "Guests cannot:" it is denied, though it has no negation itself."""
    found = wording(text, language)
    if lead and not found.denied and _denies(lead.rpartition(": ")[2], language):
        found.denied, found.affirmed, found.denials = found.affirmed, set(), [found.keys]
    return found


@lru_cache(maxsize=256)
def _denies(lead: str, language: Language) -> bool:
    found = wording(lead, language)
    return bool(found.small & language.words("negations")) and len(found.denied) <= _LONGEST_LABEL


def _spelled_out(text: str, language: Language) -> str:
    if any(map(str.isdecimal, text)):
        text = _MINUS.sub(r"\1-", _SHORT_SCALE.sub(_scaled, text))
        # A tab keeps the language's own rule for "a.m." away.
        text = _HALF_OF_DAY.sub(lambda match: f"\t{match[1].upper()}M", text)
    text = language.rewrite(_INITIAL.sub("", text)).replace("\t", " ")
    if " than" in text:
        text = _BOUND.sub("within", text)
    return numbers.in_digits(text, language)


def _scaled(match: re.Match[str]) -> str:
    scale = "million" if (match[2] or match[4]).lower() == "m" else "billion"
    return f"{match[1] or match[3]} {scale}"


@lru_cache(maxsize=1 << 15)
def _word(written: str, language: Language) -> tuple[str, str, str | None, bool, Any]:
    """A word's folded form, key and role, whether it has a capital, and the unit that it names."""
    folded = fold(written)
    role = language.roles.get(folded)
    if role in ("filler", "copulas") and len(written) > 1 and written.isupper():
        role = None
    if folded in language.numbers:
        key = f"{language.numbers[folded]:g}"
    elif folded.isascii():
        key = language.stem(language.key(_OTHER_FORMS.get(folded, folded)))
    else:
        key = folded[:_FOREIGN_STEM]
    capital = written[0].isupper() and not (language.capitalised_nouns and written.istitle())
    return folded, key, role, capital, unit(folded)


@cache
def _choices(language: Language) -> dict[str, frozenset[str]]:
    return {
        language.stem(key): frozenset(map(language.stem, others))
        for key, others in language.contrasts.items()
    }


@cache
def _months(language: Language) -> dict[str, int]:
    return {_word(month, language)[1]: number for number, month in enumerate(language.months, 1)}


class _Reader:
    def __init__(self, language: Language) -> None:
        self._language, self._choices = language, _choices(language)
        self._found = Wording()
        self._place = 0
        self._clause: list[str] = []
        self._denying = self._in_code = self._direct = False
        # Whether the next word starts a sentence, and so has a capital whatever it is.
        self._opening = True
        self._opener: Detail | None = None
        self._currency: tuple[str, float] | None = None
        # The numbers that still wait for a unit: both ends of "3 to 5 days".
        self._bare: list[Detail] = []
        self._previous = ""
        self._month, self._denial_ends = (-1, 0), 0
        self._labelled = False

    def read(self, text: str) -> None:
        pattern = _ASCII_TOKEN if text.isascii() else _any_token()
        tokens = pattern.findall(text)
        for token, after in pairwise([*tokens, _END]):
            run, word, clock, half, number, ordinal, pause, stop, symbol = token
            if word:
                self._word(word, after)
            elif number:
                self._number(numbers.canonical(number, self._language), bool(ordinal))
            elif clock:
                self._clock(clock, half)
            elif symbol:
                self._unit(unit(symbol.lower()), after)
            elif run:
                self._unspaced(run)
            elif pause == "`":
                self._in_code = not self._in_code
            elif pause:
                self._pause()
            else:
                self._stop(stop)

    def literal(self, text: str) -> None:
        key = _SCHEME.sub("", text.lower()).rstrip("/.,;:!?") or text
        self._detail(Detail("literal", key[0] + key[1:].replace("-", "").replace("_", ""), 0))

    def finish(self) -> Wording:
        self._end_clause()
        found = self._found
        if self._opener is not None and len(found.places) <= 2 and not found.small:
            found.details.append(self._opener)
        return found

    def _word(self, written: str, after: tuple[str, ...]) -> None:
        folded, key, role, capital, measure = _word(written, self._language)
        found, previous, self._previous = self._found, self._previous, folded
        opening, self._opening = self._opening, False
        if folded in _verdicts() and found.stance is None and (after[_COMMA] or after[_STOP]):
            # A few words may come first, but in "Parking: no" it is the label that is denied.
            if not found.keys or (len(found.keys) <= 2 and (after[_COMMA] or not self._labelled)):
                found.stance, self._opening = _verdicts()[folded], True
                return
        if measure is not None and self._measures(measure, previous, after):
            return
        if role is not None and not (capital and not opening and folded in self._language.months):
            found.small.add(folded)
            self._direct = False
            if role == "clause_breaks":
                self._stop(";")
                self._opening = False
            elif role == "forward_negations":
                self._end_clause()
                self._denial_ends = self._place + _PAUSE
            elif role == "conjunctions" or folded == "so":
                # A denied list runs on, but ", and" starts a clause of its own.
                if not self._denying or previous == ",":
                    self._end_clause()
                    self._denying = False
            self._denying = self._denying or role.endswith("negations")
        elif folded in _TIMES:
            self._detail(Detail("number", key, 0, _TIMES[folded], CLOCK))
        elif key[0].isdecimal():
            # "One", "first" and "once" are seldom counts, unless a unit follows.
            if key != "1" or unit(after[_WORD].lower()):
                self._number(key)
            else:
                self._add(key)
        elif key in self._choices:
            if month := _months(self._language).get(key):
                self._date(month)
            self._detail(Detail("choice", key, 0, rivals=self._choices[key]))
        elif self._in_code or (capital and (not opening or after[_WORD][:1].isupper())):
            self._detail(Detail("name", key, 0))
        else:
            if capital and not found.keys:
                self._opener = Detail("name", key, self._place)
            self._add(key)

    def _measures(self, measure: tuple[str, float], previous: str, after: tuple[str, ...]) -> bool:
        """Take a word as a unit, if a number stands beside it or it is one of "within a week"."""
        details = self._found.details
        if previous in ("a", "an") and measure[0] == "time":
            # In "$4 a month" or "twice a day" it is a rate.
            if not details or details[-1].kind != "number" or self._place - details[-1].place > 3:
                self._number("1")
        return self._unit(measure, after)

    def _unit(self, measure: tuple[str, float] | None, after: tuple[str, ...]) -> bool:
        if measure and measure[0] in CURRENCIES and after[_NUMBER]:
            self._currency = measure
            return True
        # One word may come between, as in "5 working days".
        if measure and self._bare and self._place - self._bare[-1].place <= 2:
            for detail in self._bare:
                detail.dimension, detail.size = measure
            self._bare = []
            return True
        return False

    def _date(self, month: int) -> None:
        """Join a month to the day before it, or else to the one that follows."""
        days = [d for d in self._found.details[-2:] if d.kind == "number" and 1 <= d.value <= 31]
        days = [day for day in days if day.dimension in ("", DATE)]
        if days and self._place - days[-1].place == 1:
            for day in days:
                if day.place >= self._place - 2:
                    day.dimension, day.size = DATE, month
            self._bare = []
        else:
            self._month = self._place + 1, month

    def _number(self, key: str, ordinal: bool = False) -> None:
        try:
            value = float(key)
        except ValueError:
            self._detail(Detail("literal", key, 0))
            return
        detail = Detail("number", key, 0, value)
        ranged = self._bare and self._place - self._bare[-1].place == 1
        self._detail(detail)
        if self._currency is not None:
            (detail.dimension, detail.size), self._currency, self._bare = self._currency, None, []
        elif 1 <= value <= 31 and (self._month[0] == detail.place or (ordinal and value > 3)):
            detail.dimension, detail.size = DATE, self._month[1] * (self._month[0] == detail.place)
        else:
            self._bare = [self._bare[-1], detail] if ranged else [detail]

    def _clock(self, text: str, half: str) -> None:
        hour, minute, *_ = map(int, (*re.split("[:.]", text), 0))
        certain = bool(half) or hour > 12 or hour == 0 or text[0] == "0"
        hour = hour % 12 + 12 * (half == "P") if half else hour
        key = f"{hour % 12 or 12}{f':{minute}' if minute else ''}"
        self._detail(Detail("number", key, 0, 60 * hour + minute, CLOCK, float(certain)))
        self._bare = []

    def _unspaced(self, run: str) -> None:
        for word in words(run, self._language):
            if word.kind in CONTENT:
                self._add(word.key)
            self._denying = self._denying or word.kind.endswith("negations")

    def _detail(self, detail: Detail) -> None:
        detail.place, self._opening = self._place, False
        self._found.details.append(detail)
        self._add(detail.key)

    def _add(self, key: str) -> None:
        self._found.keys.append(key)
        self._found.places.setdefault(key, self._place)
        if self._direct:
            self._found.direct.add(key)
        self._direct = True
        self._clause.append(key)
        self._place += 1
        if self._denying and self._place >= self._denial_ends > 0:
            self._end_clause()
            self._denying, self._denial_ends = False, 0

    def _pause(self) -> None:
        # A negation reaches back to the last comma, and on through a list.
        if not self._denying:
            self._end_clause()
        self._place, self._previous = self._place + _PAUSE, ","
        self._direct = False

    def _stop(self, mark: str) -> None:
        found = self._found
        if mark == ":":
            # The capitals of a label, such as "Key Features:", do not make it a name.
            if not self._labelled and len(found.keys) <= _LONGEST_LABEL:
                found.details = [detail for detail in found.details if detail.kind != "name"]
            self._labelled, self._bare = True, []
        else:
            self._end_clause()
            self._denying = False
            self._place += 2 * _PAUSE
        self._opening, self._direct = True, False

    def _end_clause(self) -> None:
        (self._found.denied if self._denying else self._found.affirmed).update(self._clause)
        if self._denying and self._clause:
            self._found.denials.append(self._clause)
        self._clause = []


@cache
def _verdicts() -> dict[str, bool]:
    return dict.fromkeys(in_any("yes"), True) | dict.fromkeys(in_any("no"), False)
