"""Against closed forms for Gaussians."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from beyondtask.methods import distances
from beyondtask.methods.transferability import h_score, log_me

MEANS = np.array([[0.0, 0.0], [2.0, -1.0]])
COVARIANCES = np.array([[[1.0, 0.3], [0.3, 0.5]], [[2.0, -0.6], [-0.6, 1.5]]])
GAP = MEANS[1] - MEANS[0]


def gaussians(count):
    random = np.random.default_rng(0)
    return [
        random.multivariate_normal(*both, count) for both in zip(MEANS, COVARIANCES, strict=True)
    ]


def test_kl_in_both_directions():
    x, y = gaussians(100_000)
    p, q = map(
        torch.distributions.MultivariateNormal,
        map(torch.tensor, MEANS),
        map(torch.tensor, COVARIANCES),
    )
    for samples, exact in (((x, y), (p, q)), ((y, x), (q, p))):
        expected = torch.distributions.kl_divergence(*exact).item()
        assert distances.gaussian_kl(*samples, shrinkage=0) == pytest.approx(expected, rel=0.02)


def test_transport_on_a_line_and_along_slices():
    x, y = gaussians(20_000)
    expected = np.hypot(2, 2**0.5 - 1)
    assert distances.wasserstein_1d(x[:, 0], y[:5000, 0]) == pytest.approx(expected, rel=0.03)
    angles = np.linspace(0, np.pi, 500, endpoint=False)
    unit = np.stack([np.cos(angles), np.sin(angles)])
    spreads = np.sqrt(np.einsum("da,kde,ea->ka", unit, COVARIANCES, unit))
    expected = np.sqrt(np.mean((GAP @ unit) ** 2 + np.diff(spreads, axis=0) ** 2))
    assert distances.sliced_wasserstein(x[:3000], y[:3000]) == pytest.approx(expected, rel=0.06)


def test_sinkhorn_approaches_the_bures_distance():
    x, y = gaussians(1600)
    one, other = np.cov(x.T), np.cov(y.T)
    bures = np.trace(one + other - 2 * sqrtm(sqrtm(one) @ other @ sqrtm(one)))
    shift = np.square(x.mean(0) - y.mean(0)).sum()
    assert bures > 0.5
    assert distances.sinkhorn_divergence(x, y, blur=0.3) == pytest.approx(shift + bures, abs=0.1)


def test_mmd_under_a_gaussian_kernel():
    def mean_kernel(gap, covariance):
        widened = 1.5**2 * np.eye(2) + covariance
        return (
            1.5**2
            / np.linalg.det(widened) ** 0.5
            * np.exp(-gap @ np.linalg.solve(widened, gap) / 2)
        )

    within = sum(mean_kernel(np.zeros(2), 2 * covariance) for covariance in COVARIANCES)
    expected = within - 2 * mean_kernel(GAP, COVARIANCES.sum(0))
    assert distances.squared_mmd(*gaussians(2000), 1.5) == pytest.approx(expected, rel=0.06)


@given(seed=st.integers(0, 10**6), dim=st.integers(1, 30))
def test_few_samples_give_finite_distances_that_a_common_shift_leaves_alone(seed, dim):
    x, y = np.random.default_rng(seed).normal(size=(2, 4, dim))
    for distance in (
        distances.gaussian_kl,
        distances.sliced_wasserstein,
        lambda a, b: distances.sinkhorn_divergence(a, b, dim),
        lambda a, b: distances.squared_mmd(a, b, dim**0.5),
    ):
        assert distance(x + 5, y + 5) == pytest.approx(distance(x, y), abs=1e-6)
        assert distance(x, y + 50) > distance(x, x.copy()) - 1e-9


def test_the_h_score_of_two_gaussians():
    labels = torch.arange(2).repeat(50_000)
    x = torch.randn(100_000, 3, generator=torch.Generator().manual_seed(0))
    x[:, 0] += 4 * labels
    assert h_score(x @ torch.eye(3).cumsum(0), labels, shrinkage=0) == pytest.approx(
        4 / 5, abs=0.01
    )


@pytest.mark.parametrize("dim", [3, 12])
def test_log_me_is_the_highest_gaussian_evidence(dim):
    labels = np.arange(30) % 3
    x = np.random.default_rng(0).normal(size=(30, dim)) + 2 * np.eye(3, dim)[labels]

    def best(y):
        def misfit(logs):
            covariance = np.exp(logs[0]) * x @ x.T + np.exp(logs[1]) * np.eye(30)
            return -multivariate_normal(cov=covariance).logpdf(y)

        return -minimize(misfit, [-3, -2]).fun / 30

    expected = np.mean([best(labels == label) for label in range(3)])
    assert log_me(torch.tensor(x), torch.tensor(labels)) == pytest.approx(expected, abs=1e-4)
