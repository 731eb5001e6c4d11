"""A run depends on whatever of the user's it really imported or read."""

import os
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import save

from beyondtask.pipeline.work import Interrupted
from beyondtask.store.accepted import accept
from beyondtask.store.records import Stored
from tests.data.test_tables import CLEAN, settings
from tests.support import ONCE, project, run_jobs
from tests.training.support import terminate_after

LOSS = """
import importlib, sys, glob
from safetensors.torch import load_file
from torch import nn
{top}

class Loss(nn.Module):
    def __init__(self, model, file=None):
        super().__init__()
        self.file = file

    def forward(self, model, x, y, generator):
        with open("log.txt", "a") as log:
            print(len(x), file=log)
        return {constant} * nn.functional.cross_entropy(model(x), y)

def rows(features):
    return nn.Linear(features, 4), 4
"""


def code(value):
    return f"SCALE = {value}"


def tensor(value):
    return save({"scale": torch.tensor(float(value))})


# What the loss starts with, how it gets its constant, the file that holds that, and its content.
WAYS = {
    "package": ("import minepk.sub", "minepk.SCALE", "minepk/__init__.py", code),
    "path": ("sys.path.append('lib'); import minelib", "minelib.SCALE", "lib/minelib.py", code),
    "dynamic": ("", "importlib.import_module('minedyn').SCALE", "minedyn.py", code),
    "lab": ("import minelab", "minelab.SCALE", "../lab/minelab.py", code),
    "opened": ("", "float(open('sca' + 'le.txt').read())", "scale.txt", str),
    "option": ("", "load_file(self.file)['scale']", "given.safetensors", tensor),
    "compiled reader": ("", "load_file('s.safetensors')['scale']", "s.safetensors", tensor),
}


def planned(seeds=1, records_only=False, reuse="same-code", **more):
    ours = {"criterion": "mine:Loss", "options": {"file": "given.safetensors"}}
    experiment = {"kind": "classification", "dataset": "data", "recipe": {"epochs": 3}}
    experiment |= {"seeds": seeds, "methods": {"plain": "none", "ours": ours}} | ONCE | more
    top = {"subsets": None, "mixup": {"a": experiment}, "reuse": reuse}
    return project(settings(CLEAN), top, records_only)


def missing(**options):
    found = planned(**options)
    return [task.name.rpartition("-")[2] for task in found.planner.missing(found.runs("all"))]


def listed(name="runs"):
    return pd.read_csv(f"results/tiny/tables/mixup/a/{name}.csv").query("method == 'ours'")


def loss():
    [folder] = listed()["folder"]
    return pd.read_csv(Path(folder, "epochs.csv"))["loss"][0]


@pytest.fixture
def behind(mine, monkeypatch):
    """Sets up one of the `WAYS`, and gives a function that sets its constant."""
    Path("work").mkdir(), Path("lab").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(Path("lab").absolute()), prepend=os.pathsep)
    sys.path.append(str(Path("lab").absolute()))
    monkeypatch.chdir("work")

    def set_up(way):
        top, constant, file, content = WAYS[way]
        mine("", "minepk/sub.py")
        mine(LOSS.format(top=top, constant=constant))
        sys.path_importer_cache.clear()
        return lambda value: mine(content(value), file)

    return set_up


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_behind_a_loss_trains_its_runs_again_and_no_others(behind, way):
    set_constant = behind(way)
    set_constant(1)
    run_jobs(planned().jobs("mixup"))
    first, [old] = loss(), listed()["folder"]
    assert missing() == []
    assert WAYS[way][2].removeprefix("../lab/") in Stored.open(old).record["own_files"]

    set_constant(2)
    assert missing() == ["mine:Loss"]
    assert f"{WAYS[way][2].removeprefix('../lab/')} changed" in planned().announcement("all")
    run_jobs(planned().jobs("mixup"))
    assert loss() == pytest.approx(2 * first)
    assert missing() == []

    set_constant(1)
    assert missing() == []
    run_jobs(planned().jobs("mixup"))
    assert list(listed()["folder"]) == [old]


@pytest.mark.parametrize("name", ["minedyn.py", "./minedyn.py", "mine:Loss"])
def test_a_comment_is_no_edit_and_an_edit_can_be_accepted(behind, name):
    set_constant = behind("dynamic")
    set_constant(1)
    run_jobs(planned().jobs("mixup"))
    set_constant("1  # a remark")
    assert missing() == []
    set_constant(1.0)
    assert missing() == ["mine:Loss"]
    accept([name])
    assert missing() == []


def test_runs_that_share_a_network_do_not_depend_on_what_the_loss_reads(behind):
    set_constant = behind("opened")
    set_constant(1)
    run_jobs(planned(model="mine:rows").jobs("mixup"))
    set_constant(2)
    assert missing(model="mine:rows") == ["mine:Loss"]


def test_what_reads_a_run_depends_on_what_that_read(behind):
    def few_shot():
        experiment = {"kind": "transfer", "dataset": "data", "ways": 2, "episodes": 5, "width": 1}
        experiment |= {
            "splits": 1,
            "seeds": 1,
            "recipe": {"epochs": 1},
            "methods": {"ours": "mine:Loss"},
        }
        return project(None, {"subsets": None, "fewshot": {"a": experiment}})

    set_constant = behind("opened")
    for value in (1, 2):
        set_constant(value)
        found = few_shot()
        assert sum(task.stage == "train" for task in found.planner.missing(found.runs("all"))) == 2
        run_jobs(found.jobs("fewshot"))
    assert not few_shot().planner.missing(found.runs("all"))


def test_a_stopped_run_does_not_go_on_with_another_version(behind, monkeypatch, caplog):
    set_constant = behind("opened")
    set_constant(1)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        terminate_after(patch, 2)
        run_jobs(planned(methods={"ours": "mine:Loss"}).jobs("mixup"))
    set_constant(0)
    run_jobs(planned(methods={"ours": "mine:Loss"}).jobs("mixup"))
    assert loss() == 0
    assert "scale.txt changed since" in caplog.text


@pytest.mark.parametrize("edited", ["the loss", "a file behind it"])
@pytest.mark.parametrize("has_code", [True, False])
def test_a_row_never_mixes_two_versions_unless_the_user_says_so(behind, mine, edited, has_code):
    set_constant = behind("opened")
    set_constant(1)
    run_jobs(planned(4).jobs("mixup"))
    before = set(listed()["folder"])
    if edited == "the loss":
        mine(Path("mine.py").read_text().replace("return float", "return 2 * float"))
    else:
        set_constant(2)
    run_jobs(planned(2).jobs("mixup"))
    if not has_code:
        Path("mine.py").unlink(), Path("scale.txt").unlink(), mine("", "other.py")
    run_jobs(planned(4, records_only=True).jobs("mixup"))
    assert list(listed()["status"]) == ["done", "done", "missing", "missing"]
    assert before.isdisjoint(listed()["folder"])
    assert listed("errors")[["runs", "planned"]].to_numpy().tolist() == [[2, 4]]
    run_jobs(planned(4, records_only=True, reuse="any-code").jobs("mixup"))
    assert set(listed()["status"]) == {"done"}
