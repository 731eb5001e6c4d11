"""Job: train one classifier, then measure its held-out error, also under Gaussian noise."""

import math
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from beyondtask.data.feeding.labelled import Labelled, read_split, set_aside
from beyondtask.data.store.rows import held_out_clusters
from beyondtask.models.classifier import Classifier
from beyondtask.models.named import Given
from beyondtask.pipeline.work import Work
from beyondtask.studies.mixup.classification.noise import NOISE_LEVELS, READINGS
from beyondtask.studies.mixup.classification.plane import keep_plane
from beyondtask.training.comparing.scoring import majority_errors, scored
from beyondtask.training.criteria.named import criterion_of
from beyondtask.training.devices import choose_precision, claim_device, place, seeded
from beyondtask.training.engine import Evaluation, Outcome, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.generators import EVALUATION, own_generator
from beyondtask.training.optimisation import Sgd
from beyondtask.training.probing import fit_head
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe

MEASURED_BATCHES = 16


def build(work: Work) -> Training:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    recipe, seed = Recipe.model_validate(settings["recipe"]), settings["seed"]
    with seeded(seed, device):
        model = Given.to(work.task).classifier(len(data.result["classes"]))
        criterion = criterion_of(settings, model)
    held_out, precision = read_split(data, "test", device), choose_precision(work, device)
    labels, training, validation = held_out.labels.cpu(), read_split(data, "train", device), None
    if fraction := settings.get("validation_fraction"):
        training, validation = set_aside(training, fraction, data)

    @torch.no_grad()
    def scores(
        samples: Labelled = held_out, noise: Callable[[Tensor], Tensor] = lambda images: images
    ) -> Tensor:
        with precision():
            return torch.cat([model(noise(x)) for x, _ in samples.batches(4 * recipe.batch_size)])

    def noisy_error(sigma: float) -> float:
        noise = partial(_noisy, sigma=sigma, generator=own_generator(device, seed, EVALUATION))
        return _error(scores(noise=noise).cpu(), labels)

    def finish(outcome: Outcome) -> dict[str, Any]:
        if outcome.diverged or math.isnan(outcome.history[-1]["error"]):
            return {"diverged": True}
        noisy = [
            {"reading": reading, "level": level, "error": noisy_error(level**power)}
            for reading, power in READINGS.items()
            for level in NOISE_LEVELS
        ]
        result = {"diverged": False, "error": outcome.history[-1]["error"], "noisy": noisy}
        wrong = 100.0 * (scores().argmax(1).cpu() != labels).numpy()
        majority = majority_errors(training.labels.cpu().numpy(), labels.numpy())
        result |= scored({"error": wrong}, {"error": majority}, held_out_clusters(data))
        if share := getattr(criterion, "effective_share", None):
            result["effective_pairs"] = _effective_pairs(
                partial(share, model), training, recipe.batch_size
            )
        if validation:
            result["validation_error"] = _error(scores(validation).cpu(), validation.labels.cpu())
        if len(data.result.get("columns", ())) == 2 and seed == 0:
            keep_plane(work.out, training, scores)
            result["axes"] = {key: data.result[key] for key in ("columns", "classes")}
        return result

    watched = {"error": held_out} | ({"validation_error": validation} if validation else {})
    truths = [samples.labels.cpu() for samples in watched.values()]
    evaluation = Evaluation(
        lambda: [scores(samples) for samples in watched.values()],
        lambda *found: dict(zip(watched, map(_error, found, truths), strict=True)),
        any(samples.on_disk for samples in watched.values()),
    )
    feed = ImageFeed(training, recipe, seed, one_move=settings.get("one_move", False))
    modules = place(model, device), place(criterion, device)
    if "backbone" in settings:
        fit_head(model, training, precision)
    sgd = Sgd(**settings.get("sgd", {}))
    return Training(
        *modules, feed, recipe, seed, precision, finish, evaluation, fusable=model.body, sgd=sgd
    )


def restore(saved: SavedModel) -> Classifier:
    return saved.into(saved.given.classifier(len(saved.facts["classes"])))


def _effective_pairs(
    share: Callable[[Tensor, Tensor], float], training: Labelled, batch_size: int
) -> float:
    """In percent, over a few batches that are drawn alike for every run."""
    order = torch.randperm(len(training), generator=torch.Generator().manual_seed(0))
    batches = order[: MEASURED_BATCHES * batch_size].to(training.device).split(batch_size)
    whole = [rows for rows in batches if len(rows) == len(batches[0])]
    return 100 * fmean(share(*training.take(rows)) for rows in whole)


def _noisy(images: Tensor, sigma: float, generator: torch.Generator) -> Tensor:
    """The noisy pixels are not clipped."""
    return images + sigma * torch.randn(images.shape, generator=generator, device=images.device)


def _error(scores: Tensor, labels: Tensor) -> float:
    """In percent, or NaN if a score is not finite."""
    wrong = (scores.argmax(1) != labels).sum().item()
    return 100 * wrong / len(labels) if scores.isfinite().all() else math.nan
