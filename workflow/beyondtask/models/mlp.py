"""A fully connected network."""

from itertools import pairwise

from torch import nn


def mlp(*sizes: int) -> nn.Sequential:
    """From `sizes[0]` inputs to `sizes[-1]` outputs, with a ReLU after each hidden layer."""
    layers = [
        layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))
    ]
    return nn.Sequential(*layers[:-1])
