"""FIERCE: cross-entropy in nats, minus λ times the features' entropy in bits."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from beyondtask.methods.fierce import FeatureEntropy
from beyondtask.models.classifier import Classifier


class _OfEachSample(FeatureEntropy):
    """As in the author's script for ages, which never adds up the samples that share an anchor.

    Its value is a constant. Its gradient only draws each feature away from the anchor it fell to.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        (low, high), count = self.span, len(self.anchors)
        self.anchors.copy_(low + (high - low) * (torch.arange(count)[:, None] + 0.5) / count)

    def forward(self, features: Tensor, generator: torch.Generator | None = None) -> Tensor:
        assert self.floor
        noisy = self._noisy_logits(features, generator)
        soft = (noisy / self.temperature).softmax(1)
        chosen = torch.zeros_like(soft).scatter_(1, noisy.argmax(1, keepdim=True), 1)
        shares = (chosen + (soft - soft.detach())) / len(noisy)
        return -(shares * (shares + self.floor).log2()).sum() - math.log2(len(self.anchors))


class Criterion(nn.Module):
    def __init__(
        self,
        model: Classifier,
        weight: float,
        rescaled: bool = False,
        of_each_sample: bool = False,
        **options: Any,
    ) -> None:
        """A `rescaled` loss is divided by 1 + λ."""
        super().__init__()
        self.weight, self.rescaled = weight, rescaled
        entropy = _OfEachSample if of_each_sample else FeatureEntropy
        # Like the initial weights, the anchors follow the seed that the run is built under.
        self.entropy = entropy(model.head.in_features, seed=torch.initial_seed(), **options)

    def forward(
        self, model: Classifier, x: Tensor, y: Tensor, generator: torch.Generator
    ) -> Tensor:
        features = model.features(x)
        entropy = self.entropy(features, generator)
        loss = cross_entropy(model.head(features), y) - self.weight * entropy
        return loss / (1 + self.weight) if self.rescaled else loss


class Penalty(nn.Module):
    def __init__(self, model: Classifier, anchors: int) -> None:
        super().__init__()
        self.entropy = FeatureEntropy(
            model.head.in_features, anchors=anchors, seed=torch.initial_seed()
        )

    def forward(self, features: Tensor, logits: Tensor, generator: torch.Generator) -> Tensor:
        return -self.entropy(features, generator)
