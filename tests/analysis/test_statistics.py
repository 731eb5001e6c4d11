import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beyondtask.analysis.correlations import correlate, pearson, strength_difference


@given(seed=st.integers(0, 999), points=st.integers(4, 40))
def test_a_correlation_has_its_closed_forms(seed, points):
    x, noise = np.random.default_rng(seed).normal(size=(2, points))
    y = x + noise
    found, r = correlate(x, y), np.corrcoef(x, y)[0, 1]
    half_width = 1.959964 / math.sqrt(points - 3)
    interval = np.tanh(np.arctanh(r) + np.array([-half_width, half_width]))
    ranks = np.corrcoef(x.argsort().argsort(), y.argsort().argsort())[0, 1]
    assert (found.pearson, found.low, found.high, found.spearman) == pytest.approx(
        (r, *interval, ranks), abs=1e-6
    )
    assert (found.slope, found.intercept) == pytest.approx(np.polyfit(x, y, 1))
    assert pearson(x + 1e3, -y) == pytest.approx(-r)


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        ([], [], "fewer than 3"),
        ([1, 2], [3, 4], "fewer than 3"),
        ([45, 45, 45], [1, 2, 3], "constant before"),
        ([1, 2, 3], [0, 0, 0], "constant after"),
        ([1, 2, 3], [0.3, 0.1 + 0.2, 0.3], "constant after"),
    ],
)
def test_an_undefined_correlation_says_why(before, after, note):
    found = correlate(before, after)
    assert math.isnan(found.pearson)
    assert math.isnan(pearson(np.array(before), np.array(after)))
    assert math.isnan(found.spearman)
    assert found.note.startswith(f"undefined: {note}")


def subsets(classes, size, count, random):
    drawn = {}
    while len(drawn) < count:
        drawn[tuple(sorted(random.choice(classes, size, replace=False)))] = None
    return np.array(list(drawn))


def scores(chosen, class_share, random):
    """Of unit variance. That share of it is the sum of an effect of each class."""
    classes, size = chosen.max() + 1, chosen.shape[1]
    effects = random.normal(size=classes)[chosen].sum(1) / math.sqrt(size * (1 - size / classes))
    return class_share**0.5 * effects + (1 - class_share) ** 0.5 * random.normal(size=len(chosen))


def at_most_one_in_twenty(misses, trials):
    return stats.binomtest(misses, trials, 0.05, alternative="greater").pvalue > 0.005


@pytest.mark.statistics
@pytest.mark.parametrize("class_share", [0, 0.5, 1])
@pytest.mark.parametrize("design", [(10, 4, 210), (10, 4, 24), (10, 2, 45), (40, 12, 60)])
def test_intervals_over_subsets_miss_the_truth_at_most_once_in_twenty(design, class_share):
    random, misses, trials = np.random.default_rng(0), np.zeros(3, dtype=int), 300
    chosen = subsets(*design, random)
    for trial in range(trials):
        r = 0.7 * (trial % 2)
        x, noise = (scores(chosen, class_share, random) for _ in range(2))
        y = r * x + math.sqrt(1 - r**2) * noise
        found, naive = correlate(x, y, classes=chosen.tolist()), correlate(x, y)
        ends = (found.low, found.high), (found.slope_low, found.slope_high), (naive.low, naive.high)
        misses += [not low < r < high for low, high in ends]
    assert all(at_most_one_in_twenty(int(count), trials) for count in misses[:2])
    if class_share == 1:
        assert misses[2] > 0.15 * trials, "taking the subsets as independent does not"


def test_the_jackknife_leaves_out_one_class_at_a_time():
    random = np.random.default_rng(0)
    chosen = subsets(10, 4, 210, random)
    x = scores(chosen, 0.8, random)
    y = x + scores(chosen, 0.8, random)
    kept = [[label not in subset for subset in chosen] for label in range(10)]
    z = np.arctanh([np.corrcoef(x[rows], y[rows])[0, 1] for rows in kept])
    margin = stats.t.ppf(0.975, 7) * math.sqrt(0.9 * ((z - z.mean()) ** 2).sum())
    found = correlate(x, y, classes=chosen.tolist())
    expected = np.tanh(np.arctanh(found.pearson) + np.array([-margin, margin]))
    assert (found.low, found.high, found.freedom) == pytest.approx((*expected, 7))


def test_points_that_are_the_classes_have_fishers_interval():
    x, y = np.random.default_rng(0).normal(size=(2, 10))
    assert correlate(x, y, classes=[[label] for label in range(10)]) == correlate(x, y)


@pytest.mark.statistics
@pytest.mark.parametrize("class_share", [0.5, 1])
def test_the_interval_of_two_strengths_misses_their_difference_at_most_once_in_twenty(class_share):
    random, misses = np.random.default_rng(0), 0
    chosen = subsets(10, 4, 210, random)
    for _ in range(300):
        outcome, one, other = (scores(chosen, class_share, random) for _ in range(3))
        one, other = -0.8 * outcome + 0.6 * one, 0.6 * outcome + 0.8 * other
        found, low, high, _ = strength_difference(one, other, outcome, chosen.tolist())
        strengths = abs(np.corrcoef([outcome, other, one])[0, 1:])
        assert found == pytest.approx(strengths[1] - strengths[0])
        misses += not low < 0.2 < high
    assert misses
    assert at_most_one_in_twenty(misses, 300)
