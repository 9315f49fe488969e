"""Measure one claim against one source, as the numbers that the fitted steps read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from math import log1p
from typing import NamedTuple

from uqconf.claims.details import Detail
from uqconf.claims.lineup import Lined, follows, line_up
from uqconf.claims.reading import Claim, Reader
from uqconf.claims.source import Sentence, Source
from uqconf.claims.wording import Wording, wording

_FROM_LEAD, _FROM_QUESTION = 0.7, 0.4
_NEAR_PLACES = 4
_SURE_IF_CLOSE = {
    "close_swap": ("swapped",),
    "close_denial": ("sure_denial",),
    "close_number": ("number_slot", "number_replaced"),
    "close_name": ("name_slot", "name_replaced", "literal_slot", "literal_replaced"),
    "close_choice": ("choice_slot", "choice_replaced"),
    "close_word": ("replaced",),
}
_FOREIGN_FROM = "\u0370"


class Measured(NamedTuple):
    """A claim's features, and the source's sentences that are nearest to it."""

    features: dict[str, float]
    near: list[Sentence]


class Measurer:
    """A claim, prepared for meeting several sources.

    `lexicon` says how telling it is when a source lacks a word: little for "sure" or "need",
    which right answers add freely. A word that it does not list has weight 1.
    """

    def __init__(self, claim: Claim, reader: Reader, lexicon: Mapping[str, float]) -> None:
        self.claim, self._reader, self._lexicon = claim, reader, lexicon
        segment, words = claim.segment, claim.words
        self._alone = len(reader.claims) == 1
        self._code = segment.form == "code"
        exact = {d.key for d in words.details if d.kind in ("number", "literal")}
        self._weights = {k: lexicon.get(k, 1.0) for k in words.places if k not in exact}
        # The fewer words a claim has, the more it leans on the question.
        share = 1.0 if len(words.places) < 3 and not segment.lead else _FROM_QUESTION
        self._topic = {key: share * weight for key, weight in reader.topic.items()}
        if segment.lead:
            self._topic |= dict.fromkeys(wording(segment.lead, reader.language).keys, _FROM_LEAD)
        self._wanted = self._topic | dict.fromkeys(words.places, 1.0)
        self.own = {
            "size": log1p(len(words.keys)),
            "bare": float(len(words.places) < 3),
            "alone": float(self._alone),
            "first": float(claim is reader.claims[0]),
            "fact": claim.fact,
            "calculates": float(reader.calculates),
            "item": float(segment.form in ("item", "heading")),
            "row": float(segment.form == "row"),
            "code": float(self._code),
            "lead_in": float(segment.text.endswith(":")),
            "addresses": float(not words.small.isdisjoint(("you", "your"))),
            "speaks": float("i" in words.small),
            "hedges": float(not words.small.isdisjoint(("may", "might", "could", "should", "if"))),
            "denies": float(bool(words.denied)),
            "verdict": float(words.stance is not None),
            "foreign": float(
                reader.language.code != "en"
                or sum(c > _FOREIGN_FROM and c.isalpha() for c in segment.text[:20]) > 2
            ),
        }

    def against(self, source: Source, *, sample: bool = False) -> Measured:
        near = source.nearest(self._wanted)
        features = {**self.own, "structured": float(source.structured)}
        self._words(features, source, near)
        self._details(features, source, near, sample)
        if not self._code:
            self._polarity(features, source, near)
            self._stance(features, source, sample)
            if near:
                self._order(features, source, near[0].words)
        # These signs are sure in a sentence that is nearly a copy, and weak in a free paraphrase.
        closeness = features.get("in_one", 0.0) ** 2
        for name, signs in _SURE_IF_CLOSE.items():
            features[name] = closeness * max([features.get(sign, 0.0) for sign in signs])
        return Measured(features, near)

    def absent(self, source: Source) -> list[str]:
        """The claim's words that neither the source nor the question has."""
        asked = self._reader.asked.places
        return [key for key in self._weights if key not in asked and not source.has(key)]

    def _words(self, out: dict[str, float], source: Source, near: Sequence[Sentence]) -> None:
        """How much of the claim the source has at all, and how much of it in one place."""
        weights, asked = self._weights, self._reader.asked.places
        words, whole = self.claim.words, sum(weights.values()) + 0.3
        absent = set(self.absent(source))
        lacking = [weights[key] for key in weights if key in absent]
        run = longest = 0.0
        for key in words.keys:
            run = run + weights[key] if key in absent else 0.0
            longest = max(longest, run)
        out["absent"], out["absent_share"] = log1p(sum(lacking)), sum(lacking) / whole
        out["absent_most"], out["absent_run"] = max(lacking, default=0.0), log1p(longest)
        out["absent_count"] = len(lacking) / (len(words.places) + 0.3)
        echoed = [weights[k] for k in weights if k in asked and k not in source.known]
        out["echo_share"], out["echo_most"] = sum(echoed) / whole, max(echoed, default=0.0)
        out["unborne"] = (sum(lacking) + sum(echoed)) / whole
        out["unborne_alone"] = out["unborne"] * self._alone
        out["null"] = float(any(k in source.blank and k not in source.places for k in weights))
        novel = [key for key in words.places if key not in asked] or list(words.places)
        total = sum([weights.get(key, 1.0) for key in novel])
        held = sum([weights.get(key, 1.0) for key in novel if key in source.known])
        out["repeated"] = held / total if total else 1.0
        if not near:
            return
        left = {key: weights.get(key, 1.0) for key in words.places}
        whole = sum(left.values()) + 1e-9
        for name, sentence in zip(("in_one", "in_two", "in_three"), [*near] * 3, strict=False):
            left = {k: w for k, w in left.items() if k not in sentence.words.places}
            left = {k: w for k, w in left.items() if k not in sentence.above}
            out[name] = 1 - sum(left.values()) / whole
        passage = source.passages[near[0].passage]
        out["elsewhere"] = log1p(sum([w for k, w in left.items() if k in source.known]))
        away = [w for k, w in left.items() if k not in passage and k in source.known]
        out["other_passage"] = log1p(sum(away))
        pairs = list(pairwise(words.keys))
        together = 0
        for a, b in pairs:
            for sentence in near:
                places = sentence.words.places
                if a in places and b in places and abs(places[a] - places[b]) <= _NEAR_PLACES:
                    together += 1
                    break
        out["pairs"] = together / len(pairs) if pairs else out["in_one"]
        if self._alone and asked:
            findable = [key for key in asked if key in source.places]
            best = near[0].above.union(near[0].words.places)
            out["off_topic"] = sum(key not in best for key in findable) / len(asked)
            out["unanswerable"] = 1 - len(findable) / len(asked)

    def _details(
        self, out: dict[str, float], source: Source, near: Sequence[Sentence], sample: bool
    ) -> None:
        def note(name: str, value: float) -> None:
            out[name] = max(out.get(name, 0.0), value)

        words, asked = self.claim.words, self._reader.asked.places
        if not words.details:
            return
        for lined in line_up(words, self._topic, source, near):
            detail, found, told, fit, rival, slot, owner, other_unit = lined
            kind = detail.kind
            weight = 1.0 if kind in ("number", "literal") else self._weights.get(detail.key, 1.0)
            if found and not told:
                note(f"{kind}_outdone", (rival - fit) / (rival + 0.2))
                note(f"{kind}_overruled", rival - fit)
                note(f"{kind}_slot", slot)
                note(f"{kind}_owner", owner * rival / (fit + rival + 1e-9))
                note(f"{kind}_misfit", 1 - fit if kind != "choice" else 0.0)
                note("detail_fit", fit)
            # The question's own figure is no excuse where the context has another in its place.
            elif told or (detail.key in asked and not other_unit and slot < 2):
                note("echoed_rival", rival)
                note("echoed_slot", slot)
                note("told" if told else f"{'number' if kind == 'number' else 'name'}_echoed", 1.0)
            elif kind == "number" and not sample and self._computed(lined, near):
                note("computed", 1.0)
                note("computed_unasked", float(not self._reader.calculates))
                note("computed_rival", rival)
            elif kind != "name" or not (source.has(detail.key) or _abbreviates(detail.key, near)):
                out[f"{kind}_absent"] = min(out.get(f"{kind}_absent", 0.0) + weight, 2.0)
                note(f"{kind}_rival", rival)
                note(f"{kind}_replaced", slot)
                note("other_unit", float(other_unit))
                note("number_unasked", float(kind == "number" and not self._reader.calculates))

    def _computed(self, lined: Lined, near: Sequence[Sentence]) -> bool:
        reader = self._reader
        told = (s.words for s in near if s.passage is None)
        shown = _numbers(self.claim.words, *(claim.words for claim in reader.claims[:8]))
        # Numbers that the answer has made up may not vouch for each other in a circle.
        earlier = takewhile(lambda d: d.key != lined.detail.key, reader.numbers)
        steps = list(earlier)[-3:] if reader.calculates else []
        shown = [detail for detail in shown if detail.key in reader.context.known]
        given = [*_numbers(reader.asked, *told), *steps, *shown]
        return (reader.calculates or not lined.other_unit) and follows(
            lined.detail, given, _numbers(*(sentence.words for sentence in near[:3]))
        )

    def _polarity(self, out: dict[str, float], source: Source, near: Sequence[Sentence]) -> None:
        """The words that the claim affirms and the source denies, and the other way round."""
        words = self.claim.words
        if not (words.denied or source.denied):
            return
        flipped, compared = {"affirms_denied": 0.0, "denies_affirmed": 0.0}, 0.3
        for key in words.places:
            if key not in source.places or (key in words.denied and key in words.affirmed):
                continue
            home = next((s.words for s in near if key in s.words.places), None) or source
            weight = source.rarity(key) / source.rarity("")
            compared += weight
            if key in words.affirmed and key in home.denied and key not in home.affirmed:
                flipped["affirms_denied"] += weight
                if key not in source.affirmed:
                    out["only_denied"] = max(out.get("only_denied", 0.0), weight)
            elif key in words.denied and key in home.affirmed and key not in home.denied:
                flipped["denies_affirmed"] += weight
        for name, weight in flipped.items():
            out[name], out[f"{name}_share"] = log1p(weight), weight / compared
        if near:
            theirs = [clause for sentence in near[:3] for clause in sentence.words.denials]
            out["denial_ignored"] = _most_affirmed(theirs, [words], source)
            out["denial_added"] = _most_affirmed(words.denials, [s.words for s in near[:3]], source)
            affirmed = set().union(*(sentence.words.affirmed for sentence in near[:3]))
            telling = [c for c in theirs if words.affirmed.intersection(c) - affirmed]
            if not words.denied:
                out["sure_denial"] = _most_affirmed(telling, [words], source)
            elif not theirs:
                out["sure_denial"] = out["denial_added"]
            out["denial_shared"] = max(
                [len(words.denied.intersection(clause)) / len(clause) for clause in theirs],
                default=0,
            )
            out["near_denies"] = float(bool(near[0].words.denied))
            out["lone_denial"] = float(bool(words.denied) and not near[0].words.denied)

    def _stance(self, out: dict[str, float], source: Source, sample: bool) -> None:
        """A yes or a no, against a sample's own, or what the source says of the question."""
        stance, asked = self.claim.words.stance, self._reader.asked
        if stance is None:
            return
        verdicts = [s.words.stance for s in source.sentences[:2] if s.words.stance is not None]
        if sample and verdicts:
            out["other_verdict" if verdicts[0] != stance else "same_verdict"] = 1.0
        elif about := [s for s in source.nearest(self._reader.topic) if s.passage is not None]:
            shared = asked.places.keys() & about[0].words.places
            denied = len(shared & about[0].words.denied) / (len(shared) or 1)
            held = sum(key in source.known for key in asked.places) / (len(asked.places) or 1)
            if stance:
                out["yes_denied"], out["yes_absent"] = denied, 1 - held
            else:
                out["no_affirmed"] = (1 - denied) * len(shared) / (len(asked.places) or 1)

    def _order(self, out: dict[str, float], source: Source, best: Wording) -> None:
        """Changes to a sentence that is otherwise copied: a word replaced, or two names swapped."""
        words, theirs = self.claim.words, best.keys
        between = {
            (before, after): key
            for before, key, after in zip(("^", *theirs), theirs, (*theirs[1:], "$"), strict=False)
        }
        own = words.keys
        for before, key, after in zip(("^", *own), own, (*own[1:], "$"), strict=False):
            other = between.get((before, after))
            if other and key not in best.places and other not in words.places:
                out["replaced"] = max(out.get("replaced", 0.0), self._weights.get(key, 0.0))
        if _swapped(words, best):
            out["swapped"] = 1.0
        names = [detail for detail in words.details if detail.kind == "name"]
        for first, second in pairwise(names):
            homes = [source.places.get(name.key, ())[:50] for name in (first, second)]
            if second.place == first.place + 1 and all(homes):
                if not any(_adjacent(first.key, second.key, s.words) for s in homes[0]):
                    out["name_spliced"] = 1.0
        for strong, weaker in source.language.weakenings.items():
            for one, two in ((words, best), (best, words)):
                if strong in one.places and strong not in two.places and two.small & set(weaker):
                    out["other_strength"] = out["in_one"]


