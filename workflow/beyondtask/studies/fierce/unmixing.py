"""Job: classify each pixel's dominant material, then read its abundances from the network."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from beyondtask.data.feeding.labelled import Labelled, set_aside
from beyondtask.data.store.arrays import save_arrays
from beyondtask.errors import InputError
from beyondtask.methods.unmixing import fit_transfer_head, squared_error
from beyondtask.models.classifier import Classifier
from beyondtask.models.mlp import mlp
from beyondtask.pipeline.work import Work
from beyondtask.studies.fierce import released
from beyondtask.studies.fierce.coarse_training import DIVERGED, CoarseTraining, Outputs
from beyondtask.training.comparing.scoring import majority_errors, scored
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel

LONGEST_MAP_SIDE = 128


def build(work: Work) -> Training:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    if settings.get("unscaled") and "scale" not in data.result:
        raise InputError(
            f"{data.folder} is from a release that did not keep the scene's scale. Delete that "
            "folder and run again: it is prepared anew, and no run is lost."
        )
    spectra, abundances, is_test = (
        torch.from_numpy(np.load(data.file(f"{name}.npy")))
        for name in ("spectra", "abundances", "is_test")
    )

    def pixels(rows: Tensor) -> Labelled:
        return Labelled(spectra[rows].to(device), abundances[rows].argmax(1).to(device))

    def raw_errors(seen: Outputs, *aside: Outputs) -> list[float]:
        errors = [score(torch.from_numpy(seen.probabilities), abundances[is_test])]
        if validation:
            raw = torch.from_numpy(aside[0].probabilities)
            errors.append(squared_error(raw, abundances_of(validation)))
        return [error.item() for error in errors]

    network = CoarseTraining(work, device, partial(_classifier, settings, data.result), small=True)
    score = released.squared_error if network.as_released else squared_error
    training, held_out, validation = pixels(~is_test), pixels(is_test), None
    if fraction := settings.get("validation_fraction"):
        training, validation = set_aside(training, fraction, data)

    def abundances_of(part: Labelled) -> Tensor:
        return abundances[~is_test][slice(None) if part.rows is None else part.rows.cpu()]

    def finish(history: list[dict[str, float]]) -> dict[str, Any]:
        seen, known = network.outputs(held_out), network.outputs(training)
        if not known.finite:
            return DIVERGED
        fitted_on = torch.from_numpy(known.features), abundances_of(training)
        if network.as_released:
            head = released.fit_transfer_head(*fitted_on, network.seed)
            every = network.outputs(pixels(torch.arange(len(spectra))))
            of_outputs = released.of_spectra(known.probabilities, every.probabilities, every.labels)
        else:
            head, of_outputs = fit_transfer_head(*fitted_on), None
        truth, read = abundances[is_test], head(torch.from_numpy(seen.features))
        transfer = score(read, truth).item()

        network.keep_samples(seen)
        if network.seed == 0 and (rows := data.result["rows"]):
            grid = torch.arange(len(spectra)).reshape(-1, rows).T
            stride = math.ceil(max(grid.shape) / LONGEST_MAP_SIDE)
            grid = grid[::stride, ::stride]
            mapped = network.outputs(pixels(grid.flatten()))
            maps = {
                "reference": abundances[grid.flatten()].numpy(),
                "raw": mapped.probabilities,
                "transfer": head(torch.from_numpy(mapped.features)).numpy(),
            }
            save_arrays(
                {name: m.reshape(*grid.shape, -1).astype(np.float16) for name, m in maps.items()},
                work.out / "maps.safetensors",
            )
        more = {"raw_root": history[-1]["raw_error"] ** 0.5, "transfer_root": transfer**0.5}
        if validation:
            aside = head(torch.from_numpy(network.outputs(validation).features))
            more["validation_transfer_error"] = squared_error(
                aside, abundances_of(validation)
            ).item()
        result = network.result(history[-1], seen, of_outputs, transfer_error=transfer, **more)
        result["names"] = data.result["materials"]
        if network.as_released:  # whose score is no mean over the samples
            return result
        raw, mean = torch.from_numpy(seen.probabilities), fitted_on[1].mean(0)
        losses = {"raw_error": _misses(raw, truth), "transfer_error": _misses(read, truth)}
        trivial = dict.fromkeys(losses, _misses(mean, truth))
        trivial["error"] = majority_errors(known.labels, seen.labels)
        return result | scored(losses | {"error": seen.errors}, trivial, None)

    watched = {"raw_error": held_out} | ({"validation_raw_error": validation} if validation else {})
    return network.training(training, [*watched.values()], finish, raw_errors, [*watched])


def _misses(predicted: Tensor, abundances: Tensor) -> np.ndarray:
    return (predicted - abundances).square().sum(1).numpy()


def restore(saved: SavedModel) -> Classifier:
    return saved.into(_classifier(saved.settings, saved.facts), saved.facts["materials"])


class _Unscaled(nn.Module):
    """Gives spectra back the units of their file."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, spectra: Tensor) -> Tensor:
        return self.scale * spectra


def _classifier(settings: Mapping[str, Any], facts: Mapping[str, Any]) -> Classifier:
    layers = settings["layers"]
    first = _Unscaled(facts["scale"]) if settings.get("unscaled") else nn.Identity()
    body = mlp(facts["bands"], *layers).append(nn.ReLU())
    return Classifier(first, body, layers[-1], len(facts["materials"]))
