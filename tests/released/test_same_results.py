"""Today's code against what 0.1.0 stored: the same names, the same numbers, and nothing to redo."""

import contextlib
import math
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from beyondtask.planner.tasks import with_inputs
from beyondtask.project import Project
from beyondtask.store.hashing import digest
from beyondtask.store.older import fingerprint_of_0_1
from beyondtask.store.records import Stored, read_json, siblings
from tests.data.test_real_copies import DATA, needs
from tests.released.history import code_of_release
from tests.released.record import HERE, ONE_SPLIT, every_job, preset_runs
from tests.support import CHECKOUT, DIGITS, TINY_SCRATCH, command, project, run_jobs

FIRST_RELEASE = "0488234"
CIFAR10 = DIGITS | {
    "kind": "cifar10",
    "source": [str(DATA / f"cifar10/cifar10_png_{split}.tar.gz") for split in ("train", "test")],
}
# The runs that the demo had in earlier releases, and that it now leaves out.
FULL_DEMO = {
    "subsets": {"digits": {"sample": 12}},
    "mixup": {"spirals": {"noise": ["released", "thesis"]}},
    "translations": {"grid": {"sweep": {"crop_padding": 0}}},
}
# Processors round differently. That moves a number a little, or a sample across a boundary.
RELATIVE, ABSOLUTE, FLIPPED_SHARE = 2e-3, 2e-4, 0.02
# An unconverged L-BFGS fit, and the mean of a few episodes, move further.
LOOSE, LOOSE_RELATIVE = r"transfer|scores/\d+/(accuracy|std)", 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("config", [261, "829deae79406c474", "5308cea702fa4305"]),
        ("laptop", [619, "3329b82f550ebfa7", "3b335d844a39d729"]),
        ("thesis", [6213, "f2ef11c5210c093d", "77787b52c444f87d"]),
    ],
)
def test_every_run_of_a_preset_is_sought_where_the_first_release_put_it(preset, expected):
    """If this fails, users would lose their runs or their checkpoints."""
    then = Project(HERE / "presets-0.1.0" / f"{preset}.yaml").runs("all")
    # The changelog says why the Houston scene is now trained with validation pixels set aside.
    kept = {task.folder for task in then if "houston" not in task.name}
    overrides = FULL_DEMO if preset == "config" else {}
    assert kept <= Project(CHECKOUT / "config" / f"{preset}.yaml", overrides).folders(["all"])
    assert all("adamixup" in task.name for task in then if task.corrections)
    folders = sorted({t.folder.with_name(fingerprint_of_0_1(t.modules, {})) for t in then})
    settings_hashes = digest([folder.parent.name for folder in folders])
    assert [len(folders), settings_hashes, digest([f.as_posix() for f in folders])] == expected


def unpack(into="."):
    with tarfile.open(HERE / "0.1.0.tar.xz") as archive:
        # It is our own archive. Debian 12's Python has no `filter` argument.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(into)


def numbers(value, name=""):
    """Each leaf of a result, by its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in numbers(item, f"{name}/{key}").items()}
    return {name: value}


def contents(stored):
    found = numbers(stored.result, "result")
    for name in stored.record["files"]:
        if name.endswith(".csv"):
            found |= {
                f"{name}/{k}": v.to_numpy() for k, v in pd.read_csv(stored.file(name)).items()
            }
        elif name.endswith(".safetensors") and not name.startswith("weights"):
            found |= {f"{name}/{k}": v for k, v in load_file(stored.file(name)).items()}
    return found


def agree(name, then, now):
    if then is None or isinstance(then, str):
        return then == now
    then, now = np.asarray(then, dtype=float), np.asarray(now, dtype=float)
    if then.shape != now.shape:
        return False
    close = np.isclose(now, then, RELATIVE, ABSOLUTE, equal_nan=True)
    if re.search(LOOSE, name):
        close = np.abs(now - then) <= LOOSE_RELATIVE * np.abs(then).max() + ABSOLUTE
    return (~close).sum() <= math.floor(FLIPPED_SHARE * close.size)


@pytest.mark.slow
def test_every_kind_of_job_gives_the_numbers_that_the_first_release_gave():
    unpack("then")
    planned = Project(every_job(), ONE_SPLIT)
    run_jobs(planned.planner.jobs_for(planned.runs("all")))
    differing = []
    for task in (task for task in with_inputs(planned.runs("all")) if not task.corrections):
        [record] = Path("then", task.folder.parent).glob("*/record.json")
        then, now = Stored(record.parent, read_json(record)), Stored.open(task.folder)
        assert then.record["files"].keys() == now.record["files"].keys()
        if task.stage == "train":
            assert not then.result["diverged"]
            old, new = contents(then), contents(now)
            old.pop("result/measures/late_rise", None)  # the tables work it out, from the epochs
        else:  # no data is kept, so the runs that read it speak for it
            old, new = numbers(then.result), numbers(now.result)
        differing += [(task.folder, k) for k in old if not agree(k, old[k], new[k])]
    assert differing == []
    kinds = {task.module for name in ("laptop", "thesis") for task in preset_runs(name)}
    assert kinds <= {task.module for task in planned.runs("all")}


def test_the_first_releases_runs_count_and_make_their_tables_but_for_one_that_is_corrected():
    unpack()
    for part in ("data", "features"):
        shutil.rmtree(f"results/{part}")
    planned = Project(every_job())
    by_default = {task.folder for task in planned.runs("all") if planned.planner.stored(task)}
    planned = Project(every_job(), ONE_SPLIT)
    [corrected] = (task for task in planned.runs("all") if task.folder not in by_default)
    assert by_default == planned.folders(["all"]) - {corrected.folder}
    assert list(corrected.corrections) == ["adamixup-collapse"]
    assert "AdaMixup's policy" in planned.forecast(["all"])
    run_jobs(jobs := planned.jobs("all"))
    assert [task for job in jobs if job.spec.rule == "train" for task in job.tasks] == [corrected]
    runs = pd.concat(map(pd.read_csv, Path("results/every/tables").rglob("runs.csv")))
    runs = runs[runs["folder"] != str(corrected.folder)]
    said = runs[["status", "other_code", "release", "precision"]].drop_duplicates()
    assert said.to_numpy().tolist() == [["done", False, "0.1.0", "float32"]]


# Does every run, and is stopped at the fifth step of the last. The first release runs this.
STOPPED = """
import os, signal
from pathlib import Path
from torch.optim.optimizer import register_optimizer_step_post_hook
from beyondtask.project import Project
from tests.support import run_jobs

