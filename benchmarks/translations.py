"""A training step on graph translations, beside the dense formula."""

from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.timing import Measured, agree, race
from beyondtask.methods.graphs import grid
from beyondtask.methods.translations import GraphSignalLayer, GraphTranslations
from beyondtask.models.graph_signals import SignalClassifier

BATCH, WIDTHS, K, TEMPERATURE = 64, (3, 24, 24, 32), 5, 0.5


class Dense(nn.Module):
    """The same network, with S as a masked tensor of shape (k, nodes, nodes)."""

    barred: Tensor

    def __init__(self, sparse: SignalClassifier) -> None:
        super().__init__()
        nodes, edges = sparse.translations.num_nodes, sparse.translations.edges
        self.register_buffer("barred", torch.ones(nodes, nodes, dtype=torch.bool))
        self.barred[tuple(edges)] = False
        self.logits = nn.Parameter(torch.zeros(K, nodes, nodes))
        self.layers, self.norms, self.head = deepcopy((sparse.layers, sparse.norms, sparse.head))

    def forward(self, x: Tensor, temperature: float | Tensor) -> Tensor:
        operators = (self.logits.masked_fill(self.barred, -torch.inf) / temperature).softmax(2)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            assert isinstance(layer, GraphSignalLayer)
            moved = torch.einsum("kij,bjc->bikc", operators, x)
            x = torch.einsum("bikc,kcd->bid", moved, layer.weight) + layer.bias
            x = norm(x.flatten(0, 1)).relu().view(x.shape)
        return self.head(x.mean(1))


def step(side: int, rounds: int) -> Measured:
    torch.manual_seed(0)
    ours = SignalClassifier(GraphTranslations(grid(side), side**2, K), WIDTHS, classes=10)
    models = (ours, Dense(ours))
    optimizers = [torch.optim.Adam(model.parameters(), 3e-3, fused=True) for model in models]
    x, y = torch.randn(BATCH, side**2, WIDTHS[0]), torch.randint(10, (BATCH,))

    def one(model: nn.Module, optimizer: torch.optim.Optimizer) -> float:
        optimizer.zero_grad()
        loss = cross_entropy(model(x, TEMPERATURE), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    sparse, dense = (partial(one, *pair) for pair in zip(models, optimizers, strict=True))
    measured, own, theirs = race(sparse, dense, rounds, warm_up=2)
    agree("the last loss", abs(own - theirs), 1e-2)
    return measured
