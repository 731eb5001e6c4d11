"""Number the pairs of classes, and count samples on the positive side of their heads."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

CHUNK = 192  # samples


def all_pairs(classes: int) -> Tensor:
    """The (k, l) with k < l, shape (pairs, 2), in the order of `itertools.combinations`."""
    return torch.triu_indices(classes, classes, offset=1).T


def count_positives(scores: Tensor, labels: Tensor, classes: int) -> Tensor:
    """From scores (samples, heads), how many of each class are ≥ 0: shape (heads, classes)."""
    counts = torch.zeros(classes, scores.shape[1], dtype=torch.int32, device=scores.device)
    return counts.index_add_(0, labels, (scores >= 0).to(torch.int32)).T


@dataclass(frozen=True, eq=False)
class LinearHeads:
    weight: Tensor  # (heads, dim)
    bias: Tensor  # (heads,)

    def scores(self, features: Tensor) -> Tensor:
        """⟨w, x⟩ + b, shape (samples, heads)."""
        return torch.addmm(self.bias.to(features), features, self.weight.to(features).T)

    def count_positives(self, features: Tensor, labels: Tensor, classes: int) -> Tensor:
        """`count_positives` of their scores, in bounded memory."""
        counts = features.new_zeros(len(self.bias), classes, dtype=torch.int32)
        for x, y in zip(features.split(CHUNK), labels.split(CHUNK), strict=True):
            present, positions = y.unique(return_inverse=True)
            counts[:, present] += (self.scores(x).ge_(0).T @ one_hot(positions).to(x)).int()
        return counts
