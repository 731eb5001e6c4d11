"""Train a network's pair heads on one subset, then measure them on every class."""

from itertools import combinations
from typing import Any

import torch
from safetensors.numpy import load_file
from torch import Tensor, nn

from beyondtask.data.feeding.labelled import read_split
from beyondtask.methods.pairs import count_positives
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.studies.subsets.left_out import LeftOut
from beyondtask.studies.subsets.rates import save_rates
from beyondtask.training.criteria.pairwise import PairwiseCrossEntropy
from beyondtask.training.devices import choose_precision, place
from beyondtask.training.engine import Outcome, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe


def subset_of(task: TaskSpec) -> list[int]:
    if "subset" in task.settings:
        return task.settings["subset"]
    ranked = load_file(task.input("scores").file("scores.safetensors"))["subsets"]
    return ranked[task.settings["rank"] - 1].tolist()


def head_names(saved: SavedModel) -> list[str]:
    """Each is positive for the second of its two classes."""
    subset = saved.settings.get("subset") or saved.result["subset"]
    return ["|".join(pair) for pair in combinations([saved.facts["classes"][n] for n in subset], 2)]


def subset_training(
    model: Any,
    recipe: Recipe,
    device: torch.device,
    work: Work,
    *,
    fusable: nn.Module,
    divisible: bool = False,
) -> Training:
    """The `model` has `features`, as a `Classifier` does."""
    subset, data = subset_of(work.task), work.task.input("data")
    seed, precision = work.task.settings["seed"], choose_precision(work, device)
    modules = place(model, device), PairwiseCrossEntropy(len(subset)).to(device)
    left_out = LeftOut(data, subset, device) if work.task.settings.get("left_out") else None

    def features(images: Tensor) -> Tensor:
        with precision():
            return model.eval().features(images)

    # Some subsets leave easier classes out than others, which these let the tables allow for.
    before = left_out.accuracies(features, recipe.batch_size) if left_out else {}

    def finish(outcome: Outcome) -> dict[str, Any]:
        if outcome.diverged:
            return {"diverged": True}
        held_out = read_split(data, "test", device)
        with torch.inference_mode(), precision():
            scores = torch.cat([model(images) for images, _ in held_out.batches(recipe.batch_size)])
        if not scores.isfinite().all():  # the last step can do this, unseen by the loss
            return {"diverged": True}
        totals = held_out.labels.bincount()
        positives = count_positives(scores, held_out.labels, len(totals))
        save_rates(work.out, positives.cpu().numpy(), totals.cpu().numpy())
        if not left_out:
            return {"diverged": False}
        after = left_out.accuracies(features, recipe.batch_size)
        return {"diverged": not after, "subset": subset, "before": before, "after": after}

    feed = ImageFeed(read_split(data, "train", device, subset), recipe, seed)
    return Training(
        *modules, feed, recipe, seed, precision, finish, fusable=fusable, divisible=divisible
    )
