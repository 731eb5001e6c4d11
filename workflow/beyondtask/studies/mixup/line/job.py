"""Job: fit a few points on a line with Local Mixup and the squared loss, for a stack of seeds."""

import math
from functools import partial
from typing import Any

import torch
from safetensors.torch import save_file
from torch.nn.functional import mse_loss

from beyondtask.methods.mixup import LocalMixup
from beyondtask.models.mlp import mlp
from beyondtask.pipeline.work import Work
from beyondtask.training.criteria.stacked_mixup import run_loss
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import Members, Stack, stack_training

BATCH_SIZE, STEPS_PER_EPOCH = 100, 10
GRID_POINTS = 400


def build(work: Work) -> Training:
    settings, device = work.task.settings, claim_device(work)
    seeds = range(settings["seeds"])
    x, y = (torch.tensor(settings[name], device=device)[:, None] for name in ("x", "y"))
    # A batch pairs each of its samples once, so it holds many copies of the few points.
    copies = math.ceil(BATCH_SIZE * STEPS_PER_EPOCH / len(x))
    inputs, targets = (column.repeat(len(seeds), copies, 1) for column in (x, y))
    centre, scale = x.mean(), x.std()

    stack = Stack(partial(mlp, 1, 64, 64, 64, 1), seeds)
    epsilon = math.inf if settings["epsilon"] is None else settings["epsilon"]
    # Rounding in the rescaling must not cut a pair whose length is exactly ε.
    threshold, squared = 1.00001 * epsilon / scale.item(), partial(mse_loss, reduction="none")
    mix = LocalMixup("threshold", epsilon=threshold, loss=squared, normalize=False)
    epochs = settings["steps"] // STEPS_PER_EPOCH
    recipe = Recipe(
        epochs=epochs, batch_size=BATCH_SIZE, optimizer="adamw", learning_rate=0.01, weight_decay=0
    )

    def finish() -> dict[str, Any]:
        middles = (torch.arange(GRID_POINTS, device=device) + 0.5) / GRID_POINTS
        grid = x.min() + (x.max() - x.min()) * middles
        with torch.no_grad():
            fitted = stack(((grid - centre) / scale).expand(len(seeds), -1)[..., None])[..., 0]
        save_file({"grid": grid.cpu(), "fitted": fitted.cpu()}, work.out / "outputs.safetensors")
        return {"diverged": not fitted.isfinite().all(1).any().item()}

    samples = (inputs - centre) / scale, targets
    return stack_training(stack, run_loss(mix), samples, recipe, seeds, work, finish)


def restore(saved: SavedModel) -> Members:
    x = torch.tensor(saved.settings["x"])
    return Members(saved, lambda points: (points - x.mean().item()) / x.std().item())
