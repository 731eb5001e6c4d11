"""Job: train a block of seeds on the spirals at one threshold, as one stack."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from beyondtask.methods.mixup import LocalMixup
from beyondtask.models.mlp import mlp
from beyondtask.pipeline.work import Work
from beyondtask.studies.mixup.spirals.points import TRAINING, training_pairs, two_spirals
from beyondtask.studies.mixup.spirals.released import BATCH_SIZES, released_loss
from beyondtask.training.criteria.stacked_mixup import run_loss
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import Members, Stack, stack_training

PAIRS_PER_STEP = 20
GRID = torch.linspace(-2.8, 2.8, 113)
network = partial(mlp, 2, 100, 100, 100, 2)


def compensated_recipe(noise: str, epsilon: float, epochs: int) -> Recipe:
    """The released recipe, with a batch in which about 20 pairs survive at any threshold."""
    surviving = np.mean(training_pairs(noise)[0] <= epsilon) if epsilon else 1
    return Recipe(
        epochs=epochs,
        batch_size=round(PAIRS_PER_STEP / max(surviving, PAIRS_PER_STEP / TRAINING)),
        optimizer="adamw",
        learning_rate=0.01,
        weight_decay=0,
        schedule="constant",
        warmup=0,
    )


def build(work: Work) -> Training:
    settings, device = work.task.settings, claim_device(work)
    seeds = range(*settings["seeds"])
    epsilon = math.inf if settings["epsilon"] is None else settings["epsilon"]
    is_released = settings.get("protocol") == "released"
    drawn = (two_spirals(settings["noise"], seed, mirrored=is_released) for seed in seeds)
    points, labels = zip(*drawn, strict=True)
    x = torch.tensor(np.stack(points), dtype=torch.float32, device=device)
    y = torch.tensor(np.stack(labels), device=device)

    stack = Stack(network, seeds)
    recipe = compensated_recipe(settings["noise"], epsilon, settings["epochs"])
    loss = run_loss(LocalMixup("threshold", epsilon=epsilon))
    if is_released:
        size = BATCH_SIZES.get(epsilon, recipe.batch_size)
        loss, recipe = released_loss(epsilon), recipe.model_copy(update={"batch_size": size})

    def finish() -> dict[str, Any]:
        with torch.no_grad():
            scores = stack(x[:, TRAINING:])
            errors = 100 * (scores.argmax(2) != y[:, TRAINING:]).double().mean(1)
            errors[~scores.isfinite().flatten(1).all(1)] = math.nan
            rows = torch.cartesian_prod(GRID, GRID).to(device).view(len(GRID), len(GRID), 2)
            chances = [stack(row.expand(len(seeds), -1, -1))[0].softmax(1)[:, 1] for row in rows]
        # The map is that of the block's first seed, indexed by x and then y.
        kept = {"errors": errors, "grid": GRID, "map": torch.stack(chances).half()}
        save_file(
            {name: tensor.cpu() for name, tensor in kept.items()}, work.out / "outputs.safetensors"
        )
        return {"diverged": bool(errors.isnan().all()), "batch_size": recipe.batch_size}

    samples = x[:, :TRAINING], y[:, :TRAINING]
    return stack_training(stack, loss, samples, recipe, seeds, work, finish, pads=is_released)


restore = Members
