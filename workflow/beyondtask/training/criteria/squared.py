"""The squared error between the class probabilities and the one-hot label."""

import torch
from torch import Tensor, nn


class Criterion(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, _: torch.Generator) -> Tensor:
        probabilities = model(x).float().softmax(1)
        one_hot = torch.zeros_like(probabilities).scatter_(1, y[:, None], 1)
        return (probabilities - one_hot).square().sum(1).mean()
