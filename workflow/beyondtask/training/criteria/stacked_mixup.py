"""Local Mixup with uniform λ, as the loss of one run of a stack."""

from collections.abc import Callable

from torch import Tensor

from beyondtask.methods.mixup import LocalMixup
from beyondtask.training.stacked import RunLoss


def run_loss(mix: LocalMixup) -> RunLoss:
    def loss(model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, draws: Tensor) -> Tensor:
        return mix.with_draws(model, x, y, partners=draws[:, 0].argsort(), share=draws[0, 1])

    return loss
