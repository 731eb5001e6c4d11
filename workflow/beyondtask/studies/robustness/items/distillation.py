"""Job: train a small network on the labels, or on those and an ensemble's softened outputs."""

from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import DIVERGED, Bench, Samples, error, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training

TEMPERATURE = 4


class Imitation(nn.Module):
    """Half the label and half the teacher (Hinton et al., 2015). Its targets are row numbers."""

    def __init__(self, labels: Tensor, teacher: Tensor | None) -> None:
        super().__init__()
        self.labels, self.teacher = labels, teacher

    def forward(self, model: nn.Module, x: Tensor, rows: Tensor, _: torch.Generator) -> Tensor:
        logits = model(x).float()
        hard = cross_entropy(logits, self.labels[rows])
        if self.teacher is None:
            return hard
        soft = cross_entropy(logits / TEMPERATURE, (self.teacher[rows] / TEMPERATURE).softmax(1))
        return (hard + TEMPERATURE**2 * soft) / 2


def build(work: Work) -> Training | dict[str, Any]:
    bench, teacher = Bench(work), None
    if "teacher" in work.task.inputs:
        if (ensemble := work.task.input("teacher")).result["diverged"]:
            return DIVERGED
        teacher = load_file(ensemble.file("weights-teacher.safetensors"))["logits"].to(bench.device)
    model, known = bench.network(), bench.training
    rows = Samples(known.x, torch.arange(len(known.x), device=bench.device))

    def measure() -> dict[str, Any]:
        return measured(error=[error(model(bench.held_out.x), bench.held_out.y)])

    return bench.fit(model, Imitation(known.y, teacher), rows, measure)
