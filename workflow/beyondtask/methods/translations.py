"""Translations that are learned on a graph, and the layer that is built on them (Section 2.4)."""

import math
from typing import Literal, NamedTuple, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

__all__ = ["GraphSignalLayer", "GraphTranslations", "annealed_temperature"]

Convention = Literal["pull", "push"]

MOST_DENSE_NODES = 1024  # up to here, a GPU multiplies whole matrices faster than it gathers


class KnownPositive(NamedTuple):
    """A temperature that is not checked, because reading it would make a GPU wait."""

    value: Tensor


Temperature = float | KnownPositive


class GraphTranslations(nn.Module):
    """`k` operators T, whose row i is a softmax over vertex i and those that it has an edge to.

    `edge_index` has shape (2, edges), and row 0 may point to row 1: list both directions of an
    undirected edge. Self loops are added, and a repeated edge counts once. With "pull" a vertex
    reads from where it points, T s, as in a convolution. With "push" it sends its value there,
    sᵀT, as in Eq 6. On a large graph, time and memory grow with the number of edges.

    >>> path = GraphTranslations.from_targets([[1, 2, 2]])
    >>> path(torch.tensor([[[1.0], [2.0], [3.0]]]), temperature=0).flatten().tolist()
    [2.0, 3.0, 3.0]
    """

    edges: Tensor  # (2, edges), by source, with each self loop first
    _order: Tensor
    _read: Tensor
    _starts: Tensor

    def __init__(
        self,
        edge_index: Tensor | ArrayLike,
        num_nodes: int,
        k: int = 5,
        convention: Convention = "pull",
    ) -> None:
        super().__init__()
        if num_nodes < 1 or k < 1:
            raise ValueError(f"expected num_nodes ≥ 1 and k ≥ 1, not {num_nodes} and {k}")
        if convention not in ("pull", "push"):
            raise ValueError(f"convention must be 'pull' or 'push', not {convention!r}")
        self.num_nodes, self.k, self.convention = num_nodes, k, convention
        edges = _with_self_loops(_checked_edges(edge_index, num_nodes), num_nodes)
        self.register_buffer("edges", edges)
        # Equal logits: from a random start the network classifies as well, but with noise.
        self.logits = nn.Parameter(torch.zeros(k, edges.shape[1], device=edges.device))

        # The k operators, one below the other, as the rows of a compressed sparse matrix.
        written, read = edges if convention == "pull" else edges.flip(0)
        order, lengths = written.argsort(stable=True), written.bincount().repeat(k)
        self.register_buffer("_order", order)
        self.register_buffer("_read", read[order].repeat(k))
        self.register_buffer("_starts", lengths.cumsum(0) - lengths)

    @classmethod
    def from_targets(cls, targets: Tensor | ArrayLike, convention: Convention = "pull") -> Self:
        """Frozen translations that send vertex i to `targets[k, i]` at temperature 0."""
        targets = torch.as_tensor(targets)
        if targets.ndim != 2:
            raise ValueError(f"expected targets of shape (k, nodes), not {tuple(targets.shape)}")
        k, nodes = targets.shape
        sources = torch.arange(nodes, device=targets.device).repeat(k)
        frozen = cls(torch.stack([sources, targets.flatten()]), nodes, k, convention)
        frozen.requires_grad_(False)
        frozen.logits.copy_(targets[:, frozen.edges[0]] == frozen.edges[1])
        return frozen

    def forward(self, x: Tensor, temperature: Temperature = 1.0) -> Tensor:
        """(batch, nodes, channels) to (batch, nodes, k, channels)."""
        if x.ndim != 3 or x.shape[1] != self.num_nodes:
            raise ValueError(
                f"expected signals of shape (batch, {self.num_nodes}, channels), "
                f"not {tuple(x.shape)}"
            )
        batch, nodes, channels = x.shape
        rows = x.transpose(0, 1).reshape(nodes, batch * channels)
        move = self._by_matrix if x.is_cuda and nodes <= MOST_DENSE_NODES else self._by_edges
        moved = move(rows, self.weights(temperature))
        return moved.view(self.k, nodes, batch, channels).permute(2, 1, 0, 3)

    def _by_edges(self, rows: Tensor, weights: Tensor) -> Tensor:
        """A sparse product with a gradient for both factors, which holds no row for each edge."""
        # Not in autocast's bfloat16, where the gradient would stop adding up a hub's neighbours.
        dtype = torch.promote_types(rows.dtype, weights.dtype)
        weights = weights[:, self._order].flatten().to(dtype)
        return embedding_bag(
            self._read, rows.to(dtype), self._starts, mode="sum", per_sample_weights=weights
        )

    def _by_matrix(self, rows: Tensor, weights: Tensor) -> Tensor:
        nodes = self.num_nodes
        written, read = self.edges if self.convention == "pull" else self.edges.flip(0)
        matrix = weights.new_zeros(self.k, nodes**2).index_copy(1, written * nodes + read, weights)
        if not torch.is_autocast_enabled(rows.device.type):
            dtype = torch.promote_types(rows.dtype, weights.dtype)
            matrix, rows = matrix.to(dtype), rows.to(dtype)
        return matrix.view(-1, nodes) @ rows

    def weights(self, temperature: Temperature = 1.0) -> Tensor:
        """(k, edges): the entry of each operator on each of `edges`. One-hot at temperature 0."""
        divisor = temperature.value if isinstance(temperature, KnownPositive) else temperature
        if not isinstance(temperature, KnownPositive):
            if not 0 <= temperature < math.inf:
                raise ValueError(f"temperature must be finite and at least 0, not {temperature}")
            if temperature == 0:
                return torch.zeros_like(self.logits).scatter_(1, self._chosen_edges(), 1)
        sources = self.edges[0]
        shares = ((self.logits - self._highest()[:, sources]) / divisor).exp()
        totals = shares.new_zeros(self.k, self.num_nodes).index_add(1, sources, shares)
        return shares / totals.index_select(1, sources)

    def targets(self) -> Tensor:
        """(k, nodes): the vertex that each vertex points to. In a tie it stays put, if it may."""
        return self.edges[1][self._chosen_edges()]

    def extra_repr(self) -> str:
        return f"num_nodes={self.num_nodes}, k={self.k}, convention={self.convention!r}"

    def _highest(self) -> Tensor:
        return self._by_source(self.logits.detach(), "amax")

    def _chosen_edges(self) -> Tensor:
        count = self.edges.shape[1]
        beaten = self.logits < self._highest()[:, self.edges[0]]
        numbers = torch.arange(count, device=beaten.device)
        return self._by_source(torch.where(beaten, count, numbers), "amin")

    def _by_source(self, values: Tensor, reduction: str) -> Tensor:
        return values.new_zeros(self.k, self.num_nodes).scatter_reduce(
            1, self.edges[0].expand_as(values), values, reduction, include_self=False
        )


