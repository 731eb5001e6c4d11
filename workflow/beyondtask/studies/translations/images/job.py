"""Job: train a graph-signal network on images, with translations that are annealed or fixed."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from beyondtask.data.feeding.labelled import Labelled, read_split
from beyondtask.data.store.arrays import save_arrays
from beyondtask.methods.grid_maps import random_maps, reference_maps
from beyondtask.methods.translations import GraphTranslations, Temperature
from beyondtask.models.graph_signals import SignalClassifier
from beyondtask.models.normalise import Normalise
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.studies.translations.images.pixels import central_pixels, pixel_graph, resized
from beyondtask.training.criteria.annealed import AnnealedFeed, Criterion
from beyondtask.training.devices import choose_precision, claim_device, seeded
from beyondtask.training.engine import Outcome, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe


class OnPixels(nn.Module):
    def __init__(self, normalise: Normalise, side: int, classifier: SignalClassifier) -> None:
        super().__init__()
        self.normalise, self.side, self.classifier = normalise, side, classifier

    def forward(self, images: Tensor, temperature: Temperature) -> Tensor:
        return self.classifier(central_pixels(self.normalise(images), self.side), temperature)


def build(work: Work) -> Training | dict[str, Any]:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    if "learned" in work.task.inputs and work.task.input("learned").result["diverged"]:
        return {"diverged": True}
    recipe, facts = Recipe.model_validate(settings["recipe"]), data.result
    side, seed, temperatures = settings["side"], settings["seed"], settings.get("temperatures")
    training, held_out = (
        resized(read_split(data, split, device), side, recipe.crop_padding)
        for split in ("train", "test")
    )
    translations = _translations(work.task, training)
    with seeded(seed, device):
        model = _network(translations, settings, facts).to(device)
    feed = AnnealedFeed(ImageFeed(training, recipe, seed), recipe.epochs, temperatures)
    precision = choose_precision(work, device)
    accuracy_at = partial(_accuracy, model, held_out, recipe.batch_size)

    def finish(outcome: Outcome) -> dict[str, Any]:
        if outcome.diverged:
            return {"diverged": True}
        with precision():
            accuracy = accuracy_at(0)
            soft = accuracy_at(temperatures[1]) if temperatures else 0
        if math.isnan(accuracy + soft):
            return {"diverged": True}

        image = central_pixels(next(held_out.batches(1))[0], side)[0]
        kept = {"targets": translations.targets(), "edges": translations.edges, "image": image}
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in kept.items()}
        save_arrays(arrays, work.out / "translations.safetensors")
        return {
            "diverged": False,
            "accuracy": accuracy,
            "soft_accuracy": soft if temperatures else None,
        }

    return Training(
        model, Criterion(), feed, recipe, seed, precision, finish, fusable=model.classifier
    )


class _Annealed(nn.Sequential):
    """At temperature 0, on images that are resized as in training."""

    def __init__(self, model: OnPixels, margin: int) -> None:
        super().__init__(model)
        self.size = (model.side + 2 * margin,) * 2

    def forward(self, images: Tensor) -> Tensor:
        return self[0](interpolate(images, self.size, mode="bilinear", antialias=True), 0)


def restore(saved: SavedModel) -> nn.Module:
    settings, edges = saved.settings, saved.state["classifier.translations.edges"]
    k = len(saved.state["classifier.translations.logits"])
    translations = GraphTranslations(edges, settings["side"] ** 2, k, settings["convention"])
    model = saved.into(_network(translations, settings, saved.facts))
    return _Annealed(model, settings["recipe"]["crop_padding"])


def _network(
    translations: GraphTranslations, settings: Mapping[str, Any], facts: Mapping[str, Any]
) -> OnPixels:
    widths = (len(facts["mean"]), *settings["widths"])
    classifier = SignalClassifier(translations, widths, len(facts["classes"]))
    return OnPixels(Normalise(facts["mean"], facts["std"]), settings["side"], classifier)


def _translations(task: TaskSpec, training: Labelled) -> GraphTranslations:
    side, k, convention, maps = (task.settings[key] for key in ("side", "k", "convention", "maps"))
    if maps == "learned":
        targets = load_file(task.input("learned").file("translations.safetensors"))["targets"]
    elif maps == "shifts":
        references = reference_maps(side)
        targets = np.stack([references[n] for n in ("identity", "up", "down", "left", "right")])
    else:
        edges = pixel_graph(task.settings["graph"], training, side, task.context["edge_list"])
        if maps == "annealed":
            return GraphTranslations(edges, side**2, k, convention)
        targets = random_maps(edges, side**2, k, task.settings["seed"])
    return GraphTranslations.from_targets(targets, convention)


@torch.inference_mode()
def _accuracy(model: OnPixels, data: Labelled, batch_size: int, temperature: float) -> float:
    """In percent, or NaN if a score is not finite."""
    right = torch.zeros((), device=data.device)
    for images, labels in data.batches(batch_size):
        scores = model(images, temperature)
        right += torch.where(scores.isfinite().all(), (scores.argmax(1) == labels).sum(), math.nan)
    return 100 * right.item() / len(data)
