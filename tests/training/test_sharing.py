"""Several runs on one device, several devices on one machine, and too little memory."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from beyondtask.errors import InputError
from beyondtask.pipeline.work import Interrupted
from beyondtask.store.records import Stored
from beyondtask.training.criteria import plain
from beyondtask.training.devices import caught_up
from beyondtask.training.engine import Engine
from beyondtask.training.settings import Recipe
from tests.support import CHECKOUT, DIGITS, command, project, random_weights, run_jobs
from tests.training.support import terminate_after, train, training, work

RECIPE = Recipe(epochs=12, batch_size=50, crop_padding=1, learning_rate=0.01)


def network(seed, device="cpu", dropout=0.3):
    torch.manual_seed(seed)
    layers = nn.Flatten(), nn.Linear(64, 16), nn.Dropout(dropout), nn.Linear(16, 10)
    return nn.Sequential(*layers).to(device)


def engine(digits, device, together, criterion=lambda: plain.Criterion(None)):
    """Of three runs that have dropout. Also gives their works."""
    works = [work(f"runs/{seed}/code", runs_per_gpu=together) for seed in range(3)]

    def build(own):
        seed = int(Path(own.task.folder).parent.name)
        return training(network(seed, device), criterion(), digits(device), RECIPE, seed, own)

    return Engine(works, build), works


def histories(engine):
    return {own.task.folder: result["history"] for own, result in engine.results()}


def test_sigterm_saves_every_run_and_each_ends_as_it_would_alone(digits, device, monkeypatch):
    expected = histories(engine(digits, device, together=1)[0])
    taken, errors = terminate_after(monkeypatch, 40), []
    stopped, works = engine(digits, device, together=3)
    with pytest.raises(Interrupted):
        errors += (error for _, error in stopped.results())
    assert [type(error) for error in errors] == [Interrupted] * 3
    assert all(own.task.checkpoint.exists() for own in works)
    found = histories(engine(digits, device, together=2)[0])
    assert len(taken) == 3 * 36
    torch.testing.assert_close(found, expected, atol=0 if device == "cpu" else 1e-5, rtol=0)


def test_runs_share_one_copy_of_the_data_and_the_time(digits, device, monkeypatch):
    shared, works = engine(digits, device, together=3)
    assert list(shared.fill()) == []
    assert len({run.training.feed.data.inputs.data_ptr() for run in shared.runs}) == 1
    before, clock = [own.seconds for own in works], iter([0, 6])
    with monkeypatch.context() as patch:
        patch.setattr(
            "beyondtask.training.engine.time",
            SimpleNamespace(monotonic=clock.__next__, sleep=lambda _: None),
        )
        assert list(shared.advance()) == []
    assert [own.seconds for own in works] == pytest.approx([start + 2 for start in before])
    caught_up(torch.device(device))  # before these unfinished runs are dropped


class Hungry(plain.Criterion):
    """Runs out of memory beyond this many samples at a time, counting every run that is alive."""

    alive = ()

    def __init__(self, most, error=torch.OutOfMemoryError):
        super().__init__(None)
        self.most, self.error = most, error

    def forward(self, model, x, y, generator):
        if len(x) * (1 + sum(run.training.criterion is not self for run in self.alive)) > self.most:
            raise self.error
        return super().forward(model, x, y, generator)


@pytest.mark.parametrize(
    "words",
    ["", "FIND was unable to find an engine to execute this", "CUBLAS_STATUS_ALLOC_FAILED when"],
)
def test_a_run_that_finds_no_room_waits_for_some(digits, replaying, monkeypatch, words):
    def hungry():
        return Hungry(100, RuntimeError(words) if words else torch.OutOfMemoryError)

    crowded, works = engine(digits, replaying, together=3, criterion=hungry)
    monkeypatch.setattr(Hungry, "alive", crowded.runs)
    assert len(histories(crowded)) == 3
    assert max(own.notes["most_together"] for own in works) == 2
    assert {own.notes["batch_parts"] for own in works} == {1}


def test_a_batch_that_is_too_large_is_cut_up_if_that_changes_nothing(digits, replaying):
    def trained(most, **more):
        model, own = network(0, replaying, dropout=0), work()
        train(model, Hungry(most), digits(replaying), RECIPE, 0, own, **more)
        return model.state_dict(), own.notes["batch_parts"]

    (whole, one), (cut, parts) = trained(50), trained(15, divisible=True)
    assert (one, parts) == (1, 4)
    torch.testing.assert_close(cut, whole, atol=1e-5, rtol=0)
    with pytest.raises(InputError, match="does not fit in the memory"):
        trained(15)


@pytest.mark.cuda
@pytest.mark.real_card
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_fine_tuning_the_vit_in_float32_fits_in_11_gb():
    top = {"compute": {"device": "cuda", "precision": "float32"}}
    backbone = random_weights(model="vit_small_patch8_224.dino")
    planned = project(
        DIGITS,
        top,
        backbones=[backbone],
        sizes=4,
        sample=2,
        train="finetune",
        finetune={"epochs": 2},
    )
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(min(1, 10.3e9 / total))  # CUDA itself takes the rest
    try:
        run_jobs(planned.planner.jobs_for(planned.runs("all")))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    for task in planned.runs("all")[1:]:
        notes = Stored.open(task.folder).record["provenance"]["training"]
        assert notes["replayed"]
        assert notes["batch_parts"] > 1


HOLDS_A_CARD = """
import sys
from beyondtask.training.gpu.free_gpu import take_one
print(take_one(["a", "b"]), flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_each_job_takes_a_free_card_and_a_killed_one_frees_its_own(tmp_path):
    arguments = command(TMPDIR=str(tmp_path)) | {"args": [sys.executable, "-c", HOLDS_A_CARD]}
    jobs = []

    def start():
        jobs.append(subprocess.Popen(**arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return int(jobs[-1].stdout.readline())

    try:
        assert [start(), start(), start()] == [0, 1, 0]
        jobs[0].kill()
        jobs[0].wait()
        assert start() == 0
    finally:
        for job in jobs:
            job.communicate()


@pytest.mark.parametrize(("visible", "jobs"), [(None, 3), ("2,0", 2)])
def test_the_local_profile_runs_a_job_on_each_card(visible, jobs, monkeypatch):
    from yte import process_yaml

    listing = Path("nvidia-smi")
    listing.write_text("#!/bin/sh\nfor n in 0 1 2; do echo GPU $n: card; done\n")
    listing.chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    profile = (CHECKOUT / "workflow/profiles/local/config.yaml").read_text()
    assert process_yaml(profile)["resources"]["gpu"] == jobs
