"""Optimisers and learning-rate schedules. A rate depends on the step alone, so it has no state."""

import math
import warnings
from typing import Any, NamedTuple

import torch
from torch import nn

from beyondtask.training.settings import Recipe

# The steps that check a recording are such steps, on purpose.
warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")


class Sgd(NamedTuple):
    """The ways in which the author's scripts use SGD. A recipe for AdamW ignores them."""

    nesterov: bool = False
    decays_biases: bool = True
    restarts: bool = False  # whether the momentum is lost each time that the rate drops


USUAL_SGD = Sgd()


def make_optimizer(
    modules: nn.Module, recipe: Recipe, device: torch.device, sgd: Sgd = USUAL_SGD
) -> torch.optim.Optimizer:
    """Its rate is a tensor, for the step to fill, of the type that the device's kernel reads."""
    on_gpu = device.type == "cuda"
    rate = torch.zeros((), dtype=torch.float32 if on_gpu else torch.float64, device=device)
    options: dict[str, Any] = {"weight_decay": recipe.weight_decay, "fused": True}
    if recipe.optimizer == "adamw":
        betas = (recipe.momentum, 0.999)
        return torch.optim.AdamW(modules.parameters(), rate, betas, capturable=on_gpu, **options)
    decayed: list[nn.Parameter] = []
    spared: list[nn.Parameter] = []
    for name, parameter in modules.named_parameters():
        (decayed if sgd.decays_biases or name.endswith("weight") else spared).append(parameter)
    groups: list[dict[str, Any]] = [{"params": decayed}]
    if spared:
        groups.append({"params": spared, "weight_decay": 0})
    nesterov = sgd.nesterov and recipe.momentum > 0
    return torch.optim.SGD(groups, rate, recipe.momentum, nesterov=nesterov, **options)


def forget_momentum(optimizer: torch.optim.Optimizer) -> None:
    """In place, as a recording needs. The next step is then that of a new optimiser."""
    for slots in optimizer.state.values():
        if (buffer := slots.get("momentum_buffer")) is not None:
            buffer.zero_()


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    """A linear warm-up, then the schedule. `step` counts from 0."""
    warmup = int(recipe.warmup * steps)
    if step < warmup:
        return recipe.learning_rate * (step + 1) / (warmup + 1)
    if recipe.schedule == "step":
        epoch = step * recipe.epochs // steps
        return recipe.learning_rate * recipe.decay ** (epoch // recipe.decay_epochs)
    if recipe.schedule == "constant":
        return recipe.learning_rate
    return recipe.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2