def _most_affirmed(denials: list[list[str]], others: list[Wording], source: Source) -> float:
    """The largest share of one denied clause that one of the other sentences affirms."""
    shares = [0.0]
    for clause in denials:
        weights = {key: source.rarity(key) for key in clause}
        for other in others:
            held = [w for k, w in weights.items() if k in other.affirmed and k not in other.denied]
            shares.append(sum(held) / (sum(weights.values()) + 0.5))
    return max(shares)


def _swapped(own: Wording, other: Wording) -> bool:
    """Whether the subject of a shared verb in each is its object in the other."""

    def crosses(one: Wording, two: Wording, verb: str) -> bool:
        at = one.keys.index(verb)
        subject = one.keys[max(at - 2, 0) : at]
        return any(0 < two.places.get(key, -1) - two.places[verb] <= 6 for key in subject)

    details = {detail.key for detail in own.details if detail.kind != "choice"}
    verbs = (own.direct & other.direct) - details
    return any(crosses(own, other, verb) and crosses(other, own, verb) for verb in verbs)


def _adjacent(first: str, second: str, words: Wording) -> bool:
    return abs(words.places.get(first, -9) - words.places.get(second, 99)) <= 3


def _numbers(*sentences: Wording) -> list[Detail]:
    return [detail for words in sentences for detail in words.details if detail.kind == "number"]


def _abbreviates(key: str, near: Sequence[Sentence]) -> bool:
    initials = ("".join(word[0] for word in sentence.words.keys) for sentence in near)
    return len(key) <= 5 and any(key in letters for letters in initials)
