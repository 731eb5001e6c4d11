"""Job: train a classifier on every image of the base classes, and keep its weights."""

import math
from typing import Any

import torch
from torch import Tensor

from beyondtask.data.feeding.distort import jitter, resized_crop
from beyondtask.data.feeding.labelled import read_split
from beyondtask.data.store.rows import BOTH
from beyondtask.methods.fewshot import ncm_accuracy
from beyondtask.models.classifier import Classifier
from beyondtask.models.named import Given
from beyondtask.pipeline.work import Work
from beyondtask.studies.fewshot.settings import BaseRecipe
from beyondtask.training.criteria.named import criterion_of
from beyondtask.training.devices import Precision, choose_precision, claim_device, place, seeded
from beyondtask.training.engine import Evaluation, Outcome, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.optimisation import Sgd
from beyondtask.training.probing import fit_head
from beyondtask.training.saved_model import SavedModel, save_weights

VALIDATED = "validation_accuracy"


class _DistortedFeed(ImageFeed):
    recipe: BaseRecipe

    def batch(self, cursor: Tensor) -> tuple[Any, ...]:
        recipe, generator = self.recipe, self.generators["augmentation"]
        images, labels = super().batch(cursor)
        if recipe.crop_area < 1:
            images = resized_crop(images, recipe.crop_area, generator)
        return jitter(images, recipe.jitter, generator) if recipe.jitter else images, labels


def build(work: Work) -> Training:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    recipe, seed = BaseRecipe.model_validate(settings["recipe"]), settings["seed"]
    with seeded(seed, device):
        model = Given.to(work.task).classifier(len(settings["base"]))
        criterion = criterion_of(settings, model)
    images = read_split(data, BOTH, device, settings["base"])
    feed = _DistortedFeed(images, recipe, seed, one_move=settings.get("one_move", False))

    def finish(outcome: Outcome) -> dict[str, Any]:
        diverged = outcome.diverged or math.isnan(outcome.history[-1].get(VALIDATED, 0))
        if not diverged:
            save_weights(model, work)
        return {"diverged": diverged}

    modules = place(model, device), place(criterion, device)
    precision = choose_precision(work, device)
    if "backbone" in settings:
        fit_head(model, images, precision)
    evaluation = _best_epoch(work, model, precision) if "best_epoch" in settings else None
    sgd = Sgd(**settings.get("sgd", {}))
    return Training(
        *modules, feed, recipe, seed, precision, finish, evaluation, fusable=model.body, sgd=sgd
    )


def restore(saved: SavedModel) -> Classifier:
    names = [saved.facts["classes"][label] for label in saved.settings["base"]]
    return saved.into(saved.given.classifier(len(names)), names)


def _best_epoch(work: Work, model: Classifier, precision: Precision) -> Evaluation:
    """By 1-shot episodes of the validation classes, on the features as they are."""
    choice, size = work.task.settings["best_epoch"], work.task.settings["recipe"]["batch_size"]
    images = read_split(work.task.input("data"), BOTH, precision.device, choice["classes"])
    labels = images.labels.cpu()

    def features() -> list[Tensor]:
        with precision():
            return [torch.cat([model.features(x).float() for x, _ in images.batches(4 * size)])]

    def measure(found: Tensor) -> dict[str, float]:
        if not found.isfinite().all():
            return {VALIDATED: math.nan}
        return {VALIDATED: 100 * ncm_accuracy(found, labels, **choice["episodes"]).mean().item()}

    return Evaluation(features, measure, images.on_disk, choice["from"], keep_best=VALIDATED)
