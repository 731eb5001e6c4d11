from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from beyondtask.methods.separability import PairHeads, Separation
from beyondtask.methods.separation import pair_errors


@pytest.mark.parametrize("epsilon", [0.01, 0.025, 0.05, 0.1])
def test_the_search_is_close_to_exhaustive_on_ten_digits(epsilon):
    x, y = load_digits(return_X_y=True)
    found = PairHeads.fit(x[:1200], y[:1200]).separation(x[1200:], y[1200:], epsilon)
    gaps = [
        max(map(found.separability, combinations(range(10), size)))
        - found.separability(found.best_subset(size))
        for size in range(2, 11)
    ]
    assert gaps.count(0) >= 8
    assert max(gaps) <= 1


@given(seed=st.integers(0, 10**6), size=st.integers(2, 8))
def test_no_single_swap_improves_what_is_found(seed, size):
    positives = np.random.default_rng(seed).integers(0, 11, (28, 8))
    found = Separation(positives, [10] * 8, range(0, 80, 10), epsilon=0.1)
    best = set(found.best_subset(size, starts=1))
    assert len(best) == size
    for dropped in best:
        for added in set(found.classes) - best:
            assert found.separability(best - {dropped} | {added}) <= found.separability(best)


@given(
    seed=st.integers(0, 10**6),
    largest=st.sampled_from([1, 10, 11, 12, 181, 182, 50_000, 10**6]),
    epsilon=st.sampled_from([1e-9, 0.01, 0.05, 0.1, 1 / 3, 0.5]),
)
def test_packed_bits_are_the_errors_below_epsilon_exactly(seed, largest, epsilon):
    random = np.random.default_rng(seed)
    totals = np.r_[largest, largest, random.integers(1, largest + 1, 4)]
    positives = np.rint(random.integers(0, 11, (15, 6)) / 10 * totals).astype(int)
    found = Separation(positives, totals, range(6), epsilon)
    for head, errors in zip(found.heads, pair_errors(positives, totals), strict=True):
        expected = [pair for pair, e in zip(found.pairs, errors, strict=True) if e < epsilon]
        assert found.separated_pairs(head) == expected


def test_an_impossible_size_is_refused():
    with pytest.raises(ValueError, match="a size from 2 to 2"):
        Separation([[0, 1]], [1, 1], [0, 1], 0.1).best_subset(3)
