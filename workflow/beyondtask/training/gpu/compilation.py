"""Fuse the kernels of a long run's network with `torch.compile`. Evaluation stays as it is."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import nn

from beyondtask.pipeline.work import Work
from beyondtask.training.contract import Training

log = logging.getLogger(__name__)

FEWEST_STEPS = 500  # for `compile: true`: a shorter run would spend longer compiling than training
# Otherwise a run must be long by either measure. That never depends on what shares its card.
PAYING_STEPS, PAYING_GFLOP = 20_000, 1e6
MOST_VARIANTS = 64  # of network and batch, in one job


def is_wanted(training: Training, work: Work, steps: int, *, replayed: bool) -> bool:
    if training.fusable is None:
        return False
    if work.compute.compile is None:
        return replayed and (steps >= PAYING_STEPS or work.task.gflop >= PAYING_GFLOP)
    return work.compute.compile and steps >= FEWEST_STEPS


def fuse(training: Training, take_step: Callable[[], None]) -> bool:
    """Whether that worked. It needs a C compiler and, for a GPU, a card that Triton supports."""
    assert training.fusable
    training.fusable.forward = partial(_fused_in_training, training.fusable)
    try:
        with torch._dynamo.config.patch(recompile_limit=MOST_VARIANTS):
            take_step()
    except torch._dynamo.exc.TorchDynamoException as error:
        log.warning("the network could not be compiled, so it trains as it is: %.300s", error)
        del training.fusable.forward
        return False
    return True


def _fused_in_training(network: nn.Module, *inputs: Any) -> Any:
    return (_compiled() if torch.is_grad_enabled() else _forward)(network, *inputs)


def _forward(network: nn.Module, *inputs: Any) -> Any:
    return type(network).forward(network, *inputs)


@cache
def _compiled() -> Callable[..., Any]:
    """One function for all networks, so that the runs of a job compile theirs once between them."""
    return torch.compile(_forward, dynamic=False)
