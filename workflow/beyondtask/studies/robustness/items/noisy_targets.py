"""Job: regress on N noisy copies of each target. The squared loss is least at their mean."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from beyondtask.models.mlp import mlp
from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import measured
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.generators import EVALUATION, mixed_seed, own_generator
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import Members, Stack, stack_training

INPUTS, DIM, REPEATS, SIGMA, STEPS = 16, 8, 4, 1.0, 150


def build(work: Work) -> Training:
    settings, device = work.task.settings, claim_device(work)
    seed, [copies] = settings["seed"], settings["points"]
    chance = own_generator(device, seed, EVALUATION)
    x = torch.randn(REPEATS, INPUTS, DIM, generator=chance, device=device)
    truth = x.sin().sum(2, keepdim=True)
    noise = torch.randn(REPEATS, INPUTS * copies, 1, generator=chance, device=device)
    samples = x.repeat(1, copies, 1), truth.repeat(1, copies, 1) + SIGMA * noise

    seeds = [mixed_seed(seed, repeat) for repeat in range(REPEATS)]
    stack = Stack(lambda: mlp(DIM, 64, 1), seeds)
    recipe = Recipe(epochs=STEPS, batch_size=INPUTS * copies, optimizer="adamw", learning_rate=0.03)

    def finish() -> dict[str, Any]:
        with torch.no_grad():
            rms = (stack(x) - truth).square().mean().sqrt().item()
        expected = SIGMA / copies**0.5
        return measured(rms_error=[rms], expected=[expected], ratio=[rms / expected])

    return stack_training(stack, _squared, samples, recipe, seeds, work, finish)


restore = Members


def _squared(model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, _: Tensor) -> Tensor:
    return (model(x) - y).square().mean()
