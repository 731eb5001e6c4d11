"""Sections 3.3 and 3.4: what holds, and counterexamples to what does not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beyondtask.methods.mixup_theory import (
    iid_variance,
    lattice_kernel,
    optimal_function,
    periodic_bias_and_variance,
)

signals = st.lists(st.floats(-5, 5), min_size=2, max_size=9)


@pytest.mark.parametrize("epsilon", [1.5, 2.5, np.inf])
def test_the_corrected_function_is_the_mean_target_of_the_mixtures_and_equation_8_is_not(epsilon):
    x, y, rng = np.array([0, 1, 2, 3.5]), np.array([0, 1, 0, 2]), np.random.default_rng(0)
    (i, j), share = rng.integers(4, size=(2, 10**6)), rng.random(10**6)
    mixed_x, mixed_y = (share * v[i] + (1 - share) * v[j] for v in (x, y))
    at = [0.5, 1.25, 3.0]
    kept = [(abs(x[i] - x[j]) <= epsilon) & (abs(mixed_x - place) < 0.05) for place in at]
    means = [mixed_y[rows].mean() for rows in kept]
    np.testing.assert_allclose(optimal_function(x, y, at, epsilon), means, atol=0.01)
    printed = optimal_function(x, y, at, epsilon, printed=True)
    assert np.allclose(printed, means, atol=0.03) == (
        epsilon == 1.5
    )  # there, segments never overlap


@pytest.mark.parametrize(("printed", "limits"), [(True, (1 / 3, 1 / 2)), (False, (6 / 11, 9 / 14))])
def test_theorem_1_is_piecewise_linear_but_not_continuous(printed, limits):
    def f(at):
        return optimal_function([0, 1, 2, 3], [0, 1, 0, 0], at, printed=printed)

    assert f([1 - 1e-9, 1 + 1e-9]) == pytest.approx(limits)
    np.testing.assert_allclose(np.diff(f(np.linspace(1.1, 1.9, 5)), 2), 0, atol=1e-12)


def test_where_no_segment_passes_it_is_undefined():
    assert np.isnan(optimal_function([0, 1, 5], [0, 1, 0], [-1, 3], epsilon=2)).all()


@given(K=st.integers(1, 6), seed=st.integers(0, 99))
def test_the_kernels_are_equation_10_and_the_true_limit(K, seed):
    x = np.arange(-8, 9)
    y = np.random.default_rng(seed).normal(size=17)
    around = y[8 + 1 - K : 8 + K]
    S = sum(
        ((n - k) * y[8 - k] + k * y[8 + n - k]) / n for n in range(1, K + 1) for k in range(1, n)
    )
    equation_10 = (2 * K * y[8] + S) / (K * (K + 3) / 2)
    assert around @ lattice_kernel(K, printed=True) == pytest.approx(equation_10)
    limits = optimal_function(x, y, [-1e-9, 1e-9], epsilon=K)
    np.testing.assert_allclose(limits, around @ lattice_kernel(K), atol=1e-6)


@given(y=signals, printed=st.booleans())
def test_theorem_2_goes_from_the_data_to_their_mean(y, printed):
    variance = np.var(y)
    assert periodic_bias_and_variance(y, 1, printed=printed) == pytest.approx((0, variance))
    limit = periodic_bias_and_variance(y, 600, printed=printed)
    assert limit == pytest.approx((variance, 0), abs=0.08 * variance + 1e-9)


def test_a_threshold_of_n_leaves_some_variance():
    found = [periodic_bias_and_variance([1, 0, 0, 0], K, printed=True)[1] for K in range(1, 5)]
    assert found == pytest.approx([3 / 16, 41 / 400, 227 / 3888, 163 / 4704])


def test_theorem_3s_lower_bound_only_holds_from_12():
    variances = {K: iid_variance(K, printed=True) for K in range(1, 200)}
    assert [variances[K] for K in (1, 2, 3)] == pytest.approx([1, 33 / 50, 701 / 1458])
    assert [K for K, variance in variances.items() if variance < 16 / K**2] == list(range(1, 12))
    assert all(variance <= 8 / K for K, variance in variances.items())
    assert 1000 * iid_variance(1000, printed=True) == pytest.approx(28 / 27, abs=0.01)
