import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from beyondtask.methods import order
from beyondtask.methods.separability import PairHeads
from beyondtask.methods.separation import Separation, pair_errors


def hyperplanes(classes, weight, bias):
    return PairHeads(classes, torch.tensor(weight).double(), torch.tensor(bias).double())


def powerset(items, least=0):
    return [list(s) for n in range(least, len(items) + 1) for s in combinations(items, n)]


@st.composite
def separations(draw):
    classes = sorted(draw(st.sets(st.integers(-9, 99), min_size=2, max_size=5)))
    totals = [draw(st.integers(1, 20)) for _ in classes]
    positives = [
        [draw(st.sampled_from([0, total]) | st.integers(0, total)) for total in totals]
        for _ in combinations(classes, 2)
    ]
    return Separation(positives, totals, classes, draw(st.sampled_from([0.05, 0.1, 0.25])))


def separated_by_each_head(found):
    """Definition 25 in exact fractions, trying both orientations."""
    sets = {}
    for head, counts in zip(found.heads, found.positives.tolist(), strict=True):
        rate = dict(zip(found.classes, map(Fraction, counts, found.totals.tolist()), strict=True))
        sets[head] = {
            (i, j)
            for i, j in found.pairs
            if min(1 - rate[i] + rate[j], 1 - rate[j] + rate[i]) / 2 < Fraction(str(found.epsilon))
        }
    return sets


@given(separations())
def test_separabilities_equal_a_brute_force_count(found):
    sets = separated_by_each_head(found)
    for subset in powerset(found.classes):
        heads = list(combinations(subset, 2))
        expected = set().union(*(sets[head] for head in heads))
        assert found.separated_pairs(subset[::-1]) == sorted(expected)
        assert found.separability(subset) == len(expected)
        for label in subset:
            own = set().union(*(sets[head] for head in heads if label in head))
            assert found.class_separability(label, subset) == len(own)


@given(separations())
def test_the_order_follows_its_definitions(found):
    sets = separated_by_each_head(found)
    groups = found.equivalence_classes()
    assert sorted(head for group in groups for head in group) == found.pairs
    assert all(sets[head] == sets[group[0]] for group in groups for head in group)
    distinct = [sets[group[0]] for group in groups]
    assert len(set(map(frozenset, distinct))) == len(distinct)
    assert found.hasse_edges() == [
        (i, j)
        for (i, above), (j, below) in product(enumerate(distinct), repeat=2)
        if below < above and not any(below < between < above for between in distinct)
    ]
    assert found.maximal_heads() == [
        head for head, own in sets.items() if own and not any(own < other for other in distinct)
    ]
    assert found.fundamental_pairs() == [
        pair
        for pair, own in sets.items()
        if pair in own and all(other == own for other in distinct if pair in other)
    ]


@given(separations())
def test_the_fundamental_number_is_the_smallest_cover_and_lies_between_its_bounds(found):
    sets = separated_by_each_head(found)
    everything = set().union(*sets.values())
    smallest = next(s for s in powerset(list(sets.values())) if set().union(*s) == everything)
    cover = found.minimum_cover()
    assert (len(cover), set().union(*(sets[head] for head in cover))) == (len(smallest), everything)
    if len(everything) < len(found.pairs):
        assert found.fundamental_number() is None
        return
    assert found.fundamental_number() == len(smallest) >= math.ceil(math.log2(len(found.classes)))
    lower, upper = (
        len({frozenset(sets[head]) for head in heads})
        for heads in (found.fundamental_pairs(), found.maximal_heads())
    )
    assert lower <= len(smallest) <= upper


@given(separations(), st.data())
def test_restricting_forgets_the_other_classes(found, data):
    subset = data.draw(st.sampled_from(powerset(found.classes, least=2)))
    inside = [pair for pair in found.separated_pairs(subset) if set(pair) <= set(subset)]
    assert found.restricted_to(subset).separated_pairs(subset) == inside


