"""Train many small networks as one, in the ordinary loop.

Each has its own weights, data and chance, and the optimisers treat every weight apart. So a run's
result does not depend on which runs it is stacked with, beyond rounding.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from beyondtask.models.mlp import mlp
from beyondtask.pipeline.work import Work
from beyondtask.training.devices import choose_precision, seeded
from beyondtask.training.engine import Training
from beyondtask.training.feeds import Feed, at
from beyondtask.training.generators import ORDER, own_generator
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe

# The loss of one run, from (model, x, y, draws). `draws` (batch, 2) are uniform on [0, 1), and are
# all the chance that it may use. It runs under `torch.vmap`.
RunLoss = Callable[[Callable[[Tensor], Tensor], Tensor, Tensor, Tensor], Tensor]
PADDING = 2  # the draws of a row that only fills up the last batch of an epoch


class Stack(nn.Module):
    """A network per seed. Inputs and outputs have the runs on their first axis."""

    def __init__(self, build: Callable[[], nn.Module], seeds: Sequence[int]) -> None:
        super().__init__()
        networks = []
        for seed in seeds:
            with seeded(seed, torch.device("cpu")):
                networks.append(build())
        weights, buffers = torch.func.stack_module_state(networks)
        if buffers:
            raise ValueError(
                f"networks with buffers cannot be stacked, and these have {[*buffers]}"
            )
        self.names = list(weights)
        self.weights = nn.ParameterList(_flipped(w.detach()).contiguous() for w in weights.values())
        self.call = partial(torch.func.functional_call, copy.deepcopy(networks[0]).to("meta"))

    def each(self, function: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
        """`function(network, *its arguments)` for every run."""

        def one(weights: Sequence[Tensor], *own: Tensor) -> Tensor:
            return function(partial(self.call, dict(zip(self.names, weights, strict=True))), *own)

        return torch.vmap(one)(tuple(map(_flipped, self.weights)), *arguments)

    def forward(self, x: Tensor) -> Tensor:
        return self.each(lambda network, own: network(own), x)


class Members(nn.Module):
    """A trained stack of dense networks. Each sees the whole batch: (runs, batch, outputs)."""

    def __init__(
        self, saved: SavedModel, normalise: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        super().__init__()
        shapes = [saved.state[f"weights.{at}"].shape for at in range(0, len(saved.state), 2)]
        self.runs, sizes = shapes[0][0], (shapes[0][1], *(shape[2] for shape in shapes))
        self.normalise = normalise or nn.Identity()
        self.stack = saved.into(Stack(partial(mlp, *sizes), range(self.runs)))

    def forward(self, x: Tensor) -> Tensor:
        return self.stack(self.normalise(x).flatten(1).expand(self.runs, -1, -1))


def stack_training(
    stack: Stack,
    loss: RunLoss,
    samples: tuple[Tensor, Tensor],
    recipe: Recipe,
    seeds: Sequence[int],
    work: Work,
    finish: Callable[[], dict[str, Any]],
    *,
    pads: bool = False,
) -> Training:
    """On `samples`, shaped (runs, samples, ...). epochs.csv has the sum of the losses.

    A last, partial batch is left out, unless the feed `pads` it and the loss allows for that.
    """
    feed = _StackFeed(*samples, recipe.batch_size, seeds, pads)
    return Training(
        stack.to(feed.device),
        _SumOfRuns(loss),
        feed,
        recipe,
        0,
        choose_precision(work, feed.device, small=True),
        lambda _: finish(),
        flush_denormals=True,  # dead units decay into subnormal numbers, which are slow
    )


def _flipped(weight: Tensor) -> Tensor:
    """Matrices are kept transposed, as their gradients come, which saves a copy in every step."""
    return weight.mT if weight.ndim == 3 else weight


class _SumOfRuns(nn.Module):
    def __init__(self, loss: RunLoss) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, stack: Stack, x: Tensor, y: Tensor, draws: Tensor, _: object) -> Tensor:
        losses = stack.each(self.loss, x, y, draws)
        return losses.nan_to_num(0, 0, 0).sum()  # a run that diverges must not stop the others


class _StackFeed(Feed):
    def __init__(
        self, x: Tensor, y: Tensor, batch_size: int, seeds: Sequence[int], pads: bool
    ) -> None:
        batches = (math.ceil if pads else math.floor)(x.shape[1] / batch_size)
        super().__init__(x.device, max(1, batches))
        self.x, self.y, self.seeds = x, y, seeds
        shape = self.steps_per_epoch, len(seeds), min(batch_size, x.shape[1])
        self._order, self._draws = x.new_zeros(shape, dtype=torch.long), x.new_zeros(*shape, 2)
        self._runs = torch.arange(len(seeds), device=self.device)[:, None]

    def start_epoch(self, epoch: int, first: int) -> None:
        count, (steps, _, size) = self.x.shape[1], self._order.shape
        generators = [own_generator(torch.device("cpu"), seed, ORDER, epoch) for seed in self.seeds]
        order = torch.stack([torch.randperm(count, generator=g) for g in generators])
        draws = torch.stack([torch.rand(count, 2, generator=g) for g in generators])
        if (lacking := steps * size - count) > 0:
            order, draws = pad(order, (0, lacking)), pad(draws, (0, 0, 0, lacking), value=PADDING)
        for table, drawn in ((self._order, order), (self._draws, draws)):
            by_step = drawn.to(self.device)[:, : steps * size].unflatten(1, (steps, size))
            table.copy_(by_step.transpose(0, 1))

    def batch(self, cursor: Tensor) -> tuple[Any, ...]:
        rows = self._runs, at(cursor, self._order)
        return self.x[rows], self.y[rows], at(cursor, self._draws)
