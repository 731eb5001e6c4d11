"""Job: tell held-out samples from unseen outliers by the highest class probability."""

from typing import Any

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import interpolate

from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import Bench, error, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training

EXPOSURE_WEIGHT = 0.5  # as in Hendrycks et al. (2019)


class Exposed(nn.Module):
    """Adds the cross-entropy between uniform outputs and those on a batch of outliers."""

    def __init__(self, criterion: nn.Module, outliers: Tensor) -> None:
        super().__init__()
        self.criterion, self.outliers = criterion, outliers

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, generator: torch.Generator) -> Tensor:
        rows = torch.randint(len(self.outliers), (len(x),), generator=generator, device=x.device)
        uniform = -model(self.outliers[rows]).float().log_softmax(1).mean()
        return self.criterion(model, x, y, generator) + EXPOSURE_WEIGHT * uniform


def build(work: Work) -> Training:
    bench = Bench(work)
    model, seen, [exposed] = bench.network(), bench.held_out, bench.points
    criterion = bench.criterion(model)
    if exposed:
        criterion = Exposed(criterion, _known(bench))

    def measure() -> dict[str, Any]:
        inside, outside = (
            model(x).double().log_softmax(1).amax(1).tolist() for x in (seen.x, _unseen(bench))
        )
        auroc = roc_auc_score([1] * len(inside) + [0] * len(outside), inside + outside)
        return measured(auroc=[100 * auroc], error=[error(model(seen.x), seen.y)])

    return bench.fit(model, criterion, bench.training, measure)


def _known(bench: Bench) -> Tensor:
    if "known_outliers" in bench.work.task.inputs:
        return _like_the_dataset(bench, "known_outliers", "train")
    noise = torch.randn(bench.training.x.shape, generator=bench.chance(), device=bench.device)
    return bench.normalise.mean + bench.normalise.std * noise


def _unseen(bench: Bench) -> Tensor:
    if "unseen_outliers" in bench.work.task.inputs:
        return _like_the_dataset(bench, "unseen_outliers", "test")
    values = bench.held_out.x.flatten(1)
    order = torch.rand(values.shape, generator=bench.chance(), device=bench.device).argsort(1)
    return values.gather(1, order).view_as(bench.held_out.x)


def _like_the_dataset(bench: Bench, name: str, split: str) -> Tensor:
    x, (channels, *size) = bench.read(name, split).x, bench.training.x.shape[1:]
    if "columns" in bench.facts:  # each table was standardised by its own rows
        theirs, ours = (
            x.new_tensor([facts["center"], facts["scale"]], dtype=torch.float64)[..., None, None]
            for facts in (bench.work.task.input(name).result, bench.facts)
        )
        return ((x * theirs[1] + theirs[0] - ours[0]) / ours[1]).float()
    if x.shape[1] != channels:
        x = x.mean(1, keepdim=True).expand(-1, channels, -1, -1)
    return interpolate(x, size, mode="bilinear", antialias=True)
