"""Fixed standardisation, as the first layer of a network."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn


class Normalise(nn.Module):
    """(x − mean) / std per channel. A grey image is repeated over the channels."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("std", torch.tensor(std)[:, None, None])

    @classmethod
    def of(cls, facts: Mapping[str, Any], settings: Mapping[str, Any]) -> Self:
        """As measured on the prepared dataset, unless a run's settings fix the constants."""
        constants = settings.get("standardisation", facts)
        return cls(constants["mean"], constants["std"])

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
