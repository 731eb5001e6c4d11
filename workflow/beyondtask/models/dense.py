"""The network for the rows of a table."""

from torch import nn

from beyondtask.models.mlp import mlp


def body(channels: int, width: int = 64) -> tuple[nn.Sequential, int]:
    """Two hidden layers, which end in as many features as a ResNet-18 of that width has."""
    return nn.Sequential(nn.Flatten(), *mlp(channels, 8 * width, 8 * width), nn.ReLU()), 8 * width
