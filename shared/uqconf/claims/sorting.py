"""Decide which segments of a reply are claims, and whether a reply without any is a refusal."""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from uqconf.claims.conversation import QUESTION_MARKS, Conversation
from uqconf.claims.kinds import Odds, clauses, odds
from uqconf.claims.markdown import Segment
from uqconf.claims.wording import wording

_FACT_FROM, _CLAUSE_FACT_FROM, _OPENS_FROM = 0.3, 0.85, 0.1
_ASIDE_FROM = 0.04
_SHORTEST_CHAT_WORDS, _SHORTEST_CHAT_CHARACTERS = 5, 6
_LONGEST_TITLE = 6

# The names of documents are seldom in their text, so a short list of them is not checked.
_SOURCE_LINE = re.compile(r"(?:sources?|references|citations):(?!.*(?:://|www\.)).{0,60}$", re.I)
_ASSENT = re.compile(
    r"(?:sure|of course|absolutely|certainly|definitely|indeed|👍)(?=[,.!]|$)", re.I
)
_YES = ("Yes.", "Yes,", "Yes!")
_FACT, _CHAT = Odds(1.0, 0.0, 0.0, 0.0), Odds(0.0, 0.0, 1.0, 0.0)


class Sorter:
    def __init__(self, conversation: Conversation) -> None:
        # A cycle would keep the context's index until a full garbage collection.
        self._conversation: Conversation = weakref.proxy(conversation)
        self._language = conversation.language
        self._odds: dict[str, Odds] = {}

    def claims(self, said: list[Segment]) -> list[Segment]:
        """The segments to check, of a reply that is no refusal. None if it only chats."""
        if said and self._conversation.polar and (assent := _ASSENT.match(said[0].text)):
            said = [replace(said[0], text=f"Yes{said[0].text[assent.end() :] or '.'}"), *said[1:]]
        declines = any(self._kind(segment) == "decline" for segment in said)
        asserting = set(self._asserting(said))
        chosen = [
            segment
            for segment in said
            if segment in asserting
            or (self._kind(segment) != "fact" and self._gives_details(segment))
            # Beside a refusal, a referral to nobody in particular is part of that.
            or (self._kind(segment) == "referral" and (not declines or self._is_exact(segment)))
        ]
        return chosen or (said if declines or self._may_be_answer(said) else [])

    def may_assert(self, segment: Segment) -> bool:
        """Whether what reads as chat or as a refusal has some chance of stating a fact."""
        return self._kind(segment) != "fact" and self.odds(segment).fact >= _ASIDE_FROM

    def refuses(self, said: list[Segment]) -> bool:
        return (
            next(self._asserting(said), None) is None
            and any(self._kind(segment) == "decline" for segment in said)
            and not any(map(self._gives_details, said))
        )

    def odds(self, segment: Segment) -> Odds:
        text = segment.text
        if segment.form in ("code", "row") or (self._conversation.polar and text[:4] in _YES):
            return _FACT
        if not any(map(str.isalnum, text)) or _ASSENT.fullmatch(text.rstrip(".!")):
            return _CHAT
        if text not in self._odds:
            found = odds(text)
            if found.decline > max(found.fact, found.social) and self._is_from_context(segment):
                found = Odds(found.fact + found.decline, 0.0, *found[2:])
            if not _is_fact(found):
                # Warm words can outvote the one clause that states something. A refusal or a
                # referral may first give its reason, such as what the documents do cover.
                parts = clauses(text)[0 if found.social == max(found) else -1 :]
                surest = max((odds(clause).fact for clause in parts), default=0.0)
                found = Odds(surest, 0.0, 0.0, 0.0) if surest >= _CLAUSE_FACT_FROM else found
            self._odds[text] = found
        return self._odds[text]

    def _kind(self, segment: Segment) -> str:
        found = self.odds(segment)
        return "fact" if _is_fact(found) else found._fields[found.index(max(found[1:]), 1)]

    def _asserting(self, said: list[Segment]) -> Iterator[Segment]:
        leading = {segment.under for segment in said}
        for segment, after in zip_longest(said, said[1:]):
            leads = segment in leading or (after is not None and segment.form == "heading")
            if leads and self._is_title(segment):
                continue
            if self._kind(segment) == "fact":
                if segment is said[0] or not _SOURCE_LINE.match(segment.text):
                    yield segment

    def _is_title(self, segment: Segment) -> bool:
        """Whether a heading, a header or a lead-in only names what follows: it has no verb."""
        text, language = segment.text, self._language
        short = text.count(" ") < _LONGEST_TITLE
        if not (
            segment.form == "header" or (short and (segment.form == "heading" or text[-1] == ":"))
        ):
            return False
        words = wording(text, language)
        verbs = language.words("copulas") | language.words("polar_openers")
        states = words.small & verbs and words.small.isdisjoint(("how", "what", "who", "where"))
        return not (states and segment.form != "header") and not self._gives_details(segment)

    def _is_from_context(self, segment: Segment) -> bool:
        """Whether what sounds like a refusal is what the context says: "It is not provided"."""
        words = wording(segment.text, self._language)
        if not self._conversation.evidence.context or "i" in words.small or len(words.places) < 2:
            return False
        near = self._conversation.context.nearest(dict.fromkeys(words.places, 1.0))[:2]
        alike = (
            len(s.words.denied & words.denied) + len(s.words.affirmed & words.affirmed)
            for s in near
        )
        return any(3 * count >= 2 * len(words.places) for count in alike)

    def _is_exact(self, segment: Segment) -> bool:
        return any(d.kind != "choice" for d in wording(segment.text, self._language).details)

    def _gives_details(self, segment: Segment) -> bool:
        """Whether a sentence that sounds like none brings a number or a link of its own."""
        # A question, a refusal, a referral or a title may mention what the context has.
        mentions = self._kind(segment) != "social" or segment.text.endswith(QUESTION_MARKS)
        return any(
            detail.kind in ("number", "literal")
            and detail.key not in self._conversation.topic
            and not (mentions and detail.key in self._conversation.context.known)
            for detail in wording(segment.text, self._language).details
        )

    def _may_be_answer(self, said: list[Segment]) -> bool:
        """Whether what reads as chat could be what was asked for, such as a song's title."""
        if not self._conversation.wants_an_answer:
            return False
        # An answer tends to come first, so there even a slight doubt counts.
        if not said[0].text.endswith(QUESTION_MARKS) and self.odds(said[0]).fact >= _OPENS_FROM:
            return True
        text = " ".join(segment.text for segment in said)
        unspaced = text[:1] > "\u2e7f"
        terse = len(text) < _SHORTEST_CHAT_CHARACTERS or (
            not unspaced and len(text.split()) < _SHORTEST_CHAT_WORDS
        )
        # Thanks with a subject are still thanks, so without a question only a bare phrase counts.
        bare = text[-1:].isalnum() or self._conversation.question.rstrip().endswith(QUESTION_MARKS)
        return terse and bare and text[-1] not in QUESTION_MARKS


def _is_fact(found: Odds) -> bool:
    """The bar is low against chat, since a fact that passes for chat is never checked."""
    other = max(found.decline, found.referral)
    if found.social > other:
        return found.fact >= _FACT_FROM or found.social < 0.5
    return found.fact >= other
