"""The confidence penalty (Pereyra et al., 2017): minus the outputs' entropy, in nats."""

import torch
from torch import Tensor, nn
from torch.nn.functional import nll_loss


class Criterion(nn.Module):
    def __init__(self, model: nn.Module, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, _: torch.Generator) -> Tensor:
        logs = model(x).float().log_softmax(1)
        return nll_loss(logs, y) + self.weight * _minus_entropy(logs)


class Penalty(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()

    def forward(self, features: Tensor, logits: Tensor, _: torch.Generator) -> Tensor:
        return _minus_entropy(logits.float().log_softmax(1))


def _minus_entropy(logs: Tensor) -> Tensor:
    return (logs.exp() * logs).sum(1).mean()
