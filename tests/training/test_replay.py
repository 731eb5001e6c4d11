"""Recorded steps. Without a GPU, a recorder that freezes what a CUDA graph does stands in."""

import contextlib
import logging
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from beyondtask.data.feeding import labelled as store
from beyondtask.methods import translations
from beyondtask.pipeline.work import FreshProcess
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.training.criteria import plain
from beyondtask.training.gpu import capture, replay
from beyondtask.training.settings import Recipe
from beyondtask.training.step import Step
from tests.released.record import ONE_SPLIT, every_job
from tests.support import CHECKOUT, command, project, run_jobs
from tests.training.support import train, work

RECIPE = Recipe(epochs=3, batch_size=50, crop_padding=1, learning_rate=0.01)
STUDIES = ["subsets", "mixup", "fierce", "translations", "fewshot", "robustness"]


def trained_runs(study, folder, **compute):
    """Each training's notes and its rows."""
    Path(folder).mkdir()
    with contextlib.chdir(folder):
        planned = Project(every_job(), ONE_SPLIT | {"compute": compute})
        tasks = [task for task in planned.runs(study) if task.trains and task.wants_gpu]
        run_jobs(planned.planner.jobs_for(tasks))
        runs = [Stored.open(task.folder) for task in tasks]
        notes = [run.record["provenance"]["training"] for run in runs]
        return notes, [pd.read_csv(run.file("epochs.csv")) for run in runs]