class GraphSignalLayer(nn.Module):
    """Σₖ (Tₖ s) Wₖ + b: a convolution whose shifts are `GraphTranslations`. Layers may share those.

    >>> shifts, layer = GraphTranslations([[0], [1]], 2, k=5), GraphSignalLayer(3, 8, k=5)
    >>> layer(shifts(torch.ones(4, 2, 3))).shape
    torch.Size([4, 2, 8])
    """

    def __init__(self, in_channels: int, out_channels: int, k: int = 5) -> None:
        super().__init__()
        bound = (k * in_channels) ** -0.5  # as in torch's convolutions
        self.weight = nn.Parameter(
            torch.empty(k, in_channels, out_channels).uniform_(-bound, bound)
        )
        self.bias = nn.Parameter(torch.empty(out_channels).uniform_(-bound, bound))

    def forward(self, translated: Tensor) -> Tensor:
        """(batch, nodes, k, in_channels) to (batch, nodes, out_channels)."""
        if translated.shape[2:] != self.weight.shape[:2]:
            k, channels, _ = self.weight.shape
            raise ValueError(
                f"expected translated signals of shape (batch, nodes, {k}, {channels}), "
                f"not {tuple(translated.shape)}"
            )
        batch, nodes = translated.shape[:2]
        # Vertex by vertex, as the translations read and write them, so that nothing is copied.
        slices = translated.permute(2, 1, 0, 3).flatten(1, 2)
        outputs = torch.addbmm(self.bias, slices, self.weight)
        return outputs.unflatten(0, (nodes, batch)).transpose(0, 1)


def annealed_temperature(step: int, steps: int, initial: float, final: float) -> float:
    """t(s) of Section 2.4.2: `initial` at step 0, falling exponentially to `final` at `steps`.

    >>> round(annealed_temperature(50, 100, initial=10, final=0.1), 9)
    1.0
    """
    if min(initial, final, steps) <= 0:
        raise ValueError(f"expected positive steps and temperatures, not {steps, initial, final}")
    return initial * (final / initial) ** (step / steps)


def _checked_edges(edge_index: Tensor | ArrayLike, nodes: int) -> Tensor:
    edges = torch.as_tensor(edge_index)
    if edges.ndim != 2 or len(edges) != 2:
        raise ValueError(f"expected edge_index of shape (2, edges), not {tuple(edges.shape)}")
    if edges.numel() and (edges.is_floating_point() or edges.dtype == torch.bool):
        raise ValueError(f"edge_index must hold vertex numbers, not {edges.dtype}")
    edges = edges.long()
    if len(outside := edges[(edges < 0) | (edges >= nodes)]):
        raise ValueError(f"vertices are numbered 0 to {nodes - 1}, but an edge has {outside[0]}")
    return edges


def _with_self_loops(edges: Tensor, nodes: int) -> Tensor:
    loops = torch.arange(nodes, device=edges.device) * nodes
    keys = torch.cat([loops, edges[0] * nodes + (edges[1] - edges[0]) % nodes]).unique()
    return torch.stack([keys // nodes, (keys // nodes + keys) % nodes])
