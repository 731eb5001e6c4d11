"""What a job's `build(work)` hands to the engine, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from beyondtask.training.devices import Precision
from beyondtask.training.feeds import Feed
from beyondtask.training.optimisation import USUAL_SGD, Sgd
from beyondtask.training.settings import Recipe

Row = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    history: list[Row]  # a row per epoch
    diverged: bool


@dataclass(frozen=True)
class Evaluation:
    """What each epoch's row gains. It has two halves, so that the first can be replayed."""

    compute: Callable[[], Sequence[Tensor]]  # on the device alone, in evaluation mode
    measure: Callable[..., Row]  # of those tensors, on the CPU alone and maybe in another thread
    reads_disk: bool = False
    first_epoch: int = 1  # the earlier ones go without
    keep_best: str = ""  # a key of the rows: the model ends as it was where that was highest


@dataclass(frozen=True)
class Training:
    """Minimise `criterion(model, *batch, generator)`, which must never wait for the device."""

    model: nn.Module
    criterion: nn.Module
    feed: Feed
    recipe: Recipe
    seed: int
    precision: Precision
    finish: Callable[[Outcome], dict[str, Any]]  # writes the run's files and gives its result
    evaluation: Evaluation | None = None
    fusable: nn.Module | None = None  # the part of the model that is worth compiling
    divisible: bool = False  # whether the loss is a mean over samples that do not interact
    flush_denormals: bool = False
    sgd: Sgd = USUAL_SGD
