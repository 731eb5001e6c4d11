"""Real processes, killed without warning."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from beyondtask.store.records import Stored
from tests.support import CHECKOUT, TINY_SCRATCH, beyondtask, command, project, run_jobs, table

# Runs a job, keeps its final weights for comparison, and may die with half a checkpoint written.

pytestmark = pytest.mark.slow

DYING_JOB = """
import os, signal, sys
from pathlib import Path
from safetensors.torch import save_file
from beyondtask.pipeline.execute import execute
from beyondtask.training import checkpoints

saves = 0
def save(tensors, path, metadata):
    global saves
    saves += 1
    save_file(tensors, path, metadata)
    if saves == int(sys.argv[2]):
        os.truncate(path, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
    save_file(tensors, f"{sys.argv[3]}-{path.parent.name}.safetensors")
    Path(sys.argv[3]).write_text(str(saves))

checkpoints.save_file = save
execute(Path(sys.argv[1]))
"""


def test_a_pack_killed_in_a_checkpoint_write_ends_as_if_it_had_not_been():
    top = {"compute": {"device": "cpu", "threads": 1, "checkpoint_seconds": 0}}
    planned = project(top=top, train=["scratch"], sample=2, scratch=TINY_SCRATCH | {"epochs": 3})
    [job] = planned.planner.jobs_for(planned.runs("all")[1:])
    run_jobs(job.needs)
    job.spec.write()

    def attempt(die_at, name):
        arguments = [sys.executable, "-c", DYING_JOB, job.spec.path, str(die_at), name]
        environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "workflow")}
        return subprocess.run(arguments, env=environment).returncode

    def outcome(name):
        weights = [path.read_bytes() for path in sorted(Path().glob(f"{name}-*.safetensors"))]
        assert len(weights) == 2
        return weights, [Stored.open(task.folder).record["files"] for task in job.tasks]

    assert attempt(0, "whole") == 0
    expected = outcome("whole")
    for task in job.tasks:
        shutil.rmtree(task.folder.parent)

    assert attempt(6 + 4, "killed") == -signal.SIGKILL  # a run has 6 steps
    assert [bool(Stored.find(task.folder)) for task in job.tasks] == [True, False]
    assert attempt(0, "killed") == 0
    assert Path("killed").read_text() == "3"
    assert outcome("killed") == expected
    assert all(list(task.folder.parent.iterdir()) == [task.folder] for task in job.tasks)


def test_one_command_carries_on_after_the_controller_is_killed():
    top = {"compute": {"device": "cpu", "threads": 1, "checkpoint_seconds": 0.1}}
    planned = project(top=top, train=["scratch"], sample=1, scratch=TINY_SCRATCH | {"epochs": 150})
    run_jobs(planned.planner.jobs_for(planned.runs("all")[:1]))
    [job] = planned.planner.jobs_for(planned.runs("all")[1:])
    with subprocess.Popen(**command("run", "--quiet"), start_new_session=True) as controller:
        while not job.spec.tasks[0].checkpoint.exists():
            assert controller.poll() is None
            time.sleep(0.05)
        os.killpg(controller.pid, signal.SIGKILL)

    beyondtask("run", "tables")
    [log] = Path("results/jobs/subsets_scratch").rglob("*.log")
    assert "resumed at step" in log.read_text()
    assert table("runs")["status"].tolist() == ["done", "done"]
