"""Job: learn features with or without labels, fit a linear probe, and test it under input noise."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from beyondtask.methods.probes import linear_probe
from beyondtask.models.classifier import Classifier
from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import Bench, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.criteria import plain
from beyondtask.training.engine import Training

TRAINING_NOISE = 1  # in standard deviations of the inputs


class Reconstruction(nn.Module):
    """The model's head is the decoder. It must give back the clean input, standardised."""

    def __init__(self, noise: Tensor) -> None:
        super().__init__()
        self.noise = noise

    def forward(
        self, model: Classifier, x: Tensor, _: Tensor, generator: torch.Generator
    ) -> Tensor:
        noisy = x + self.noise * torch.randn(x.shape, generator=generator, device=x.device)
        return mse_loss(model(noisy).float(), model.normalise(x).flatten(1))


def build(work: Work) -> Training:
    bench = Bench(work)
    kind, unit = bench.settings["features"], bench.normalise.std
    known, seen = bench.training, bench.held_out
    criterion: nn.Module
    if kind == "supervised":
        model = bench.network()
        criterion = plain.Criterion(model)
    else:
        model = bench.network(known.x[0].numel())
        criterion = Reconstruction(unit * TRAINING_NOISE * kind.startswith("denoising"))

    def measure() -> dict[str, Any]:
        probe = linear_probe()
        probe.fit(model.features(known.x).cpu().numpy(), known.y.cpu().numpy())
        noise = unit * torch.randn(seen.x.shape, generator=bench.chance(), device=bench.device)
        features = (model.features(seen.x + level * noise).cpu().numpy() for level in bench.points)
        return measured(error=[100 - 100 * probe.score(x, seen.y.cpu().numpy()) for x in features])

    return bench.fit(model, criterion, known, measure)
