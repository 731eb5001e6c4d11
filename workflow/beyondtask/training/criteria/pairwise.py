"""One binary cross-entropy per pair of classes (Section 5.3.3)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from beyondtask.methods.pairs import all_pairs


class PairwiseCrossEntropy(nn.Module):
    """The mean loss of each sample under the heads of the pairs that hold its class.

    The model gives a score per pair, in the order of `all_pairs`, positive for the second class.
    """

    pairs: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("pairs", all_pairs(classes), persistent=False)

    def forward(
        self, model: nn.Module, x: Tensor, y: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        first, second = y[:, None] == self.pairs.T[:, None]
        losses = binary_cross_entropy_with_logits(
            model(x).float(), second.float(), reduction="none"
        )
        concerned = first | second
        return (losses * concerned).sum() / concerned.sum()
