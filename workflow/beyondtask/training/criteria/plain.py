"""Cross-entropy on the samples as they are."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


class Criterion(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, _: torch.Generator) -> Tensor:
        return cross_entropy(model(x), y)
