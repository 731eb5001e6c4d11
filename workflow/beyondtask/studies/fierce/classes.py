"""Job: train on groups of classes, then tell the classes themselves apart from the features."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from beyondtask.data.feeding.labelled import read_split, set_aside
from beyondtask.data.store.rows import held_out_clusters
from beyondtask.methods.probes import linear_probe, ten_neighbours
from beyondtask.models.classifier import Classifier
from beyondtask.models.named import Given
from beyondtask.models.usual import usual_parts
from beyondtask.pipeline.work import Work
from beyondtask.studies.fierce.coarse_training import DIVERGED, CoarseTraining
from beyondtask.training.comparing.scoring import majority_errors, scored
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel


def build(work: Work) -> Training:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    group_of = torch.tensor(settings["coarse"], device=device)
    fine = [read_split(data, split, device) for split in ("train", "test")]
    if fraction := settings.get("validation_fraction"):
        fine[0], validation = set_aside(fine[0], fraction, data)
        fine.append(validation)
    training, *watched = (replace(images, labels=group_of[images.labels]) for images in fine)
    labels = [images.labels.cpu().numpy() for images in fine]
    network = CoarseTraining(work, device, partial(_classifier, Given.to(work.task)))

    def finish(history: list[dict[str, float]]) -> dict[str, Any]:
        known, seen = network.outputs(training), network.outputs(watched[0])
        if not known.finite:
            return DIVERGED
        probes = {"knn_error": ten_neighbours(len(training)), "probe_error": linear_probe()}
        errors, losses = {}, {"error": seen.errors}
        trivial = {"error": majority_errors(known.labels, seen.labels)}
        for name, probe in probes.items():
            is_right = probe.fit(known.features, labels[0]).predict(seen.features) == labels[1]
            errors[name], losses[name] = 100 - 100 * is_right.mean(), 100.0 * ~is_right
            trivial[name] = majority_errors(*labels[:2])
        for aside in map(network.outputs, fine[2:]):
            for name, probe in probes.items():
                errors[f"validation_{name}"] = 100 - 100 * probe.score(aside.features, aside.labels)
        network.keep_samples(seen)
        result = network.result(history[-1], seen, **errors)
        return result | scored(losses, trivial, held_out_clusters(data))

    return network.training(training, watched, finish)


def restore(saved: SavedModel) -> Classifier:
    """Each output is named after the classes of its group."""
    groups = saved.settings["coarse"]
    members = list(zip(groups, saved.facts["classes"], strict=True))
    names = ["|".join(c for g, c in members if g == at) for at in range(max(groups) + 1)]
    return saved.into(_classifier(saved.given), names)


def _classifier(given: Given) -> Classifier:
    return Classifier(*usual_parts(given), max(given.settings["coarse"]) + 1)
