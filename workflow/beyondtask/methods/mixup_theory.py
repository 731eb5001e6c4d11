"""The function that Local Mixup leads to in one dimension (Sections 3.3 and 3.4).

Each comes as the thesis prints it and as it should be. The thesis gives every segment through a
point the same say there. But a pair spreads its mass over its whole segment, so with uniform λ its
say is one over its length.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def optimal_function(
    x: ArrayLike, y: ArrayLike, at: ArrayLike, epsilon: float = math.inf, *, printed: bool = False
) -> Array:
    """f* between the samples, under the squared or cross-entropy loss; with `printed`, Eq 8.

    It is NaN where no segment of length at most `epsilon` passes. It jumps at the samples, where
    this gives its limit from the right.

    >>> optimal_function([0, 1, 2], [0, 1, 0], [0.5], printed=True)
    array([0.25])
    >>> optimal_function([0, 1, 2], [0, 1, 0], [0.5])
    array([0.33333333])
    """
    inputs, targets = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    lengths = inputs - inputs[:, None]
    left, right = np.nonzero((lengths > 0) & (lengths <= epsilon))
    length = lengths[left, right]
    places = np.asarray(at, dtype=float)[..., None]
    share = (places - inputs[left]) / length
    say = ((inputs[left] <= places) & (places < inputs[right])) / (1 if printed else length)
    with np.errstate(invalid="ignore"):
        return (say * ((1 - share) * targets[left] + share * targets[right])).sum(-1) / say.sum(-1)


def lattice_kernel(K: int, *, printed: bool = False) -> Array:
    """The weights of y[i − K + 1], ..., y[i + K − 1] in f*(i), on the integers at threshold K.

    With `printed` these are Eq 10 and 11. Otherwise they give the limit of `optimal_function`.

    >>> lattice_kernel(2, printed=True), lattice_kernel(2)
    (array([0.1, 0.8, 0.1]), array([0.125, 0.75 , 0.125]))
    """
    if K < 1:
        raise ValueError(f"K must be at least 1, not {K}")
    lengths = np.arange(1, K + 1)[:, None]
    offsets = np.abs(np.arange(1 - K, K))
    # Of the segments of each length that pass through i, one ends at each nearer offset.
    shares = (lengths - offsets).clip(min=0) / lengths
    weights = (shares * (1 + (offsets == 0)) if printed else shares / lengths).sum(0)
    return weights / weights.sum()


def periodic_bias_and_variance(
    y: ArrayLike, K: int, *, printed: bool = False
) -> tuple[float, float]:
    """Definition 14 on a circle that segments wrap around without limit, as Theorem 2 needs.

    Its "squared bias" is the training error, and its variance is taken over the inputs.
    """
    targets = np.asarray(y, dtype=float)
    neighbours = (np.arange(len(targets))[:, None] + np.arange(1 - K, K)) % len(targets)
    fitted = targets[neighbours] @ lattice_kernel(K, printed=printed)
    return float(np.mean((fitted - targets) ** 2)), float(fitted.var())


def iid_variance(K: int, *, printed: bool = False) -> float:
    """Var f*(i) / σ² for independent targets (Theorem 3)."""
    return float(np.sum(lattice_kernel(K, printed=printed) ** 2))
