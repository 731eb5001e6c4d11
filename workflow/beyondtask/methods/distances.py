"""Distances between two distributions, from samples (count, dim) of each.

>>> x = np.array([[0.0], [1.0], [2.0]])
>>> float(wasserstein_1d(x[:, 0], x[:, 0] + 3)), round(gaussian_kl(x, x + 3, shrinkage=0), 6)
(3.0, 4.5)
"""

import numpy as np
import ot
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

Array = NDArray[np.float64]


def gaussian_kl(x: Array, y: Array, shrinkage: float = 0.1) -> float:
    """KL(p ‖ q), in nats, between the Gaussians that are fitted to `x` and to `y`.

    Each covariance moves by `shrinkage` toward a sphere of their mean variance, so that few samples
    do not make the divergence infinite.
    """
    covariances = [np.atleast_2d(np.cov(samples, rowvar=False)) for samples in (x, y)]
    dim = len(covariances[0])
    sphere = np.eye(dim) * (sum(map(np.trace, covariances)) / (2 * dim) or 1)
    p, q = (np.linalg.cholesky((1 - shrinkage) * c + shrinkage * sphere) for c in covariances)
    whitened = solve_triangular(q, np.column_stack([p, x.mean(0) - y.mean(0)]), lower=True)
    log_ratio = np.log(np.diag(q)).sum() - np.log(np.diag(p)).sum()
    return float((np.square(whitened).sum() - dim) / 2 + log_ratio)


def wasserstein_1d(x: Array, y: Array) -> Array:
    """W₂, exactly, by sorting. Further axes after the first are further problems."""
    return np.sqrt(ot.wasserstein_1d(x, y, p=2))


def sliced_wasserstein(x: Array, y: Array, slices: int = 256, seed: int = 0) -> float:
    """The root mean square of W₂ along random directions."""
    directions = np.random.RandomState(seed).randn(x.shape[1], slices)
    directions /= np.linalg.norm(directions, axis=0)
    return float(np.sqrt(np.square(wasserstein_1d(x @ directions, y @ directions)).mean()))


def sinkhorn_divergence(x: Array, y: Array, blur: float) -> float:
    """An estimate of W₂²: OT(x, y) − (OT(x, x) + OT(y, y)) / 2.

    OT is the cost of the plan that minimises the squared distance plus `blur` times its negative
    entropy. In many dimensions that cost is large even within one distribution, so it is taken off.
    """

    def cost(one: Array, other: Array) -> float:
        costs, uniform = ot.dist(one, other), (ot.unif(len(one)), ot.unif(len(other)))
        # Neither shift alters the plan, and they keep every row and column from underflowing.
        shifted = costs - costs.min(1, keepdims=True)
        plan = ot.sinkhorn(*uniform, shifted - shifted.min(0), blur, stopThr=1e-6, warn=False)
        return float((plan * costs).sum())

    # Halves, because a sample would otherwise be matched with itself at no cost.
    (x0, x1), (y0, y1) = ((samples[::2], samples[1::2]) for samples in (x, y))
    return (cost(x0, y1) + cost(y0, x1) - cost(x0, x1) - cost(y0, y1)) / 2


def squared_mmd(x: Array, y: Array, bandwidth: float) -> float:
    """The unbiased estimate of MMD² under the kernel exp(−‖a − b‖² / (2 bandwidth²))."""

    def mean_kernel(one: Array, other: Array, same: bool) -> float:
        kernel = np.exp(-ot.dist(one, other) / (2 * bandwidth**2))
        return (kernel.sum() - same * kernel.trace()) / (kernel.size - same * len(one))

    return float(mean_kernel(x, x, True) + mean_kernel(y, y, True) - 2 * mean_kernel(x, y, False))


def median_distance(x: Array) -> float:
    """The usual bandwidth."""
    return float(np.median(cdist(x, x)[np.triu_indices(len(x), 1)]))
