"""Mixup and Local Mixup for a classifier, with distances between its inputs or its features."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from beyondtask.methods.mixup import LocalMixup
from beyondtask.models.classifier import Classifier
from beyondtask.training.criteria.smoothing import smoothed


class _HalvedShare(LocalMixup):
    """As in the author's CIFAR-10 notebook: a sample is at most half of its own mixture."""

    def _draw_share(self, generator: torch.Generator | None, device: torch.device) -> Tensor:
        return super()._draw_share(generator, device) / 2


class Criterion(nn.Module):
    def __init__(
        self,
        model: Classifier,
        distance: str,
        halved_share: bool = False,
        smoothing: float = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        embed = partial(_features, model) if distance == "features" else model.normalise
        loss = partial(smoothed, smoothing=smoothing, reduction="none")
        self.mix = (_HalvedShare if halved_share else LocalMixup)(**options, embed=embed, loss=loss)

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, generator: torch.Generator) -> Tensor:
        return self.mix(model, x, y, generator)

    def effective_share(self, _: nn.Module, x: Tensor, y: Tensor) -> float:
        return self.mix.effective_share(x, y)


def _features(model: Classifier, x: Tensor) -> Tensor:
    """In evaluation mode, so that measuring does not move the statistics of batch norm."""
    was_training = model.training
    features = model.eval().features(x)
    model.train(was_training)
    return features
