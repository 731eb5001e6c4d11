"""Correlations between points that share classes: subsets, pairs, or the classes themselves.

Two subsets with a class in common are alike whether or not one score predicts the other. So the
sample is the classes, and every interval here is as wide as their number demands.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import stdtrit

from beyondtask.analysis.quantities import fishers_z

FEWEST_CLASSES = 4

Classes = Iterable[Collection[Hashable]]  # those of each point
Members = NDArray[np.bool_]  # (classes, points)


@dataclass(frozen=True)
class Correlation:
    """What cannot be computed is NaN, and `note` says why. Intervals are 95%."""

    points: int
    pearson: float = math.nan
    low: float = math.nan
    high: float = math.nan
    spearman: float = math.nan
    slope: float = math.nan  # of `after` on `before`, by least squares
    intercept: float = math.nan
    slope_low: float = math.nan
    slope_high: float = math.nan
    intercept_low: float = math.nan
    intercept_high: float = math.nan
    note: str = ""
    freedom: float = math.nan  # of the t distribution behind `low` and `high`


def correlate(
    before: ArrayLike,
    after: ArrayLike,
    names: tuple[str, str] = ("before training", "after training"),
    classes: Classes | None = None,
) -> Correlation:
    """Without `classes`, the points are taken to be independent."""
    x, y = np.asarray(before, dtype=float), np.asarray(after, dtype=float)
    if len(x) < 3:
        return Correlation(len(x), note="undefined: fewer than 3 points")
    if _constant(x):
        return Correlation(len(x), note=f"undefined: constant {names[0]}")
    if _constant(y):
        return Correlation(len(x), slope=0, intercept=y[0], note=f"undefined: constant {names[1]}")
    members = None if classes is None else _members(classes)
    fit, (margins, freedom) = line_fit(x, y), _margins(x, y, members)
    z, slopes, intercepts = fit[:, None] + np.outer(margins, [-1, 1])
    # Equal means must tie, though they were summed in different orders.
    spearman = stats.spearmanr(x.round(9), y.round(9)).statistic
    low, high = np.tanh(z)
    line = (fit[1], fit[2], slopes[0], slopes[1], intercepts[0], intercepts[1])
    return Correlation(len(x), _pearson(x, y), low, high, spearman, *line, freedom=freedom)


def strength_difference(
    one: ArrayLike, other: ArrayLike, outcome: ArrayLike, classes: Classes
) -> tuple[float, float, float, float]:
    """|r(one, outcome)| − |r(other, outcome)|, its interval, and that one's degrees of freedom.

    A constant predictor counts as r = 0.
    """
    columns, members = np.array([one, other, outcome], dtype=float), _members(classes)

    def difference(kept: Members | slice) -> float:
        first, second, last = columns[:, kept]
        return abs(_pearson(first, last)) - abs(_pearson(second, last))

    found, freedom = difference(slice(None)), len(members) - 3
    if not _can_leave_out(members):
        return found, math.nan, math.nan, math.nan
    margin = stdtrit(freedom, 0.975) * _jackknife(difference, members).item()
    return found, max(found - margin, -1), min(found + margin, 1), freedom


def _margins(x: np.ndarray, y: np.ndarray, members: Members | None) -> tuple[np.ndarray, float]:
    """Half-widths for `line_fit`, and the degrees of freedom of the first.

    Which of the two ways is used depends on the design alone, and never on the values.
    """
    points, line = len(x), stats.linregress(x, y)
    units = points if members is None else _effective_classes(members)
    if units < FEWEST_CLASSES:
        return np.array([math.inf, math.nan, math.nan]), math.inf
    if_independent = np.array([(points - 3) ** -0.5, line.stderr, line.intercept_stderr])
    if members is not None and _jackknife_is_narrower(members, units):
        errors = _jackknife(lambda kept: line_fit(x[kept], y[kept]), members)
        if np.isfinite(errors).all():
            return stdtrit(units - 3, 0.975) * np.maximum(errors, if_independent), units - 3
    # As if there were one point for each class, which is right when nothing else matters.
    of_line = stdtrit(units - 2, 0.975) * if_independent[1:] * math.sqrt((points - 2) / (units - 2))
    return np.array([stats.norm.ppf(0.975) / math.sqrt(units - 3), *of_line]), math.inf


def _effective_classes(members: Members) -> float:
    """Their number if the points cover them evenly, and otherwise fewer (Satterthwaite, 1946)."""
    centred = members - members.mean(1, keepdims=True)
    gram = centred @ centred.T
    return round(1 + np.trace(gram) ** 2 / np.square(gram).sum(), 6) if gram.any() else 1


def _jackknife_is_narrower(members: Members, units: float) -> bool:
    """Leaving out a class drops many points at once, and so counts their noise several times."""
    classes, points = members.shape
    if units == points or not _can_leave_out(members):
        return False
    times = (classes - 1) * members.mean() / (1 - members.mean())
    return bool(times / (points - 3) < 1 / (units - 3))


def _can_leave_out(members: Members) -> bool:
    return len(members) >= FEWEST_CLASSES and bool((~members).sum(1).min() >= 3)


def _jackknife(statistic: Callable[[Members], ArrayLike], members: Members) -> np.ndarray:
    """The standard error, from leaving out every point of one class at a time."""
    values = np.array([statistic(~holds) for holds in members])
    return np.sqrt((len(members) - 1) * values.var(0))


def _members(classes: Classes) -> Members:
    held = list(classes)
    rows = {name: row for row, name in enumerate(dict.fromkeys(n for one in held for n in one))}
    members = np.zeros((len(rows), len(held)), dtype=bool)
    for point, names in enumerate(held):
        members[[rows[name] for name in names], point] = True
    return members


def line_fit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fisher's z of the correlation, the slope and the intercept."""
    if _constant(x):
        return np.full(3, math.nan)
    centre, level = x.mean(), y.mean()
    across, up = x - centre, y - level
    r, slope = (0, 0) if _constant(y) else (_cosine(across, up), across @ up / (across @ across))
    return np.array([fishers_z(r), slope, level - slope * centre])


def pearson(x: np.ndarray, y: np.ndarray) -> float:
    """That of `correlate`, without the cost of its intervals."""
    return math.nan if len(x) < 3 or _constant(x) or _constant(y) else _pearson(x, y)


def _pearson(x: np.ndarray, y: np.ndarray) -> float:
    return 0 if _constant(x) or _constant(y) else _cosine(x - x.mean(), y - y.mean())


def _cosine(x: np.ndarray, y: np.ndarray) -> float:
    """A jackknife asks for hundreds, and `np.corrcoef` takes several times as long."""
    return min(max(float(x @ y / (math.sqrt(x @ x) * math.sqrt(y @ y))), -1.0), 1.0)


def _constant(values: np.ndarray) -> bool:
    least, most = values.min(), values.max()
    return bool(most - least <= 1e-9 * max(most, -least))