planned, steps = Project(Path("config.yaml")), []
*first, last = planned.runs("subsets") + planned.runs("mixup")
run_jobs(planned.planner.jobs_for(first))
def count(*_):
    steps.append(None)
    if len(steps) == 5:
        os.kill(os.getpid(), signal.SIGTERM)
register_optimizer_step_post_hook(count)
run_jobs(planned.planner.jobs_for([last]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "optimizer"),
    [
        (DIGITS, "sgd"),
        (DIGITS, "adamw"),
        pytest.param(CIFAR10, "sgd", marks=needs(DATA / "cifar10", "BEYONDTASK_TEST_DATA")),
    ],
)
def test_an_upgrade_uses_the_data_features_runs_and_checkpoint_as_they_are(dataset, optimizer):
    def planned(seeds, **more):
        recipe = {"epochs": 3, "batch_size": 40, "crop_padding": 1, "optimizer": optimizer}
        mixup = {"kind": "classification", "dataset": "data", "width": 2, "recipe": recipe}
        mixup |= {"seeds": seeds, "methods": {"Mixup": "complete"}}
        compute = {"device": "cpu", "threads": 1, "pack_seconds": 0}
        top = {"mixup": {"a": mixup}, "compute": compute}
        return project(dataset, top, train="scratch", sample=2, scratch=TINY_SCRATCH, **more)

    Path("whole").mkdir()
    with contextlib.chdir("whole"):
        run_jobs(planned(3).jobs("mixup"))
        expected = pd.read_csv("results/tiny/tables/mixup/a/seeds.csv").drop(columns="folder")

    planned(2)  # for its configuration file
    shutil.rmtree("results", ignore_errors=True)  # all that is stored must be the old release's
    old = command(PYTHONPATH=code_of_release(FIRST_RELEASE)) | {
        "args": [sys.executable, "-c", STOPPED]
    }
    assert "stopped on SIGTERM at step 5" in subprocess.run(**old, capture_output=True).stderr

    upgraded = planned(3, C=5)
    jobs = upgraded.planner.jobs_for(upgraded.runs("all"))
    left = sorted((task.name[:6], task.settings.get("seed")) for j in jobs for task in j.tasks)
    assert left == [("classi", 1), ("classi", 2), ("screen", None)]
    assert not any(job.needs for job in jobs)
    run_jobs(upgraded.jobs("all"))
    releases = pd.read_csv("results/tiny/tables/mixup/a/runs.csv")["release"]
    assert [release.split()[0] == "0.1.0" for release in releases] == [True, True, False]
    assert " then " in releases[1]
    seeds = pd.read_csv("results/tiny/tables/mixup/a/seeds.csv").drop(columns="folder")
    pd.testing.assert_frame_equal(seeds, expected)
    for task in upgraded.runs("mixup"):
        [resumed], whole = siblings(task.folder.parent), Stored.open("whole" / task.folder)
        assert resumed.record["files"] == whole.record["files"]
    assert not list(Path("results").rglob("checkpoint*"))
