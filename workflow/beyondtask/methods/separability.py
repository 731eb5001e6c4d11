"""Screen subsets of classes by how many pairs their heads separate (Section 5.3).

>>> features = [[-2.0], [-1.9], [0.0], [0.1], [2.0], [2.1]]
>>> labels = [0, 0, 3, 3, 5, 5]
>>> heads = PairHeads.fit(features, labels, C=10.0)
>>> found = heads.separation([[-2.1], [0.2], [1.9]], [0, 3, 5], epsilon=0.05)
>>> found.separated_pairs([0, 3])
[(0, 3), (0, 5)]
>>> found.separability([0, 3, 5]), found.fundamental_number()
(3, 2)
"""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from beyondtask.methods.pairs import LinearHeads
from beyondtask.methods.pairwise_logistic import fit_pair_heads
from beyondtask.methods.samples import checked_samples
from beyondtask.methods.separation import Pair, Separation

__all__ = ["PairHeads", "Separation"]


@dataclass(frozen=True, eq=False)
class PairHeads:
    """One hyperplane ⟨w, x⟩ + b per pair of classes, positive on the side of the larger label."""

    classes: tuple[int, ...]
    weight: Tensor  # (pairs, dim)
    bias: Tensor  # (pairs,)
    _fitted: LinearHeads | None = field(default=None, init=False, repr=False)  # may score quicker

    @property
    def pairs(self) -> list[Pair]:
        """The pair of labels behind each row of `weight`."""
        return list(combinations(self.classes, 2))

    @classmethod
    def fit(
        cls,
        features: Tensor | ArrayLike,
        labels: Tensor | ArrayLike,
        C: float = 1.0,
        *,
        tolerance: float = 1e-2,
        max_iterations: int = 2000,
    ) -> Self:
        """Fit logistic heads on features (samples, dim) and integer labels (samples,).

        `C` and the unpenalised bias are as in scikit-learn's `LogisticRegression`. `tolerance`
        bounds the relative error of each weight vector. The work is done on the device of
        `features`, in float64 if they are and in float32 otherwise.
        """
        if not 0 < C < math.inf:
            raise ValueError(f"C must be a positive number, not {C}")
        x, y = checked_samples(features, labels)
        classes, positions = y.unique(return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"expected at least two classes, found {classes.tolist()}")
        fitted = fit_pair_heads(
            x, positions, C=C, tolerance=tolerance, max_iterations=max_iterations
        )
        heads = cls(tuple(classes.tolist()), fitted.weight, fitted.bias)
        object.__setattr__(heads, "_fitted", fitted)
        return heads

    def separation(
        self, features: Tensor | ArrayLike, labels: Tensor | ArrayLike, epsilon: float = 0.05
    ) -> Separation:
        """Measure every head on every pair, on held-out samples of the same classes."""
        x, y = checked_samples(features, labels)
        if x.shape[1] != self.weight.shape[1]:
            raise ValueError(f"expected {self.weight.shape[1]} features a sample, not {x.shape[1]}")
        if unknown := set(y.unique().tolist()).difference(self.classes):
            raise ValueError(f"the heads were not fitted on the labels {sorted(unknown)}")
        positions = torch.searchsorted(y.new_tensor(self.classes), y.contiguous())
        count = len(self.classes)
        heads = self._fitted or LinearHeads(self.weight, self.bias)
        positives = heads.count_positives(x, positions, count)
        totals = positions.bincount(minlength=count)
        return Separation(positives.cpu().numpy(), totals.cpu().numpy(), self.classes, epsilon)
