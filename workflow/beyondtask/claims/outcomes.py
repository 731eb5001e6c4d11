"""Where each claim stands, over the protocols that it was judged under.

Only runs at the thesis's scale give an outcome. Smaller ones give a hint, in words of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from beyondtask.claims.choosing import SCALES
from beyondtask.claims.ledger import Entry
from beyondtask.claims.verdicts import CONCLUSIVE, GOOD, NOT_RUN
from beyondtask.studies.story import BEYOND


class Words(NamedTuple):
    good: str
    only_as_released: str
    bad: str
    open: str


OUTCOMES = Words("held", "held only as released", "failed", "undecided")
HINTS = Words(
    "points with the thesis",
    "points with it only as released",
    "points against the thesis",
    "no hint",
)
# Our own questions are no claims of the thesis, so none of them holds or fails.
OWN = Words("as expected", "as expected only as released", "not as expected", "unanswered")
OWN_HINTS = Words(
    "points as expected", "points as expected only as released", "points the other way", "unclear"
)

Judged = list[Entry]  # one claim, under each of its protocols


def by_claim(entries: Iterable[Entry]) -> list[Judged]:
    claims = defaultdict(list)
    for entry in entries:
        claims[entry.study, entry.source, entry.claim].append(entry)
    return list(claims.values())


def with_outcomes(entries: Sequence[Entry]) -> list[Entry]:
    found: list[Entry] = []
    for own in by_claim(entries):
        standing = _status_of(own)
        outcome, hint = (standing if standing in words[:-1] else "" for words in (OUTCOMES, HINTS))
        found += (replace(entry, standing=standing, outcome=outcome, hint=hint) for entry in own)
    return found


def tested_at(own: Judged) -> str:
    """The highest scale of any of its runs."""
    return next((scale for scale in SCALES if any(e.scale == scale for e in own)), NOT_RUN)


def deciding(own: Judged) -> Judged:
    """The entries that its standing comes from."""
    return [e for e in own if e.scale == "thesis"] or [e for e in own if e.scale]


def with_standing(entries: Sequence[Entry], standing: str) -> list[Judged]:
    """Those claims, with the best evidence first. Experiments come before theorems."""

    def weakness(own: Judged) -> tuple[int, bool, bool]:
        return min((SCALES.index(e.scale), not e.experiment, not e.survives) for e in deciding(own))

    return sorted(by_claim(e for e in entries if e.standing == standing), key=weakness)


def _status_of(own: Judged) -> str:
    if not (counted := deciding(own)):
        return NOT_RUN
    at_scale, below_it = (OWN, OWN_HINTS) if own[0].chapter == BEYOND else (OUTCOMES, HINTS)
    words = below_it if counted[0].is_hint else at_scale
    verdicts = {entry.verdict for entry in counted} & CONCLUSIVE
    if not verdicts:
        return words.open
    if not verdicts & GOOD:
        return words.bad
    return words.only_as_released if len(counted) == 2 and _vanishes(*counted) else words.good


def _vanishes(corrected: Entry, released: Entry) -> bool:
    """To be undecided once corrected is not enough: that may only be for want of seeds."""
    if released.verdict != "supported" or corrected.verdict == "supported":
        return False
    one, other = corrected.found, released.found
    apart = corrected.data == released.data and (one.high < other.low or other.high < one.low)
    return corrected.verdict == "contradicted" or apart
