"""Label smoothing as in Eq 30: 1 − σ on the true class, and σ / (c − 1) on each other one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


def smoothed(logits: Tensor, y: Tensor, smoothing: float, reduction: str = "mean") -> Tensor:
    classes = logits.shape[1]  # torch spreads its share over the true class too
    spread = smoothing * classes / (classes - 1)
    return cross_entropy(logits, y, label_smoothing=spread, reduction=reduction)


class Criterion(nn.Module):
    def __init__(self, model: nn.Module, smoothing: float) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, _: torch.Generator) -> Tensor:
        return smoothed(model(x), y, self.smoothing)
