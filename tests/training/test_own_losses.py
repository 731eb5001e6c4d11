"""A user's loss is ordinary PyTorch: it is repeatable, resumes, and keeps to itself in a job."""

import shutil
from pathlib import Path

import pytest

from beyondtask.errors import InputError
from beyondtask.pipeline.work import Interrupted
from beyondtask.store.records import Stored
from tests.data.test_tables import CLEAN, settings
from tests.support import ONCE, project, run_jobs
from tests.training.support import terminate_after

TEMPLATE = """
import collections, itertools, random
import numpy as np
import torch
from torch import nn

torch.manual_seed(0)
CALLS = 0

class Meter:
    def __init__(self):
        self.total = 0.0

class Loss(nn.Module):
    def __init__(self, model):
        super().__init__()
        {start}

    def forward(self, model, x, y, generator):
        out = model(x)
        mean = out.detach().mean(0)
        {step}
        return nn.functional.cross_entropy(out, y) + (weight * out.square()).mean()
"""
ORDINARY = {
    "numpy": ("self.a = np.random.rand()", "weight = self.a * np.random.beta(1, 1)"),
    "random": ("", "weight = random.random()"),
    "counter": ("self.step = 0", "self.step += 1; weight = min(1, self.step / 50)"),
    "late counter": ("self.step = 0", "self.step += 1; weight = float(self.step > 15)"),
    "growing buffer": (
        "self.register_buffer('c', torch.zeros(0))",
        "weight = self.c = 0.9 * self.c + 0.1 * mean.abs() if len(self.c) else mean.abs()",
    ),
    "empty buffer": (
        "self.register_buffer('c', None, persistent=False)",
        "weight = self.c = mean.abs() if self.c is None else (self.c + mean.abs()) / 2",
    ),
    "late buffer": (
        "",
        "hasattr(self, 'c') or self.register_buffer('c', mean.abs()); weight = self.c",
    ),
    "queue": (
        "self.seen = {'means': collections.deque(maxlen=3)}",
        "self.seen['means'].append(mean); weight = torch.stack([*self.seen['means']]).abs().sum()",
    ),
    "object": ("self.meter = Meter()", "self.meter.total += 0.01; weight = self.meter.total"),
    "generator": (
        "self.rng = np.random.default_rng(np.random.randint(2**31))",
        "weight = self.rng.random()",
    ),
}
REFUSED = {
    "Keep it on `self`": ("", "global CALLS; CALLS += 1; weight = float(CALLS > 99)"),
    "generator with no seed": ("self.rng = np.random.default_rng()", "weight = self.rng.random()"),
    "two different losses": ("", "weight = np.random.default_rng().random()"),
    "gives two different": ("self.count = itertools.count()", "weight = next(self.count)"),
    "makes late.bias": ("", "self.late = nn.Linear(1, 1).to(x.device); weight = 1"),
}
TEACHER = (
    "self.teacher = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(3)).requires_grad_(False).eval()",
    "weight = self.teacher(x).abs().mean(); "
    "print(self.teacher.training, self.teacher[1].running_mean.sum().item(), file=open('t', 'a'))",
)


def planned(**compute):
    experiment = {"kind": "classification", "dataset": "data", "methods": {"ours": "mine:Loss"}}
    experiment |= {"seeds": 2, "width": 1, "recipe": {"epochs": 6, "batch_size": 4}} | ONCE
    compute = {"device": "cpu", "threads": 1} | compute
    return project(
        settings(CLEAN), {"subsets": None, "mixup": {"a": experiment}, "compute": compute}
    )


def trained(mine, parts, **compute):
    mine(TEMPLATE.format(start=parts[0], step=parts[1]))
    found = planned(**compute)
    run_jobs(found.planner.jobs_for(found.runs("all")))
    return [Stored.open(task.folder) for task in found.runs("all")]


def curves(runs):
    return [run.file("epochs.csv").read_text() for run in runs]


@pytest.mark.parametrize("name", ORDINARY)
def test_a_stopped_job_of_two_runs_at_once_gives_what_each_gives_alone(mine, monkeypatch, name):
    alone = curves(trained(mine, ORDINARY[name]))
    assert alone[0] != alone[1]
    shutil.rmtree("results/runs")
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        terminate_after(patch, 19)
        trained(mine, ORDINARY[name], runs_per_gpu=2)
    assert len(list(Path("results/runs").rglob("checkpoint*"))) == 2
    assert curves(trained(mine, ORDINARY[name], runs_per_gpu=2)) == alone


@pytest.mark.parametrize("name", ["late counter", "growing buffer", "numpy"])
def test_a_replay_never_freezes_what_its_python_changes(mine, replaying, name):
    plain = curves(trained(mine, ORDINARY[name], device=replaying, replay=False))
    shutil.rmtree("results/runs")
    runs = trained(mine, ORDINARY[name], device=replaying)
    assert not runs[0].record["provenance"]["training"]["replayed"]
    assert replaying == "cuda" or curves(runs) == plain


@pytest.mark.parametrize("message", REFUSED)
def test_what_a_checkpoint_cannot_hold_is_refused_before_training(mine, monkeypatch, message):
    steps = terminate_after(monkeypatch, 0)
    with pytest.raises(InputError, match=message):
        trained(mine, REFUSED[message])
    assert not steps


def test_a_frozen_teacher_stays_frozen_and_earlier_runs_of_it_are_corrected(mine):
    [run, _] = trained(mine, TEACHER)
    assert set(Path("t").read_text().splitlines()) == {"False 0.0"}
    assert run.record["corrections"] == ["frozen-teacher"]
    assert trained(mine, ORDINARY["counter"])[0].record["corrections"] == []
