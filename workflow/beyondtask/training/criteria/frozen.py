"""The linear probe. Its head is fitted before training starts, so its steps change nothing."""

import torch
from torch import Tensor, nn

from beyondtask.models.classifier import Classifier


class Criterion(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()

    def forward(self, model: Classifier, x: Tensor, y: Tensor, _: torch.Generator) -> Tensor:
        return 0 * model.head.weight.sum()
