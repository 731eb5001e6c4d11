import math
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from beyondtask.methods import lipschitz
from beyondtask.methods.mixup import lipschitz_lower_bound

SKEW = [[1, 0, 0], [-1, 0, 0], [0, 1, 1], [0, -1, 1]]


def smallest_gap(x, y, epsilon, point_to_segment):
    """Bounded least squares on every two segments of different classes."""
    segments = [
        (i, j)
        for i, j in combinations_with_replacement(range(len(x)), 2)
        if y[i] == y[j] and math.dist(x[i], x[j]) <= epsilon
    ]
    return min(
        np.linalg.norm(
            lsq_linear(np.c_[x[b] - x[a], x[c] - x[d]], x[c] - x[a], (0, 1), method="bvls").fun
        )
        for (a, b), (c, d) in product(segments, repeat=2)
        if y[a] != y[c] and (a == b or not point_to_segment)
    )


@given(
    seed=st.integers(0, 9999),
    dim=st.integers(1, 5),
    on_a_grid=st.booleans(),  # for repeated points, and parallel and touching segments
    epsilon=st.sampled_from([0, 1.5, 3, math.inf]),
    point_to_segment=st.booleans(),
)
def test_it_equals_a_search_over_all_segments(seed, dim, on_a_grid, epsilon, point_to_segment):
    y = np.array([4, 4, 4, 4, -1, -1, -1, 9])
    x = np.random.default_rng(seed).normal(size=(8, dim)) + y[:, None] / 2
    x = x.round() if on_a_grid else x
    found = lipschitz_lower_bound(x, y, epsilon, point_to_segment=point_to_segment)
    assert 1 / found == pytest.approx(smallest_gap(x, y, epsilon, point_to_segment), abs=1e-7)


def test_two_skew_segments(device):
    x, y = torch.tensor(SKEW, device=device), [0, 0, 1, 1]
    assert lipschitz_lower_bound(x, y, 1.999) == pytest.approx(1 / math.sqrt(3))
    assert lipschitz_lower_bound(x, y, 2) == pytest.approx(1)
    assert lipschitz_lower_bound(x, y, 2, point_to_segment=True) == pytest.approx(1 / math.sqrt(2))


@given(seed=st.integers(0, 999))
def test_crossing_segments_give_infinity_wherever_they_lie(seed):
    rng = np.random.default_rng(seed)
    u, v, centre = rng.normal(size=(3, 20))
    x = np.array([u, -0.3 * u, v, -2 * v]) + 100 * centre
    assert lipschitz_lower_bound(x, [0, 0, 1, 1], math.inf) == math.inf


def test_it_never_falls_as_epsilon_grows_and_does_not_depend_on_blocks(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(30, 3, 2, 2)), np.arange(30) % 3
    bounds = [lipschitz_lower_bound(x, y, epsilon) for epsilon in range(9)]
    assert bounds == sorted(bounds)
    assert bounds[0] < bounds[-1]
    monkeypatch.setattr(lipschitz, "BLOCK", 7)
    assert lipschitz_lower_bound(x, y, 8) == pytest.approx(bounds[-1])


@pytest.mark.parametrize(
    ("per_class", "classes", "epsilon", "message"),
    [
        (2, 2, -1, "epsilon must be at least 0"),
        (2, 1, 1, "at least two classes"),
        (5001, 2, 1, "take at most 5,000"),
        (1000, 2, 1, r"2\.5e\+11 comparisons"),
    ],
)
def test_bad_or_endless_requests_are_refused(per_class, classes, epsilon, message):
    labels = np.repeat(np.arange(classes), per_class)
    with pytest.raises(ValueError, match=message):
        lipschitz_lower_bound(labels[:, None] * 9.0, labels, epsilon)