def assert_same_rows(found, expected, device):
    for one, other in zip(found, expected, strict=True):
        if device == "cpu":
            pd.testing.assert_frame_equal(one, other, check_exact=True)
        else:
            assert list(one["loss"]) == pytest.approx(list(other["loss"]), rel=0.02, abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_every_kind_of_training_is_replayed_in_company_as_it_goes_plainly_alone(study, replaying):
    notes, rows = trained_runs(study, "fast", device=replaying, runs_per_gpu=4)
    assert [note for note in notes if not note["replayed"]] == []
    assert max(note["most_together"] for note in notes) > 1 or study == "fewshot"
    notes, expected = trained_runs(study, "plain", device=replaying, replay=False, runs_per_gpu=1)
    assert not any(note["replayed"] for note in notes)
    assert_same_rows(rows, expected, replaying)


@pytest.mark.slow
@pytest.mark.parametrize("study", ["fierce", "translations"])
def test_data_that_stays_on_disk_is_replayed_too(study, replaying, monkeypatch):
    _, expected = trained_runs(study, "resident", device=replaying, replay=False)
    monkeypatch.setattr(store, "_room", lambda _: 0)
    monkeypatch.setattr(translations, "MOST_DENSE_NODES", 0)  # as for a large graph
    notes, rows = trained_runs(study, "disk", device=replaying)
    assert all(note["replayed"] for note in notes)
    assert_same_rows(rows, expected, replaying)


def test_those_trainings_have_every_criterion_and_network():
    used = {module for task in Project(every_job()).runs("all") for module in task.code}
    package = CHECKOUT / "workflow/beyondtask"
    paths = [*package.glob("training/criteria/[!_]*.py"), *package.glob("models/[!_]*.py")]
    names = {".".join(path.relative_to(package.parent).with_suffix("").parts) for path in paths}
    # test_own_methods.py and test_fine_tuning.py replay these.
    later = (".cutmix", ".manifold_mixup", ".mixing", ".from_timm", ".pretrained", ".frozen")
    assert {
        n for n in names - used if not n.endswith((".settings", ".plan", ".measure", *later))
    } == set()


class Faulty(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.calls = fault, 0

    def forward(self, model, x, y, generator):
        scores, self.calls = model(x), self.calls + 1
        if self.fault == "item":
            scores = scores + 0 * scores.sum().item()
        elif self.fault == "list":
            scores = scores[:, list(range(10))]
        elif self.fault == "mask":
            scores, y = scores[y >= 0], y[y >= 0]
        elif self.fault == "counter":
            scores = scores * (1 + 1e-12 * self.calls)
        return cross_entropy(scores, y)


def network(device):
    torch.manual_seed(0)
    layers = nn.Flatten(), nn.Linear(64, 16), nn.Dropout(0.3), nn.Linear(16, 10)
    return nn.Sequential(*layers).to(device)


def assert_falls_back(criterion, why, data, caplog):
    expected = train(network(data.device), criterion, data, RECIPE, 0, work(replay=False))
    with caplog.at_level(logging.WARNING):
        found = train(network(data.device), criterion, data, RECIPE, 0, own := work())
    assert not own.notes["replayed"]
    assert why in own.notes["why_not_replayed"]
    assert own.notes["why_not_replayed"] in caplog.text
    torch.testing.assert_close(found["history"], expected["history"], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("item", "`.item()`"),
        ("list", "indexes with a list"),
        ("mask", "with a mask"),
        ("counter", "a Python number or a shape changes"),
    ],
)
def test_what_cannot_be_recorded_is_named_and_trains_plainly(fault, why, digits, replaying, caplog):
    assert_falls_back(Faulty(fault), why, digits(replaying), caplog)


def test_a_replay_that_differs_is_caught(digits, replaying, monkeypatch, caplog):
    """The rates get a new tensor in each epoch, which a recording does not see."""
    seek, kept = Step.seek, []

    def seek_elsewhere(self, step):
        kept.append(self._rates)
        self._rates = self._rates.clone()
        seek(self, step)

    monkeypatch.setattr(Step, "seek", seek_elsewhere)
    why = "a replayed step differs from a plain one (weights"
    assert_falls_back(plain.Criterion(None), why, digits(replaying), caplog)


def test_a_frozen_python_number_is_caught_by_the_comparison_too(digits, replaying, monkeypatch):
    class Growing(Faulty):
        def forward(self, *batch):
            return super().forward(*batch) * self.calls

    monkeypatch.setattr(capture, "obstacle", lambda *_: "")
    train(network(replaying), Growing(""), digits(replaying), RECIPE, 0, own := work())
    assert "a replayed step differs" in own.notes["why_not_replayed"]


class GoesWrong:
    """After so many replays, its steps are no longer taken."""

    def __init__(self, monkeypatch, after):
        record, self.replays = replay.Recorder.record, 0

        def faulty(recorder, function):
            sound = record(recorder, function)
            if not isinstance(function, Step):
                return sound

            def step():
                self.replays += 1
                return sound() if self.replays <= after else None

            return step

        monkeypatch.setattr(replay.Recorder, "record", faulty)


@pytest.mark.parametrize("seconds", [None, 0], ids=["at its end", "at a checkpoint"])
def test_a_replay_that_goes_wrong_in_mid_training_spoils_nothing(
    digits, replaying, monkeypatch, seconds
):
    data, criterion = digits(replaying), plain.Criterion(None)
    expected = train(network(replaying), criterion, data, RECIPE, 0, work(replay=False))
    GoesWrong(monkeypatch, after=6)
    with pytest.raises(FreshProcess):
        train(
            network(replaying), criterion, data, RECIPE, 0, own := work(checkpoint_seconds=seconds)
        )
    assert own.task.checkpoint.exists() == (seconds == 0)
    found = train(network(replaying), criterion, data, RECIPE, 0, own)
    assert re.match(r"by step \d+, a replayed step differs", own.notes["why_not_replayed"])
    torch.testing.assert_close(found["history"], expected["history"], rtol=1e-5, atol=1e-5)


def test_checking_again_leaves_no_trace(digits, replaying):
    found = [
        train(network(replaying), plain.Criterion(None), digits(replaying), RECIPE, 0, work(**more))
        for more in ({"checkpoint_seconds": 0, "folder": "runs/a/b"}, {})
    ]
    torch.testing.assert_close(*(one["history"] for one in found), rtol=1e-5, atol=1e-5)


# Loaded by every process of a job. Only Mixup's criterion has the fault.
PLANTED = """
import torch
from beyondtask.training.criteria import local_mixup
from tests.training.support import CpuRecorder, replay_on_cpu

class Recorder(CpuRecorder):
    recording = False
    def record(self, function):
        Recorder.recording = True
        try:
            return super().record(function)
        finally:
            Recorder.recording = False

forward = local_mixup.Criterion.forward
def faulty(self, model, x, y, generator):
    {fault}
    return forward(self, model, x, y, generator)

local_mixup.Criterion.forward = faulty
if "{device}" == "cpu":
    replay_on_cpu(setattr, Recorder)
"""


def job_with(fault, device):
    """Of plain runs, then Mixup's, then plain ones again. Gives what it printed, and its runs."""
    methods = {"a": "none", "b": "complete", "c": "adamixup"}
    recipe = {"epochs": 3, "batch_size": 40, "learning_rate": 0.01}
    mixup = {"kind": "classification", "dataset": "data", "model": "lenet5", "seeds": 1}
    compute = {"device": device, "threads": 1, "runs_per_gpu": 3, "precision": "float32"}
    top = {"subsets": None, "mixup": {"a": mixup | {"recipe": recipe, "methods": methods}}}
    planned = project(top=top | {"compute": compute})
    [job] = planned.planner.jobs_for(planned.runs("all"))
    run_jobs([job])
    expected = [pd.read_csv(task.folder / "epochs.csv") for task in job.tasks]
    shutil.rmtree("results/runs")

    Path("sitecustomize.py").write_text(PLANTED.format(fault=fault, device=device))
    arguments = command()
    arguments["env"]["PYTHONPATH"] += f":{Path.cwd()}:{CHECKOUT}"
    arguments["args"] = [sys.executable, "-m", "beyondtask.pipeline.execute", job.spec.path]
    done = subprocess.run(**arguments, capture_output=True)
    runs = [Stored.find(task.folder) for task in job.tasks]
    for run, rows in zip(runs, expected, strict=True):
        if run:
            assert_same_rows([pd.read_csv(run.file("epochs.csv"))], [rows], device)
    return done, runs


@pytest.mark.slow
@pytest.mark.real_card
def test_after_a_failed_recording_a_new_process_trains_that_run_plainly(device):
    faults = {
        "cpu": "if Recorder.recording: raise RuntimeError('not permitted when capturing')",
        "cuda": "torch.cuda.current_stream().synchronize()",
    }
    done, runs = job_with(faults[device], device)
    assert done.returncode == 0, done.stderr
    assert "goes on in a new process" in done.stderr
    notes = [run.record["provenance"]["training"] for run in runs]
    assert [note["replayed"] for note in notes] == [True, False, True]
    assert "recording failed" in notes[1]["why_not_replayed"]


@pytest.mark.slow
@pytest.mark.real_card
def test_a_run_that_fails_leaves_the_others_to_finish(device):
    """On a GPU, this fault makes every later call in the process fail."""
    done, runs = job_with("y = y + 99", device)
    assert done.returncode == 1
    assert [bool(run) for run in runs] == [True, False, True], done.stderr
    assert not list(Path("results/runs").rglob("*.partial"))
