"""Kipf and Welling's graph convolutional network. On a graph without edges it is an MLP."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Gcn(nn.Module):
    """Each layer is D^-½ (A + I) D^-½ H W + b, where D holds the degrees of A + I."""

    edges: Tensor
    weights: Tensor

    def __init__(self, edges: Tensor, nodes: int, widths: Sequence[int], dropout: float) -> None:
        """`edges` are undirected, and have no self loops."""
        super().__init__()
        edges = torch.cat([edges, torch.arange(nodes).expand(2, -1)], dim=1)
        self.register_buffer("edges", edges)
        self.register_buffer("weights", edges[0].bincount()[edges].prod(0).rsqrt()[:, None])
        self.layers = nn.ModuleList(nn.Linear(*pair, bias=False) for pair in pairwise(widths))
        self.biases = nn.ParameterList(torch.zeros(width) for width in widths[1:])
        self.dropout = nn.Dropout(dropout)

    def forward(self, features: Tensor, temperature: object = 0) -> Tensor:
        """(nodes, features) to (nodes, classes). It has nothing to anneal."""
        sources, targets = self.edges
        for number, (layer, bias) in enumerate(zip(self.layers, self.biases, strict=True)):
            mapped = layer(self.dropout(features.relu() if number else features))
            sent = self.weights * mapped.index_select(0, targets)
            features = bias.expand_as(mapped).index_add(0, sources, sent)
        return features
