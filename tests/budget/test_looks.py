"""Error rates of repeated looks, and of the balanced sample of subsets, by simulation."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beyondtask.analysis.correlations import correlate
from beyondtask.analysis.intervals import mean_interval
from beyondtask.claims.budget.balance import STRATA, balanced_order
from beyondtask.claims.budget.looks import level_at, level_of_first, rungs
from beyondtask.claims.budget.power import Power
from beyondtask.claims.sequential import as_shown, at_level, look_at
from beyondtask.claims.verdicts import Measurement, judge_finding
from beyondtask.studies.story import ABOVE_ZERO, Finding, Pick

SUBSETS = tuple(combinations(range(10), 4))
CLAIM = Finding("", "", "", plus=[Pick("error")])


def measured(values):
    return Measurement(*mean_interval(values), len(values), 100, len(values) - 1)


@given(st.integers(2, 400), st.integers(1, 20), st.data())
def test_the_levels_of_all_possible_looks_add_up_to_five_percent(most, fewest, data):
    ladder = rungs(most, fewest)
    planned = data.draw(st.sampled_from(ladder))
    assert 0.047 < sum(level_at(n, planned, ladder) for n in range(1, most + 1)) <= 0.05 + 1e-12


@given(st.integers(2, 400), st.sampled_from([0.035, 0.045]), st.data())
def test_a_first_look_and_all_that_could_follow_it_stay_within_five_percent(most, at_planned, data):
    ladder, first = rungs(most, 3), data.draw(st.integers(1, most))
    design = data.draw(st.sampled_from(ladder)), ladder, at_planned
    later = sum(level_at(n, *design) for n in range(first + 1, most + 1))
    assert 0.047 < level_of_first(first, *design) + later <= 0.05 + 1e-12


def test_looks_that_are_taken_only_while_they_promise_a_verdict_keep_that_rate():
    """The worst that a planner or a user can do: reach the planned look only if it suits them."""
    values, ladder = np.random.default_rng(0).normal(size=(40_000, 40)), rungs(40, 3)
    p = {n: stats.ttest_1samp(values[:, :n], 0, 1).pvalue for n in (5, 10, 40)}

    def errs(first, *later):
        crossed = [p[n] < level_at(n, 10, ladder) for n in later]
        return np.any([p[first] < level_of_first(first, 10, ladder), *crossed], 0)

    assert errs(40).mean() == pytest.approx(0.05, abs=0.004)
    assert 0.03 < np.where(p[5] < 0.3, errs(5, 10, 40), errs(5, 40)).mean() < 0.05


def test_a_wider_interval_is_students_at_that_level():
    values = np.random.default_rng(0).normal(size=7)
    found = at_level(measured(values), 0.004)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.996)
    assert (found.low, found.high) == pytest.approx(expected)
    assert [at_level(measured([1.0] * n), 0.004).has_interval for n in (8, 9)] == [False, True]


@pytest.mark.parametrize(("most", "planned"), [(10, 5), (10, 10), (40, 10)])
def test_looking_after_every_seed_errs_at_most_one_time_in_twenty(most, planned):
    values, ladder = np.random.default_rng(0).normal(size=(6000, most)), rungs(most, 3)
    p_values = np.array([stats.ttest_1samp(values[:, :n], 0, 1).pvalue for n in range(2, most + 1)])
    levels = np.array([level_at(n, planned, ladder) for n in range(2, most + 1)])
    crossed = p_values < levels[:, None]
    assert 0.03 < crossed.any(0).mean() < 0.05 + 2 * 0.0028  # two standard errors
    assert (p_values < 0.05).any(0).mean() > 0.15  # as it would be with no rule
    for row, own in zip(values[:40], crossed.T, strict=False):
        looks = (at_level(measured(row[:n]), level) for n, level in enumerate(levels, start=2))
        assert [judge_finding(CLAIM, look)[0] != "inconclusive" for look in looks] == list(own)


@pytest.mark.parametrize(("lead", "seeds"), [(1, 5), (1, 10), (0.3, 70)])
def test_the_chance_of_a_verdict_is_the_power_of_the_t_test(lead, seeds):
    t = stats.t.ppf(1 - 0.035 / 2, seeds - 1)
    power = stats.nct.sf(t, seeds - 1, lead * seeds**0.5)
    assert Power(ABOVE_ZERO, lead, 1).chance(seeds, 0.035) == pytest.approx(power, abs=0.06)


def test_a_look_is_shown_again_as_it_was():
    found = Measurement(0.5, -np.inf, 0.7, 4, 9, np.inf, True)
    look = look_at({"basis": "", "units": 4, "level": 0.01}, found, "supported", found, 0.25)
    assert as_shown(look) == (found, 0.25)


def scores(random):
    """Half of the variance is from the classes."""
    return random.normal(size=10)[np.array(SUBSETS)].sum(1) / 2 + random.normal(size=len(SUBSETS))


@pytest.mark.parametrize("count", [21, 70])
def test_every_start_of_the_order_is_even_over_classes_and_scores(count):
    screened = scores(np.random.default_rng(0))
    order = balanced_order(SUBSETS, tuple(screened))
    assert sorted(order) == list(SUBSETS)
    uses = Counter(label for subset in order[:count] for label in subset)
    assert max(uses.values()) - min(uses.values()) <= 3
    stratum = dict(zip(SUBSETS, screened.argsort().argsort() * STRATA // 210, strict=True))
    assert set(Counter(map(stratum.get, order[:count])).values()) == {count // STRATA}


@pytest.mark.statistics
@pytest.mark.parametrize(("r", "count"), [(0, 20), (0.7, 20), (0.7, 70)])
def test_that_sample_needs_no_weights(r, count):
    random, covered, misses = np.random.default_rng(0), [], []
    for _ in range(150):
        before = scores(random)
        after = r * before + (1 - r**2) ** 0.5 * scores(random)
        chosen = balanced_order(SUBSETS, tuple(before))[:count]
        rows = list(map(SUBSETS.index, chosen))
        found = correlate(before[rows], after[rows], classes=chosen)
        covered.append(found.low < r < found.high)
        misses.append(found.pearson - np.corrcoef(before, after)[0, 1])
    assert np.mean(covered) > 0.92
    assert abs(np.mean(misses)) < 0.04
