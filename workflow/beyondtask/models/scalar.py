"""Layers that leave a network a single feature."""

import torch
from torch import Tensor, nn


class ChannelMean(nn.Module):
    """(batch, channels) to (batch, 1): the mean, through a learned affine map."""

    def __init__(self, shift_first: bool = False) -> None:
        """The author's shifts first, which gives Adam other steps."""
        super().__init__()
        self.shift_first = shift_first
        self.scale, self.shift = nn.Parameter(torch.ones(1)), nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        # Samples are ranked by this value, and bf16 would tie many of them.
        mean = features.float().mean(1, keepdim=True)
        if self.shift_first:
            return (mean + self.shift) * self.scale
        return mean * self.scale + self.shift


class Projection(nn.Linear):
    """For pretrained features, whose mean says little."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim, 1)

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())
