"""The sign test and its interval, for seeds of which some have no value to average.

A seed is a pair: the least and the most that its value can be. One whose method diverged is at the
bad end of the scale, and one of which nothing can be said spans the whole of it. No seed is left
out, so a method cannot gain by diverging.
"""

import math
from collections.abc import Sequence

from scipy.special import bdtr

Seeds = Sequence[tuple[float, float]]


def median_interval(seeds: Seeds, level: float) -> tuple[float, float, float]:
    """The median, if it is known, and the interval that errs at most that often."""
    least, most = (sorted(side) for side in zip(*seeds, strict=True))
    count = len(seeds)
    middles = {(side[(count - 1) // 2] + side[count // 2]) / 2 for side in (least, most)}
    median = middles.pop() if len(middles) == 1 and math.isfinite(sum(middles)) else math.nan
    trimmed = sum(_as_few_as(number, count) <= level for number in range(count // 2))
    if not trimmed:
        return median, math.nan, math.nan
    return median, least[trimmed - 1], most[-trimmed]


def sign_test(seeds: Seeds, between: tuple[float, float]) -> float:
    """The level at which that interval would lie wholly between these two, or wholly outside."""
    low, high = between
    not_above = sum(least <= low for least, _ in seeds) if math.isfinite(low) else 0
    not_below = sum(most >= high for _, most in seeds) if math.isfinite(high) else 0
    not_outside = min(sum(most >= low for _, most in seeds), sum(x <= high for x, _ in seeds))
    return min(1, _as_few_as(min(max(not_above, not_below), not_outside), len(seeds)))


def _as_few_as(number: int, count: int) -> float:
    """The chance that so few of `count` fair coins show one side, or the other."""
    return 2 * float(bdtr(number, count, 0.5))
