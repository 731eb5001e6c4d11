"""The chance that some number of runs settles a claim. It steers the spending, and no verdict."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Any, Self

from beyondtask.analysis.quantities import CORRELATION, fishers_z, quantity_of
from beyondtask.claims import thesis
from beyondtask.claims.budget.claim_runs import MatchedClaim
from beyondtask.studies.catalog import STUDIES
from beyondtask.studies.story import Number, Pick

NORMAL = NormalDist()
MARGINS_PER_DEVIATION = 3  # assumed where the thesis gives no spread
UNKNOWN_LEAD = 1.5  # deviations by which a finding is assumed to hold where it gives no values


@dataclass(frozen=True)
class Power:
    """On the scale that the interval is symmetric in."""

    between: tuple[float, float]
    expected: float
    deviation: float  # of one seed or subset
    doubt: float = 0  # about `expected`
    seeds_per_unit: int = 1
    classes: int = 0  # for a correlation over subsets, which they limit
    seen: int = 0  # the units that `expected` was measured on

    def error(self, units: int) -> float:
        count = units * self.seeds_per_unit
        if self.classes:
            return self.deviation * math.sqrt(0.5 / (self.classes - 3) + 2 / max(count - 3, 0.1))
        return self.deviation / math.sqrt(count)

    def chance(self, units: int, level: float) -> float:
        """That the interval falls wholly inside `between`, or wholly outside."""
        freedom = 1000 if self.classes else units * self.seeds_per_unit - 1
        if freedom < 1 or units <= self.seen:
            return 0
        error, t = self.error(units), _student(level, freedom)
        # Of the estimate about `expected`, and of the interval's own width.
        variance = self.error(self.seen) ** 2 - error**2 if self.seen else error**2 + self.doubt**2
        spread = math.sqrt(variance + (t * error) ** 2 / (2 * freedom)) or 1e-12
        below, (least, most), half = NormalDist(self.expected, spread).cdf, self.between, t * error
        inside = max(0, below(most - half) - below(least + half))
        return inside + below(least - half) + 1 - below(most + half)

    def after(self, look: Mapping[str, Any]) -> Self:
        """With what the runs so far gave, in place of what was published."""
        if look["error"] is None:
            return self
        unit = replace(self, deviation=1).error(look["units"])
        return replace(
            self, expected=look["estimate"], deviation=look["error"] / unit, seen=look["units"]
        )


def power_of(matched: MatchedClaim) -> Power | None:
    """From the published values and spreads. None for a slope or the like, which has no spread."""
    claim, first = matched.claim, matched.claim.terms[0][1]
    (least, most), published = claim.between, _published(matched.study)
    terms = [(sign, published.get(_named(claim.experiment, pick))) for sign, pick in claim.terms]
    if isinstance(claim, Number):
        terms = [(1, claim)]
    known = [(sign, number) for sign, number in terms if number]
    expected = sum(sign * float(number.published) for sign, number in known)
    classes = len(matched.experiment.plan.table_settings.get("classes") or ())
    if quantity_of(first.measure) == CORRELATION and first.table != "seeds":
        bounds = (fishers_z(least), fishers_z(most) if most < 1 else math.inf)
        if isinstance(claim, Number):  # about these classes, so only the subsets limit it
            return Power(bounds, fishers_z(expected), 1)
        if classes > 3 and known:
            return Power(bounds, fishers_z(expected), 1, classes=classes)
        return Power(bounds, bounds[0] + UNKNOWN_LEAD, 1, doubt=1)
    if len(known) == len(terms) and first.table == "seeds":
        deviation = math.hypot(*(_deviation(matched.study, number) for _, number in known))
        return Power((least, most), expected, deviation, seeds_per_unit=matched.seeds_per_unit)
    if isinstance(claim, Number):
        return None
    if math.isfinite(most - least):
        deviation, expected = (most - least) / 2 / UNKNOWN_LEAD, (least + most) / 2
    else:
        deviation, expected = 1, least + UNKNOWN_LEAD if most == math.inf else most - UNKNOWN_LEAD
    return Power((least, most), expected, deviation, deviation, matched.seeds_per_unit)


def _deviation(study: str, number: Number) -> float:
    """A published spread is half a 95% interval, over the seeds that the preset has."""
    if number.spread:
        seeds = thesis.seeds_of(study, number.experiment.removesuffix("_released"))
        return number.spread * math.sqrt(seeds) / NORMAL.inv_cdf(0.975)
    least, most = number.between
    return (most - least) / 2 / MARGINS_PER_DEVIATION


def _named(experiment: str, pick: Pick) -> str:
    return repr([experiment, pick.measure, sorted(pick.where.items())])


@cache
def _published(study: str) -> dict[str, Number]:
    """By what each is a value of. Of two, the one in a table wins over the one in the text."""
    claims: Iterable[Any] = (c for own in STUDIES[study].story.claims.values() for c in own)
    numbers = sorted((c for c in claims if isinstance(c, Number)), key=lambda c: c.source)
    forms = (form for number in numbers for form in (number, number.as_released()))
    return {_named(form.experiment, form.pick): form for form in forms if form.pick}


@cache
def _student(level: float, freedom: int) -> float:
    """Wallace's (1959) approximation to the two-sided quantile, since planning loads no SciPy."""
    z = NORMAL.inv_cdf(1 - level / 2) * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(z**2 / freedom))
