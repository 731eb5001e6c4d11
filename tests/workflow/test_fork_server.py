"""Jobs that go through `pipeline.launch` to a real fork server."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from beyondtask.pipeline.execute import execute
from beyondtask.pipeline.fork_server import SINGLE_THREAD_ENVIRONMENT
from beyondtask.pipeline.heartbeat import SUFFIX, Heartbeat, is_process_running
from beyondtask.pipeline.launch import ADDRESS_VARIABLE, KILLED_EXIT_STATUS
from beyondtask.store.records import Stored
from tests.support import TINY_SCRATCH, command, project, run_jobs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the fork server runs only on Linux"),
]

CONTROLLER = f"""
import os, sys
from beyondtask.pipeline.fork_server import start_fork_server
start_fork_server(os.environ)
print(os.environ["{ADDRESS_VARIABLE}"], flush=True)
sys.stdin.read()
"""
LOGGING_LOSS = """
from torch import nn
MODULE_LOG = open("module.txt", "a")
class Loss(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.log = open("instance.txt", "a")
    def forward(self, model, x, y, generator):
        with open("closed.txt", "a") as closed_log:
            for file in (MODULE_LOG, self.log, closed_log):
                file.write("step\\n")
        return nn.functional.cross_entropy(model(x), y)
"""


@contextmanager
def start_controller():
    """Yield a process that owns a fork server, and the server's address."""
    arguments = command() | {"args": [sys.executable, "-c", CONTROLLER]}
    with subprocess.Popen(**arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process, process.stdout.readline().strip()


@pytest.fixture(scope="module")
def address():
    with start_controller() as (_, address):
        yield address


def plan_training_job(epochs=1):
    planned = project(train="scratch", sample=1, scratch=TINY_SCRATCH | {"epochs": epochs})
    return write_last_job(planned)


def write_last_job(planned):
    [job] = planned.planner.jobs_for(planned.runs("all")[-1:])
    run_jobs(job.needs)
    job.spec.write()
    return job.spec


def launch_job(spec, address, **environment):
    arguments = command(**SINGLE_THREAD_ENVIRONMENT | {ADDRESS_VARIABLE: address} | environment)
    arguments["args"] = [sys.executable, "-P", "-m", "beyondtask.pipeline.launch", spec.path]
    return subprocess.Popen(**arguments)


def get_job_pid(spec):
    return Heartbeat.read(spec.path.with_suffix(SUFFIX)).process


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_first_epoch(spec):
    wait_until(lambda: spec.log.exists() and "epoch 1," in spec.log.read_text())


def test_forked_job_gives_the_files_of_a_direct_run(address):
    spec = plan_training_job()
    launcher = launch_job(spec, address)
    assert launcher.wait() == 0
    assert get_job_pid(spec) != launcher.pid

    run_directory = Path(spec.tasks[0].folder)
    forked_files = Stored.open(run_directory).record["files"]
    run_directory.parent.rename("forked")
    execute(spec.path)
    assert Stored.open(run_directory).record["files"] == forked_files


def test_failed_job_exits_with_status_1(address):
    spec = plan_training_job()
    Path(spec.tasks[0].inputs["data"], "record.json").unlink()
    assert launch_job(spec, address).wait() == 1
    assert spec.tasks[0].inputs["data"] in spec.path.with_suffix(".failed").read_text()


def test_sigterm_to_the_launcher_saves_a_checkpoint(address):
    launcher = launch_job(spec := plan_training_job(epochs=100_000), address)
    wait_for_first_epoch(spec)
    launcher.terminate()
    assert launcher.wait() == 1
    assert spec.tasks[0].checkpoint.exists()


def test_worker_dies_with_its_launcher(address):
    launcher = launch_job(spec := plan_training_job(epochs=100_000), address)
    wait_for_first_epoch(spec)
    launcher.kill()
    launcher.wait()
    wait_until(lambda: not is_process_running(get_job_pid(spec)))


def test_launcher_reports_a_killed_worker(address):
    launcher = launch_job(spec := plan_training_job(epochs=100_000), address)
    wait_for_first_epoch(spec)
    os.kill(get_job_pid(spec), signal.SIGKILL)
    assert launcher.wait() == KILLED_EXIT_STATUS


def plan_preparation_job():
    planned = project()
    [job] = planned.planner.jobs_for([planned.datasets["data"].prepared])
    job.spec.write()
    return job.spec


def test_job_with_two_threads_runs_in_a_new_interpreter(address):
    launcher = launch_job(spec := plan_preparation_job(), address, OMP_NUM_THREADS="2")
    assert launcher.wait() == 0
    assert get_job_pid(spec) == launcher.pid


def test_job_runs_without_a_server():
    assert launch_job(spec := plan_preparation_job(), "absent").wait() == 0
    assert spec.receipt.exists()


@pytest.mark.parametrize("is_forked", [True, False])
def test_files_that_a_plugin_leaves_open_are_flushed(address, mine, is_forked):
    mine(LOGGING_LOSS)
    experiment = {"kind": "classification", "dataset": "data", "width": 1, "seeds": 1}
    experiment |= {"recipe": {"epochs": 2, "batch_size": 16}, "methods": {"ours": "mine:Loss"}}
    spec = write_last_job(project(top={"subsets": None, "mixup": {"first": experiment}}))
    launcher = launch_job(spec, address if is_forked else "absent")
    assert launcher.wait() == 0
    assert (get_job_pid(spec) != launcher.pid) == is_forked
    expected = Path("closed.txt").read_text()
    assert Path("module.txt").read_text() == Path("instance.txt").read_text() == expected != ""


def test_server_exits_when_its_controller_is_killed():
    with start_controller() as (controller, _):
        [server] = psutil.Process(controller.pid).children()
        controller.kill()
    wait_until(lambda: not is_process_running(server.pid))
