"""Which of the runs that 0.2.0 stored are trained again, and that `plan` says why."""

import json
from collections import Counter
from pathlib import Path

import pytest

from beyondtask.project import Project
from tests.released.history import under_release
from tests.support import DIGITS, project, run_jobs

RELEASE = "0c22339"
FOLDERS = """
import json, sys
from pathlib import Path
from beyondtask.project import Project
planned = Project(Path(sys.argv[1]))
folders = {e.target: [str(r.task.folder) for r in e.plan.runs] for e in planned.experiments}
print(json.dumps(folders))
"""
RUN = """
from pathlib import Path
from beyondtask.project import Project
from tests.support import run_jobs
planned = Project(Path("config.yaml"))
run_jobs(planned.planner.jobs_for(planned.runs("all")))
"""


@pytest.mark.slow
def test_of_its_thesis_preset_only_the_released_protocol_and_adamixup_move_by_corrections():
    preset = f"{RELEASE}/config/thesis.yaml"
    then, moved = json.loads(under_release(RELEASE, FOLDERS, preset)), Counter()
    for experiment in Project(Path(preset)).experiments:
        for run, folder in zip(experiment.plan.runs, then[experiment.target], strict=True):
            assert (str(run.task.folder) != folder) == bool(run.task.corrections)
            if run.task.corrections:
                assert run.task.former_parent == Path(folder).parent
                moved["AdaMixup" if "adamixup" in run.task.name else experiment.name] += 1
    scripted = "spirals lipschitz cifar10 cifar10_alphas fashion_mnist houston cifar_fs cub"
    assert set(moved) == {"AdaMixup", *(f"{name}_released" for name in scripted.split())}


@pytest.mark.slow
def test_plan_names_the_correction_of_each_kind_of_released_run():
    short = {"dataset": "data", "seeds": 1, "width": 2, "methods": {"F": "fierce"}}
    short["recipe"] = {"epochs": 1, "schedule": "step"}
    split = {"base": [0, 1, 2, 3], "validation": [4, 5, 6], "novel": [7, 8, 9]}
    experiments = {
        "mixup": short | {"kind": "classification"},
        "fierce": short | {"kind": "continuous", "rotate": 60},
        "fewshot": short | {"kind": "transfer", "ways": 3, "episodes": 10, "split": split},
    }
    top = {
        study: {name: one | {"protocol": name} for name in ("corrected", "released")}
        for study, one in experiments.items()
    }
    project(DIGITS, top | {"subsets": None})
    under_release(RELEASE, RUN)
    upgraded = Project(Path("config.yaml"))
    for experiment in upgraded.experiments:
        for task in (run.task for run in experiment.plan.runs):
            is_released = experiment.protocol == "released"
            assert bool(upgraded.planner.stored(task)) != is_released
            assert len(upgraded.planner.lookup.why_ruled_out(task)) == is_released
    assert upgraded.forecast(["all"]).count("release 0.3.0 corrects them") == 3
    run_jobs(upgraded.planner.jobs_for(upgraded.runs("all")))
    assert not Project(Path("config.yaml")).announcement("all")
