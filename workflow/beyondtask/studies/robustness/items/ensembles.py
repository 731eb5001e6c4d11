"""Job: train the members of an ensemble as one stack, and score the means of some of them."""

from collections import defaultdict
from functools import partial
from statistics import fmean
from typing import Any

from safetensors.torch import save_file
from torch.nn.functional import nll_loss

from beyondtask.methods.calibration import Reliability
from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import DIVERGED, Bench, LogitsOf, error, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training


def build(work: Work) -> Training:
    bench = Bench(work)
    return bench.fit_stack(max(bench.points), bench.training, partial(_scored, bench))


def _scored(bench: Bench, logits_of: LogitsOf) -> dict[str, Any]:
    members, labels, work = max(bench.points), bench.held_out.y, bench.work
    probabilities = logits_of(bench.held_out.x).double().softmax(2)
    teacher = logits_of(bench.training.x)
    if not (probabilities.isfinite().all() and teacher.isfinite().all()):
        return DIVERGED
    # Named as weights are, because only a student reads it and it need not be copied home.
    save_file(
        {"logits": teacher.mean(0).cpu().contiguous()}, work.out / "weights-teacher.safetensors"
    )
    measures = defaultdict(list)
    for size in bench.points:
        means = probabilities[: members // size * size].unflatten(0, (-1, size)).mean(1)
        calibration = (Reliability.of(p.cpu().numpy(), labels.cpu().numpy()) for p in means)
        measures["error"].append(error(means, labels))
        measures["ece"].append(fmean([found.expected_error for found in calibration]))
        losses = [nll_loss(p.clamp(min=1e-300).log(), labels).item() for p in means]
        measures["log_loss"].append(fmean(losses))
    return measured(**measures)
