"""Order the purchases: the thesis's main results, then its details, and last our own questions.

Within each, what should settle the most claims for each hour comes first.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from beyondtask.claims.budget.claim_runs import Arm, MatchedClaim
from beyondtask.claims.budget.looks import AT_THE_PLANNED_LOOK, level_at
from beyondtask.claims.budget.power import Power
from beyondtask.planner.packs import Planner
from beyondtask.planner.tasks import Task

ENOUGH_POWER = 0.8  # at the planned look, as a share of the power of all the runs
LEAST_GAIN = 0.01  # in claims
LIKELY = 0.5
OWN_QUESTION, DETAIL, HEADLINE = range(3)  # what a purchase is for


@dataclass(frozen=True, eq=False)
class Open:
    """A claim that is not settled, and the look that has most of its level."""

    matched: MatchedClaim
    power: Power
    planned: int
    units: int  # that it has
    is_headline: bool  # a main result of the thesis, which no protocol has settled

    @cached_property
    def ladder(self) -> list[int]:
        return ladder_of(self.matched, self.planned)

    @cached_property
    def next_look(self) -> int:
        later = (n for n in self.ladder if n > self.units and n >= self.planned)
        return next(later, self.matched.most)

    @cache  # noqa: B019 (they live as long as a plan does)
    def chance(self, units: int) -> float:
        """That a look up to there settles it."""
        looks = [n for n in self.ladder if self.units < n <= units]
        levels = (level_at(n, self.planned, self.ladder) for n in looks)
        return max(map(self.power.chance, looks, levels), default=0)


def ladder_of(matched: MatchedClaim, planned: int) -> list[int]:
    return sorted({*matched.rungs, min(planned, matched.most)})


def planned_look(matched: MatchedClaim, power: Power | None, units: int) -> int:
    """The first rung, from the units that it has, with most of the power that there is."""
    ladder = [n for n in matched.rungs if n >= units]
    if power is None:
        return matched.most
    enough = ENOUGH_POWER * power.chance(matched.most, AT_THE_PLANNED_LOOK)
    return next(n for n in ladder if power.chance(n, AT_THE_PLANNED_LOOK) >= enough)


@dataclass(frozen=True)
class Purchase:
    """One more unit in each arm of a claim, so that seeds stay paired."""

    tasks: list[Task]  # that are missing, with what they need
    matched: MatchedClaim
    reached: Mapping[Path, int]  # units, by the `line` of each arm


def line(arm: Arm) -> Path:
    """The same for arms of different experiments that share their runs."""
    return arm.runs[0].task.folder


class _Offer(NamedTuple):
    purpose: int
    rate: float  # such claims, for each second
    rung: int
    seconds: float


@dataclass(eq=False)
class _Cell:
    """Claims that read the same arms."""

    claims: list[Open]
    served: list[Open] = field(default_factory=list)  # those, and any that read only some of them
    offers: list[_Offer] = field(default_factory=list)

    @property
    def matched(self) -> MatchedClaim:
        return self.claims[0].matched


class Market:
    def __init__(self, claims: Sequence[Open], planner: Planner) -> None:
        self._planner = planner
        self._bought: set[Path] = set()
        self._units: dict[Path, int] = defaultdict(int)
        self._lines = {one: frozenset(map(line, one.matched.arms)) for one in claims}
        self._headlines = [one for one in claims if one.is_headline]
        grouped = defaultdict(list)
        for one in claims:
            grouped[one.matched.arms].append(one)
        self._cells = [_Cell(own) for own in grouped.values()]
        for cell in self._cells:
            cell.served = [c for c in claims if self._lines[c] <= self._lines[cell.claims[0]]]
        self._needs = cache(self._missing)

    @property
    def has_offers(self) -> bool:
        """Whether the last `purchases` left any that was worth making."""
        return any(cell.offers for cell in self._cells)

    def purchases(self, seconds: float = math.inf) -> Iterator[Purchase]:
        """A look that these seconds cannot reach is passed over: a part of it settles nothing."""
        changed = self._cells
        while True:
            for cell in changed:
                cell.offers = list(self._offers(cell))
            within = ((o, c) for c in self._cells for o in c.offers if o.seconds <= seconds)
            if not (best := max(within, key=itemgetter(0), default=None)):
                return
            offer, cell = best
            yield from self._buy(cell.matched, offer.rung)
            seconds -= offer.seconds
            touched = self._lines[cell.claims[0]]
            changed = [
                other
                for other in self._cells
                if other.matched.experiment is cell.matched.experiment
                or any(offer.purpose == HEADLINE for offer in other.offers)
                or not touched.isdisjoint(self._lines[other.claims[0]])
            ]

    def count_as_bought(self, tasks: Iterable[Task]) -> None:
        self._bought.update(task.folder for task in tasks)

    def price(self, matched: MatchedClaim, units: int) -> float:
        """In seconds, beyond what has been bought."""
        return sum(self._tasks(matched, range(units)).values())

    def units(self, claim: Open, reached: Mapping[Path, int]) -> int:
        return max(claim.units, min(reached.get(one, 0) for one in self._lines[claim]))

    def chance(self, claim: Open, reached: Mapping[Path, int]) -> float:
        return claim.chance(self.units(claim, reached))

    def _offers(self, cell: _Cell) -> Iterator[_Offer]:
        matched, lines = cell.matched, self._lines[cell.claims[0]]
        start, price = min(self._units[one] for one in lines), dict[Task, float]()
        now = [self.chance(claim, self._units) for claim in cell.served]
        for rung in sorted({n for claim in cell.claims for n in claim.ladder if n > start}):
            price |= self._tasks(matched, range(start, rung))
            start = rung
            gains = dict.fromkeys((HEADLINE, DETAIL, OWN_QUESTION), 0.0)
            for claim, had in zip(cell.served, now, strict=True):
                then = max(had, claim.chance(rung))
                gains[DETAIL if claim.matched.of_thesis else OWN_QUESTION] += then - had
                if claim.is_headline and then >= LIKELY and not self._is_in_hand(claim):
                    gains[HEADLINE] += then - had
            seconds = sum(price.values())
            if worth := [purpose for purpose, gain in gains.items() if gain > LEAST_GAIN]:
                yield _Offer(worth[0], gains[worth[0]] / (seconds + 1), rung, seconds)

    def _is_in_hand(self, claim: Open) -> bool:
        """Whether it is likely to be settled under one protocol. The other is then a detail."""
        twins = (
            one for one in self._headlines if one.matched.claim.text == claim.matched.claim.text
        )
        return any(self.chance(one, self._units) >= LIKELY for one in twins)

    def _buy(self, matched: MatchedClaim, rung: int) -> Iterator[Purchase]:
        lines = [line(arm) for arm in matched.arms]
        for unit in range(min(self._units[one] for one in lines), rung):
            tasks = list(self._tasks(matched, range(unit, unit + 1)))
            self.count_as_bought(tasks)
            self._units |= {one: max(self._units[one], unit + 1) for one in lines}
            yield Purchase(tasks, matched, {one: self._units[one] for one in lines})

    def _tasks(self, matched: MatchedClaim, units: range) -> dict[Task, float]:
        own = (task for arm in matched.arms for unit in units for task in arm.units[unit])
        needs: dict[Path, tuple[Task, float]] = {}
        for task in (*matched.shared, *own):
            if task.folder not in self._bought:
                needs |= self._needs(task)
        return {task: price for task, price in needs.values() if task.folder not in self._bought}

    def _missing(self, task: Task) -> dict[Path, tuple[Task, float]]:
        if self._planner.stored(task):
            return {}
        needs = {task.folder: (task, self._planner.estimator.price(task))}
        for earlier in task.upstream:
            needs |= self._needs(earlier)
        return needs
