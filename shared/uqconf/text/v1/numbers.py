"""Numbers in any of their written forms, reduced to one."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import cache, lru_cache

from text_to_num import alpha2digit

from uqconf.text.encodable import encodable
from uqconf.text.v1.language import Language, fold, spaced

LITERAL = (
    r"(?:(?<![\w.)\]%/-])-)?"
    r"(?:\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
)

_DIGIT = re.compile(r"\d")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{2,3})*?([.,])\d{3}")
_DATE_START = re.compile(r"\d[-/.]\d")
_ISO_DATE = re.compile(r"\b(\d{4})([-/])(\d\d?)\2(\d\d?)\b")
_DATE = re.compile(r"\b(\d\d?)([-/.])(\d\d?)\2(\d{4})\b")
_SPOKEN_YEAR = re.compile(r"\b(1[1-9]|20) (\d\d)\b")
_ROMAN = re.compile(r"(?=.)(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})")
_HAN_DIGITS = {c: i for i, c in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2, "兩": 2}
_HAN_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN_PIECE = re.compile(r"\d+(?:\.\d+)?|.")
_HAN = "".join((*_HAN_DIGITS, *_HAN_UNITS))
_HAN_NUMBER = re.compile(
    rf"(?:(?<![\d.,])\d{{1,12}}(?:\.\d{{1,9}})?(?=[{''.join(_HAN_UNITS)}])|[{_HAN}]){{1,24}}"
    rf"(?:[点點][{''.join(_HAN_DIGITS)}]{{1,9}})?"
)
# Words in which a numeral is no number, and units that begin with one.
_HAN_WORDS = re.compile(
    "一些|一般|一共|一定|一起|一样|一直|统一|唯一|之一|十分(?!钟)|千米|千克|百分"
)


def in_digits(text: str, language: Language) -> str:
    """Write spelled numbers in digits, and numeric dates with the month's name."""
    if _DIGIT.search(text):
        text = _scaled(language).sub(lambda match: _multiply(match, language), text)
        if language.months and _DATE_START.search(text):
            text = _ISO_DATE.sub(lambda m: _date(m, m[4], m[3], m[1], language), text)
            text = _DATE.sub(lambda m: _local_date(m, language), text)
    if language.spelled_numbers:
        # Lone words below 2 stay: they are articles and pronouns as often as numbers.
        written = encodable(text)
        text = alpha2digit(written, language.code, 2)
        if text != written and not _SPOKEN_YEAR.search(written):
            text = _SPOKEN_YEAR.sub(r"\1\2", text)
    if not text.isascii():
        pieces = re.split(f"({_HAN_WORDS.pattern})", text)
        pieces[::2] = [_HAN_NUMBER.sub(_han, piece) for piece in pieces[::2]]
        text = "".join(pieces)
    return text


@lru_cache(maxsize=512)
def spelling_language(text: str) -> Language | None:
    """The first language in which the whole text is a spelled number."""
    bare = encodable(text).strip(" .!\n")
    for language in spaced():
        if fold(bare) in language.numbers:
            return language
        if language.spelled_numbers and alpha2digit(bare, language.code, 0).isdecimal():
            return language
    return None


def canonical(literal: str, language: Language) -> str:
    """Return one spelling for "1,000", "1 000" and "1000.0". Version numbers stay as they are."""
    if literal.isdecimal() and literal.isascii():
        return literal.lstrip("0") or "0"
    sign = "-" if literal.startswith("-") else ""
    digits = re.sub("[- ']", "", literal)
    marks = re.findall("[.,]", digits)
    if len(set(marks)) == 2 and marks.count(marks[-1]) == 1:
        digits = digits.replace(marks[0], "")
    elif _GROUPED.fullmatch(digits) and (len(marks) > 1 or marks[0] != language.decimal_mark):
        digits = re.sub("[.,]", "", digits)
    elif len(marks) > 1:
        return literal
    return _plain(Decimal(sign + digits.replace(",", ".")))


def roman(word: str) -> int | None:
    """The value of a Roman numeral below 100."""
    if not _ROMAN.fullmatch(word):
        return None
    values = [{"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}[letter] for letter in word]
    return sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))


def _plain(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


@cache
def _scaled(language: Language) -> re.Pattern[str]:
    number = r"(?=\d)(?<![\d.,])(\d{1,12}(?:[.,]\d{1,9})?)"
    return re.compile(rf"{number}(?: (?!k\b))?({language.scale_pattern})\b", re.IGNORECASE)


def _multiply(match: re.Match[str], language: Language) -> str:
    scale = language.scales.get(fold(match[2]))
    return _plain(Decimal(canonical(match[1], language)) * scale) if scale else match[0]


def _local_date(match: re.Match[str], language: Language) -> str:
    month_first = language.code == "en" and match[2] != "." and int(match[1]) <= 12
    day, month = (match[3], match[1]) if month_first else (match[1], match[3])
    return _date(match, day, month, match[4], language)


def _date(match: re.Match[str], day: str, month: str, year: str, language: Language) -> str:
    if not 1 <= int(month) <= 12:
        return match[0]
    return f"{day} {language.months[int(month) - 1].title()} {year}"


def _han(match: re.Match[str]) -> str:
    whole, _, fraction = match[0].replace("點", "点").partition("点")
    decimals = "." + "".join(str(_HAN_DIGITS[c]) for c in fraction) if fraction else ""
    if all(c in _HAN_DIGITS for c in whole):
        return f" {''.join(str(_HAN_DIGITS[c]) for c in whole)}{decimals} "
    total = section = digit = Decimal(0)
    for piece in _HAN_PIECE.findall(whole):
        unit = _HAN_UNITS.get(piece)
        if unit is None:
            digit = Decimal(_HAN_DIGITS.get(piece, piece))
        elif unit < 10**4:
            section, digit = section + (digit or 1) * unit, Decimal(0)
        else:
            lower = total % unit
            total += ((lower + section + digit) or 1) * unit - lower
            section = digit = Decimal(0)
    # "三万五" is 35,000: a last digit straight after a unit counts in the next unit down.
    if digit and len(whole) > 1 and whole[-2] in _HAN_UNITS:
        digit *= _HAN_UNITS[whole[-2]] // 10
    return f" {_plain(total + section + digit)}{decimals} "
