"""Job: train a small network, and prove its held-out answers within balls of growing radius."""

from functools import partial
from typing import Any

import numpy as np
from torch import nn

from beyondtask.methods.certificates import Layers, interval_radius, is_robust
from beyondtask.models.classifier import Classifier
from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import Bench, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training


def build(work: Work) -> Training:
    bench = Bench(work)
    model, radii = bench.network(), np.array(bench.points)
    measure = partial(_certified, bench, model, radii)
    return bench.fit(model, bench.criterion(model), bench.training, measure)


def _certified(bench: Bench, model: Classifier, radii: np.ndarray) -> dict[str, Any]:
    layers = affine_layers(model, bench.held_out.x.shape[1:])
    x, labels = bench.held_out.x.flatten(1).double().cpu().numpy(), bench.held_out.y.cpu().numpy()
    by_intervals = interval_radius(layers, x, labels)[:, None] >= radii

    few = np.random.RandomState(0).permutation(len(x))[: bench.settings["exact_samples"]]
    exactly, undecided = np.zeros((2, len(few), len(radii)))
    for number, row in enumerate(few):
        for at, radius in enumerate(radii):
            try:
                if not is_robust(layers, x[row], labels[row], radius):
                    break
                exactly[number, at] = 1
            except TimeoutError:
                undecided[number, at:] = 1
                break
    return measured(
        intervals=100 * by_intervals.mean(0),
        intervals_on_few=100 * by_intervals[few].mean(0),
        exact=100 * exactly.mean(0),
        undecided=100 * undecided.mean(0),
    )


def affine_layers(model: Classifier, shape: tuple[int, ...]) -> Layers:
    """On inputs as they are stored: the first layer takes in the standardisation."""
    linear = [module for module in model.modules() if isinstance(module, nn.Linear)]
    (weight, bias), *later = (
        [p.detach().double().cpu().numpy() for p in m.parameters()] for m in linear
    )
    mean, std = (
        model.get_buffer(f"normalise.{name}").expand(shape).flatten().double().cpu().numpy()
        for name in ("mean", "std")
    )
    return [(weight / std, bias - weight @ (mean / std)), *((w, b) for w, b in later)]
