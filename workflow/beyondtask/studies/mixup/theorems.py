"""What chapter 3 states that needs no training, as printed, checked by computation."""

from functools import cache, partial
from itertools import combinations_with_replacement, pairwise

import numpy as np
from scipy.spatial.distance import cdist

from beyondtask.analysis.quantities import SHARE
from beyondtask.methods.mixup_theory import (
    iid_variance,
    lattice_kernel,
    optimal_function,
    periodic_bias_and_variance,
)
from beyondtask.studies.mixup.spirals.points import training_pairs
from beyondtask.studies.story import Checked, Theorem

SHARES = (np.arange(2000) + 0.5) / 2000  # uniform λ


def _mixtures(x: list[float], y: list[float], epsilon: float) -> np.ndarray:
    """Inputs and targets that are spread evenly over the segment of every ordered pair."""
    samples = np.array([x, y])
    segments = [
        np.outer(samples[:, i], SHARES) + np.outer(samples[:, j], 1 - SHARES)
        for i, j in combinations_with_replacement(range(len(x)), 2)
        for _ in range(1 if i == j else 2)
        if abs(x[i] - x[j]) <= epsilon
    ]
    return np.concatenate(segments, axis=1)


def lemma_1() -> Checked:
    inputs, targets = _mixtures([0, 1, 2], [0, 1, 0], np.inf)
    best = targets[abs(inputs - 0.5) < 0.01].mean()  # the squared loss is least at the mean
    [printed] = optimal_function([0, 1, 2], [0, 1, 0], [0.5], printed=True)
    return Checked(
        abs(best - printed) < 1e-3,
        f"For x = (0, 1, 2) and y = (0, 1, 0), Eq 8 gives {printed:.3f} at 0.5, and the loss is "
        f"least at {best:.3f}.",
    )


def piecewise_linear() -> Checked:
    random, bends = np.random.RandomState(0), []
    for _ in range(100):
        x, y = np.sort(random.rand(6)), random.rand(6)
        inside = [np.linspace(left, right, 7)[1:-1] for left, right in pairwise(x)]
        bends.append(abs(np.diff(optimal_function(x, y, inside), 2)).max())
    evidence = f"On 100 random datasets the largest bend between samples is {max(bends):.0e}."
    return Checked(bool(max(bends) < 1e-9), evidence)


def continuous() -> Checked:
    left, right = optimal_function([0, 1, 2, 3], [0, 1, 0, 0], [1 - 1e-9, 1], printed=True)
    return Checked(
        abs(left - right) < 1e-6,
        f"For x = (0, 1, 2, 3) and y = (0, 1, 0, 0), Eq 8 goes from {left:.3f} to "
        f"{right:.3f} at 1.",
    )


def lemma_2() -> Checked:
    gap = max(abs(lattice_kernel(K, printed=True).sum() - 1) for K in range(1, 101))
    evidence = f"For K up to 100, the weights of Eq 10 sum to 1 within {gap:.0e}."
    return Checked(bool(gap < 1e-9), evidence)


def lemma_3() -> Checked:
    y, K = np.array([1, -1, 0]), 4
    k = np.arange(1, K)
    term = ((K - k) * y[-k % len(y)] + k * y[(K - k) % len(y)]).sum() / K
    return Checked(
        bool(abs(term) <= abs(K * y.mean())),
        f"For y = (1, −1, 0) the mean is 0, so both bounds of Eq 16 are 0, and A₄ is {term:g}. The "
        "error term should be bounded by the size of the targets, not by their mean.",
    )


def theorem_2() -> Checked:
    y = np.random.RandomState(0).rand(7)
    biases, variances = np.transpose(
        [periodic_bias_and_variance(y, K, printed=True) for K in range(1, 301)]
    )
    falls = bool((np.diff(variances) <= 1e-12).all())
    return Checked(
        falls and variances[-1] < 1e-3 * y.var() and abs(biases[-1] / y.var() - 1) < 0.05,
        f"For 7 random targets, from K = 1 to 300 the variance goes from {variances[0]:.3f} to "
        f"{variances[-1]:.0e}, and the squared bias to {biases[-1] / y.var():.1%} of its limit. "
        "Segments must wrap round the circle without limit.",
    )