def test_theorem_6_fails_for_three_points():
    heads = hyperplanes((0, 1, 2), [[1, 1], [0, 1], [1, 0]], [-1, -1, -1])
    found = heads.separation([[0, 0], [2, 0], [0, 2]], [0, 1, 2])
    assert found.fundamental_pairs() == []
    assert len(found.maximal_heads()) == 3
    assert found.fundamental_number() == 2
    assert [found.separability(pair) for pair in found.pairs] == [2, 2, 2]
    assert found.class_separability(0, [0, 1, 2]) == 3


def test_the_hypercube_of_figure_28_needs_four_heads():
    corners = np.array(list(product([0.0, 1.0], repeat=4)))
    found = PairHeads.fit(corners, np.arange(16), C=100).separation(corners, np.arange(16))
    assert found.fundamental_number() == 4
    edges = [(i, j) for i, j in found.pairs if (i ^ j).bit_count() == 1]
    assert len({tuple(found.separated_pairs(edge)) for edge in edges}) == 4


def test_theorem_7s_upper_bound_is_reached_when_other_classes_are_cut_in_half():
    pairs = list(combinations(range(5), 2))
    positives = [[{i: 0, j: 2}.get(label, 1) for label in range(5)] for i, j in pairs]
    found = Separation(positives, [2] * 5, range(5), epsilon=0.05)
    assert found.fundamental_number() == 10
    assert found.fundamental_pairs() == pairs


def test_theorem_7s_lower_bound_needs_a_small_epsilon():
    assert Separation([[0, 1, 2]] * 3, [2] * 3, range(3), epsilon=0.3).fundamental_number() == 1


@pytest.mark.parametrize(("bias", "error"), [(-1, 0.158655), (1, 0.421347)])
def test_the_gaussian_error_formula(bias, error):
    """The optimum is b/w = −(μ₁ + μ₂)/2; the thesis prints the other sign."""
    root = math.sqrt(2)
    formula = (2 + math.erf(-(bias + 2) / root) - math.erf(-bias / root)) / 4
    assert formula == pytest.approx(error, abs=1e-6)
    quantiles = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    x, y = np.concatenate([quantiles, quantiles + 2])[:, None], np.repeat([0, 1], 20_000)
    found = hyperplanes((0, 1), [[1]], [bias]).separation(x, y)
    assert found.error((0, 1), (0, 1)) == pytest.approx(formula, abs=1e-4)
    fitted = PairHeads.fit(x, y)
    assert (fitted.bias / fitted.weight).item() == pytest.approx(-1, abs=1e-3)


def test_the_error_averages_classes_in_either_orientation():
    assert pair_errors([6, 1000], [10, 1000]) == pair_errors([1000, 6], [1000, 10]) == 0.3


def test_an_error_of_exactly_epsilon_does_not_separate():
    for wrong in range(101):
        assert (
            Separation([[wrong, 900 + wrong]], [1000] * 2, [0, 1], 0.05).separability([0, 1]) == 0
        )
        assert (
            Separation([[wrong, 901 + wrong]], [1001] * 2, [0, 1], 0.05).separability([0, 1]) == 1
        )


def test_a_score_of_zero_is_positive():
    found = hyperplanes((0, 1), [[1]], [0]).separation([[-1.0], [0.0]], [0, 1])
    assert found.positives.tolist() == [[0, 1]]


def test_a_cover_that_is_not_proved_in_time_raises():
    rows = np.random.default_rng(0).random((400, 1500)) < 0.03
    sets = [int("".join("01"[bit] for bit in row.tolist()), 2) for row in rows]
    with pytest.raises(TimeoutError):
        order.cover(sets, time_limit=0.01)


@pytest.mark.parametrize(
    ("subset", "message"), [([0, 9], r"unknown classes \[9\]"), ([1, 1], "each class once")]
)
def test_bad_subsets_are_refused(subset, message):
    with pytest.raises(ValueError, match=message):
        Separation([[0, 1]], [1, 1], [0, 1], 0.05).separability(subset)


@pytest.mark.parametrize("epsilon", [0, 5, math.nan])
def test_bad_thresholds_are_refused(epsilon):
    with pytest.raises(ValueError, match="epsilon must be"):
        Separation([[0, 1]], [1, 1], [0, 1], epsilon)
