"""Job: classify targets as above or below their median, then recover them from one feature."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from beyondtask.data.feeding.labelled import Labelled, read_split
from beyondtask.data.store.rows import held_out_clusters, stored_ties
from beyondtask.data.store.selection import set_some_aside
from beyondtask.errors import InputError
from beyondtask.methods.recovery import Recovery
from beyondtask.models.classifier import Classifier
from beyondtask.models.named import Given
from beyondtask.models.scalar import ChannelMean, Projection
from beyondtask.models.usual import usual_parts
from beyondtask.pipeline.work import Work
from beyondtask.store.records import Stored
from beyondtask.studies.fierce import released
from beyondtask.studies.fierce.coarse_training import CoarseTraining, Outputs
from beyondtask.training.comparing.scoring import majority_errors, scored
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel

RECOVERED = ("mse", "validation_mse", "class_mean_mse", "blend")


@dataclass(frozen=True)
class Halves:
    """Some rows of a split, labelled 1 where the target is above a threshold."""

    samples: Labelled
    targets: NDArray[np.float64]
    threshold: float


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Each about its centre, anticlockwise. What comes into view is black."""
    radians = degrees.to(images).deg2rad()
    cos, sin, zero = radians.cos(), radians.sin(), torch.zeros_like(radians)
    matrices = torch.stack([cos, -sin, zero, sin, cos, zero], 1).reshape(-1, 2, 3)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, align_corners=False)


def middle(targets: NDArray[np.float64]) -> float:
    """The value that splits the targets most evenly into those up to it and those above."""
    values, counts = np.unique(targets, return_counts=True)
    if len(values) < 2:
        raise InputError(f"every training target is {values[0]:g}, so there are no two classes.")
    return float(values[np.abs(counts.cumsum()[:-1] - len(targets) / 2).argmin()])


def build(work: Work) -> Training:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    parts = _splits(data, settings, device)
    training, validation, held_out = (part.samples for part in parts)
    known, validation_targets, targets = (part.targets for part in parts)
    threshold = parts[0].threshold
    is_above = known > threshold
    class_means = np.array([known[~is_above].mean(), known[is_above].mean()])

    def evidence(seen: Outputs) -> tuple[NDArray[Any], NDArray[Any]]:
        """The class is the predicted one: the true one would tell half the answer."""
        return seen.features[:, 0], class_means[seen.logits.argmax(1)]

    def recovered(seen: Outputs, checked: Outputs) -> tuple[list[float], NDArray[Any]]:
        """The measures of `RECOVERED`, and the predictions."""
        of_class = np.square(evidence(seen)[1] - targets).mean()
        if network.as_released:
            plotted = released.PLOTTED_BLENDS.get(settings["criterion"]["module"].split(".")[-1])
            found = released.leaky_recovery(seen.features[:, 0], targets, threshold, plotted)
            return [
                found.plotted_error,
                found.least_error,
                of_class,
                found.blend,
            ], found.predictions
        recovery = Recovery.fit(*evidence(checked), validation_targets, known)
        predicted = recovery.predict(*evidence(seen))
        misses = predicted - targets, recovery.predict(*evidence(checked)) - validation_targets
        squared_errors = [float(np.square(miss).mean()) for miss in misses]
        return [*squared_errors, of_class, recovery.blend], predicted

    def scores(*outputs: Outputs) -> list[float]:
        finite = outputs[-1].finite
        return recovered(outputs[0], outputs[-1])[0] if finite else [math.nan] * len(RECOVERED)

    network = CoarseTraining(work, device, partial(_classifier, Given.to(work.task)))

    def finish(history: list[dict[str, float]]) -> dict[str, Any]:
        seen = network.outputs(held_out)
        predictions = recovered(seen, network.outputs(validation))[1]
        network.keep_samples(seen, targets=targets, predictions=predictions)
        measured = [row for row in history if not math.isnan(row["mse"])]
        best = min(measured, key=lambda row: row["validation_mse"])
        of_outputs = None
        if network.as_released:
            of_outputs = released.of_ages(seen.probabilities, seen.labels)
        result = network.result(history[-1], seen, of_outputs, early_stopped_mse=best["mse"])
        losses = {"mse": np.square(predictions - targets), "error": seen.errors}
        majority = majority_errors(is_above.astype(int), seen.labels)
        trivial = {"mse": np.square(known.mean() - targets), "error": majority}
        clusters = None if network.as_released else held_out_clusters(data)
        return result | scored(losses, trivial, clusters) | {"threshold": threshold}

    watched = [held_out] if network.as_released else [held_out, validation]
    return network.training(training, watched, finish, scores, RECOVERED)


def restore(saved: SavedModel) -> Classifier:
    return saved.into(_classifier(saved.given), ["below the median", "above it"])


def _classifier(given: Given) -> Classifier:
    normalise, body, dim = usual_parts(given)
    shift_first = given.settings.get("shift_first", False)
    body.append(Projection(dim) if given.checkpoint else ChannelMean(shift_first))
    return Classifier(normalise, body, 1, 2)


def _splits(data: Stored, settings: dict[str, Any], device: torch.device) -> list[Halves]:
    """Training, validation and held-out images: the same ones, at the same angles, in every run.

    As released, some of the training images stand for both of the others.
    """
    images = {split: read_split(data, split, device) for split in ("train", "test")}
    limit = settings["rotate"]
    targets = {
        split: np.random.RandomState(number).uniform(-limit, limit, len(images[split]))
        if limit
        else np.load(data.file(f"{split}_targets.npy"))
        for number, split in enumerate(images, start=1)
    }
    order = np.random.RandomState(0).permutation(len(images["train"]))
    ties = stored_ties(data, "train")
    aside = set_some_aside([order], settings["validation_fraction"], ties.cluster if ties else None)
    validation, training = order[aside[order]], order[~aside[order]]
    held_out = "test", np.arange(len(images["test"]))
    if is_released := settings.get("protocol") == "released":
        training, validation = order, order[: released.SCORED_IMAGES]
        held_out = "train", validation
    threshold = middle(known := targets["train"][training])
    if is_released and released.median(known) < known.max():  # or else no target is above his
        threshold = released.median(known)

    def part(split: str, rows: NDArray[np.int64]) -> Halves:
        own = targets[split][rows]
        chosen, values = (torch.from_numpy(array).to(device) for array in (rows, own))
        turn = (lambda x, positions: rotate(x, values[positions])) if limit else None
        samples = Labelled(images[split].inputs, (values > threshold).long(), chosen, turn)
        return Halves(samples, own, threshold)

    return [part("train", training), part("train", validation), part(*held_out)]