def theorem_3() -> Checked:
    outside = [K for K in range(1, 301) if not 16 / K**2 <= iid_variance(K, printed=True) <= 8 / K]
    last = max(outside, default=0)
    return Checked(last < 100, f"The bounds fail up to K = {last}, and hold from there to 300.")


def theorem_4() -> Checked:
    mixtures = (_mixtures([0, 1, 3], [0, 1, 0], epsilon) for epsilon in (np.inf, 1))
    mixup, local = (np.polyfit(inputs, targets, 1)[0] for inputs, targets in mixtures)
    return Checked(
        abs(mixup - local) < 1e-4,
        f"For x = (0, 1, 3) and y = (0, 1, 0), the best slope is {mixup:.4f} under Mixup and "
        f"{local:.4f} at a threshold of 1.",
    )


def _mixed(points: np.ndarray, epsilon: float) -> np.ndarray:
    """Eleven points on the segment of each pair that is near enough."""
    first, second = np.nonzero(np.triu(cdist(points, points) <= epsilon))
    return np.linspace(points[first], points[second], 11).reshape(-1, points.shape[1])


def theorem_5() -> Checked:
    bounds = [
        [1 / cdist(_mixed(one, e), _mixed(other, e)).min() for e in np.linspace(0, 6, 7)]
        for one, other in np.random.RandomState(0).randn(20, 2, 6, 5)
    ]
    falls = int((np.diff(bounds) < -1e-9).sum())
    evidence = (
        f"On 20 random datasets and 7 thresholds, Q(D) falls {falls} times. It can stay level."
    )
    return Checked(not falls, evidence)


@cache
def _shares_within_classes() -> list[float]:
    return [
        100 * within[lengths <= epsilon].mean()
        for lengths, within in map(training_pairs, ("released", "thesis"))
        for epsilon in np.arange(1, 9) / 2
    ]


def pair_share(kind: str, published: float) -> Checked:
    """The thesis does not give its ε, so any that it sweeps may match, under either noise."""
    shares = [share if kind == "intra" else 100 - share for share in _shares_within_classes()]
    nearest = min(shares, key=lambda share: abs(share - published))
    return Checked(
        abs(nearest - published) < 100 * SHARE.absolute,
        f"For ε from 0.5 to 4 and either noise, it runs from {min(shares):.0f} to "
        f"{max(shares):.0f}, and the nearest is shown. The thesis may have swapped the two shares.",
        nearest,
    )


THEOREMS = [
    *(
        Theorem(
            "Section 3.6.2",
            f"Share of {kind}-class pairs on the spirals (%)",
            partial(pair_share, kind, share),
            str(share),
        )
        for kind, share in (("intra", 30), ("inter", 70))
    ),
    Theorem("Lemma 1", "Eq 8 minimises the Mixup loss in one dimension", lemma_1),
    Theorem("Theorem 1", "The minimiser is linear between samples", piecewise_linear),
    Theorem("Theorem 1", "The minimiser is continuous", continuous),
    Theorem("Lemma 2", "On a circle, the minimiser keeps the mean of the targets", lemma_2),
    Theorem("Lemma 3", "A_K is K times the mean target, up to a multiple of that", lemma_3),
    Theorem("Theorem 2", "On a circle, a wider threshold trades variance for bias", theorem_2),
    Theorem("Theorem 3", "The variance ends up between 16σ²/K² and 8σ²/K", theorem_3),
    Theorem("Theorem 4", "A linear model is the same under Mixup and Local Mixup", theorem_4),
    Theorem("Theorem 5", "The Lipschitz bound Q(D) does not fall as ε grows", theorem_5),
]
