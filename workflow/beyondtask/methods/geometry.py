"""How spread out features of shape (samples, dim) are, measured without anchors."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import entropy


def histogram_entropy(features: NDArray[np.floating], bins: int = 10) -> float:
    """In bits, of all the values together, in equal bins from the least to the greatest.

    >>> histogram_entropy(np.array([[0.0, 1.0], [1.0, 0.0]]))
    1.0
    """
    above_least = features.astype(np.float64) - features.min()
    return float(entropy(np.histogram(above_least, bins)[0], base=2))


def effective_rank(features: NDArray[np.floating]) -> float:
    """exp H of the centred features' singular values (Roy and Vetterli, 2007); 0 if constant."""
    if not np.ptp(features, axis=0).any():
        return 0.0
    centred = features - features.mean(0, dtype=np.float64)
    singular_values = np.sqrt(np.linalg.eigvalsh(centred.T @ centred).clip(min=0))
    return float(np.exp(entropy(singular_values)))
