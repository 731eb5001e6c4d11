"""Recover a continuous target from a one-dimensional feature (Section 4.4.1)."""

from dataclasses import dataclass

import numpy as np
import ot
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def transport(features: Floats, reference: Floats) -> Floats:
    """Where the optimal transport onto the distribution of `reference` takes each feature.

    That is the mean of the reference over the feature's range of ranks. Ties move together.

    >>> transport(np.array([0.7, -3.0]), np.array([10.0, 20.0, 30.0, 40.0])).tolist()
    [35.0, 15.0]
    """
    sources, which, counts = np.unique(features, return_inverse=True, return_counts=True)
    targets, weights = np.unique(reference.astype(np.float64), return_counts=True)
    mass = counts / counts.sum()
    plan = ot.emd_1d(
        sources.astype(np.float64), targets, mass, weights / weights.sum(), dense=False
    )
    return (plan @ targets / mass)[which]


@dataclass(frozen=True)
class Recovery:
    """blend · transport(sign · feature) + (1 − blend) · the mean target of the sample's class."""

    reference: Floats  # targets whose distribution is taken as known
    sign: int
    blend: float

    @classmethod
    def fit(
        cls, features: Floats, class_means: Floats, targets: Floats, reference: Floats
    ) -> "Recovery":
        """By least squares on validation samples. Each array but `reference` has one value each."""
        moved = {sign: transport(sign * features, reference) for sign in (1, -1)}
        sign = min(moved, key=lambda sign: np.square(moved[sign] - targets).sum())
        step = moved[sign] - class_means
        blend = step @ (targets - class_means) / (step @ step) if step.any() else 0
        return cls(reference, sign, float(np.clip(blend, 0, 1)))

    def predict(self, features: Floats, class_means: Floats) -> Floats:
        """The features are ranked among themselves, as in the thesis, so pass them all at once."""
        moved = transport(self.sign * features, self.reference)
        return self.blend * moved + (1 - self.blend) * class_means
