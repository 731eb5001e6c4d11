"""A small sweep through a real one-node SLURM with fake GPUs."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from beyondtask.cli import main
from beyondtask.cluster import controllers, detached
from beyondtask.errors import InputError
from beyondtask.pipeline.spec import JobSpec
from beyondtask.store.records import Stored
from tests.support import CHECKOUT, TINY_SCRATCH, beyondtask, command, project, run_jobs, table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.slurm,
    pytest.mark.skipif(
        not (shutil.which("slurmctld", path="/usr/sbin") and os.geteuid() == 0),
        reason="needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2",
    ),
]

SWEEP = {
    "top": {
        "compute": {"fake_gpus": True, "threads": 1, "pack_seconds": 0, "checkpoint_seconds": 0.5}
    },
    "train": ["scratch"],
    "sample": 3,
    "scratch": TINY_SCRATCH | {"epochs": 250},
}
SLOW_STEPS = """
import sys, time
if "beyondtask.pipeline.execute" in sys.orig_argv:
    from beyondtask.training.loop import Run
    Run._count_step = lambda run, count=Run._count_step: (time.sleep(1.5), count(run))
"""
GATE = """
import os, sys, time
while "beyondtask.pipeline.execute" in sys.orig_argv and not os.path.exists("open"):
    time.sleep(0.2)
"""
POLLING = ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]


@pytest.fixture
def slurm(monkeypatch, request):
    script = Path(__file__).with_name("local-slurm.sh")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="slurm") as state:
        Path(state).chmod(0o755)  # munge insists
        settings = {"PORT": str(port), **getattr(request, "param", {})}
        subprocess.run([script, "start", state], check=True, env=os.environ | settings)
        try:
            monkeypatch.setenv("SLURM_CONF", f"{state}/etc/slurm.conf")
            yield
        finally:
            subprocess.run([script, "stop", state], check=True)


def queue(states):
    """The fields of each job in those states, and its rule and digest."""
    lines = subprocess.check_output(["scontrol", "-o", "show", "job"], text=True).splitlines()
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if "JobId" in line]
    for job in jobs:
        named = re.search(r":results/jobs/(\w+)/\S*([0-9a-f]{16}).json$", job.get("Comment", ""))
        job["rule"], job["digest"] = named.groups() if named else ("", "")
    return [job for job in jobs if job["JobState"] in states]


@contextlib.contextmanager
def controller(*targets, **environment):
    arguments = command("run", *targets, "--profile", "profiles/slurm", *POLLING, **environment)
    if (installed := os.environ.get("BEYONDTASK_TEST_COMMAND")) and not environment:
        arguments = {"args": [installed, *arguments["args"][3:]]}
    with Path("controller.log").open("a") as log:
        process = subprocess.Popen(**arguments, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(Path("controller.log").read_text())


def until(condition, process):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def in_mid_training():
    for job in filter(lambda job: job["rule"] == "subsets_scratch", queue(["RUNNING"])):
        spec = JobSpec.read(next(Path("results/jobs").rglob(f"*-{job['digest']}.json")))
        if spec.tasks[0].checkpoint.exists():
            return job, spec
    return None


def results():
    """The digest of every table and of every file of every run."""
    folders = [Path("results/tiny/tables/subsets/first"), *Path("results/runs").glob("s*/*")]
    files = {(f, name): v for f in folders for name, v in Stored.open(f).record["files"].items()}
    return {key: value for key, value in files.items() if key[1] != "runs.csv"}  # it has times


def test_a_sweep_survives_scancel_and_equals_a_local_run(slurm, tmp_path, monkeypatch, mine):
    """Its network is a user's own."""
    recipe = {key: value for key, value in SWEEP["scratch"].items() if key != "width"}
    sweep = SWEEP | {"scratch": recipe, "model": "mine:body", "model_options": {"width": 2}}
    mine("from beyondtask.models.resnet import body\n")
    run_jobs(project(**sweep).jobs("all"))
    local = results()

    (tmp_path / "cluster").mkdir()
    monkeypatch.chdir(tmp_path / "cluster")
    sys.path.remove(str(tmp_path))
    mine((tmp_path / "mine.py").read_text())
    planned = project(**sweep)
    run_jobs(planned.planner.jobs_for(planned.runs("all")[:1]))  # each job costs three start-ups
    main(["init"])
    profile = Path("profiles/slurm/config.yaml")
    # As `init` wrote it in 0.2.0, for Snakemake's own executor.
    site = profile.read_text().replace("# gpu_model: a100", "gpu_model: fake")
    site = site.replace(
        "executor: beyondtask-slurm", "executor: slurm\nslurm-status-command: squeue"
    )
    profile.write_text(site)

    with controller("all", "cluster_check") as process:
        until(lambda: queue(["PENDING", "RUNNING"]), process)
        Path("config.yaml").write_text("name: [half an edit")
        cancelled, spec = until(in_mid_training, process)
        together = [job for job in queue(["RUNNING"]) if job["rule"] == "subsets_scratch"]
        subprocess.run(["scancel", cancelled["JobId"]], check=True)
        assert process.wait(timeout=900) == 0

    assert len(together) >= 2
    assert cancelled["JobName"] == "subsets_scratch/first/2_classes"
    assert re.search(r"resumed at step [1-9]", spec.path.with_suffix(".log").read_text())
    assert results() == local
    assert Path("results/tiny/figures/subsets/first/scratch_separability_none.png").exists()
    assert re.search(r"CUDA_VISIBLE_DEVICES: \d", Path("controller.log").read_text())

    completed = queue(["COMPLETED"])
    asked = {(job["rule"], job["Partition"], job.get("TresPerJob")) for job in completed}
    on_gpu = {(rule, "gpu", "gres:gpu:fake:1") for rule in ("subsets_scratch", "probe")}
    assert asked == on_gpu | {
        ("subsets_tables", "cpu", None),
        ("subsets_figures", "cpu", None),
        ("ledger", "cpu", None),
    }
    assert "GPUs: fake." in Path("controller.log").read_text()
    [retry] = [job for job in completed if job["digest"] == cancelled["digest"]]
    assert retry["MinMemoryNode"] == cancelled["MinMemoryNode"]  # it had made progress


def controller_job():
    return next((job for job in queue(["RUNNING"]) if "controller" in job["JobName"]), None)


def soon(condition):
    return until(condition, SimpleNamespace(poll=lambda: None))


def test_a_detached_campaign_outlives_its_controllers_and_submits_nothing_twice(slurm):
    """Its runs wait at a gate, so that they are under way at each death."""
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(GATE)
    planned = project(**SWEEP | {"sample": 2, "scratch": TINY_SCRATCH})
    run_jobs(planned.planner.jobs_for(planned.runs("all")[:1]))
    main(["init"])
    started = command("run", "tables", "--detach", "--profile", "profiles/slurm", *POLLING)
    started["env"]["PYTHONPATH"] += f":{Path('site').absolute()}"
    assert "The controller is SLURM job" in subprocess.check_output(**started)
    Path("config.yaml").rename("kept.yaml")

    def adoptions():
        return detached.LOG.read_text().count("which is adopted")

    try:
        soon(lambda: len([job for job in queue(["RUNNING"]) if job["rule"]]) == 2)
        [process] = controllers.on_this_machine()
        os.kill(process, signal.SIGKILL)
        soon(lambda: adoptions() == 2)
        second = controller_job()["JobId"]
        said = beyondtask("status", "--configfile", "kept.yaml")
        assert f"The controller is SLURM job {second}, running, with 2 job(s)" in said
        with pytest.raises(InputError, match="a campaign is under way"):
            detached.refuse_a_second()
        subprocess.run(["scontrol", "update", f"JobId={second}", "EndTime=now+1"], check=True)
        soon(lambda: adoptions() == 4)
        Path("open").touch()
        soon(lambda: not queue(["PENDING", "RUNNING", "COMPLETING"]))
    finally:
        print(detached.LOG.read_text())

    assert [job["JobId"] for job in queue(["TIMEOUT"])] == [second]
    every = queue(["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"])
    rules = sorted(job["rule"] for job in every if job["rule"])
    assert rules == ["subsets_scratch", "subsets_scratch", "subsets_tables"]
    assert table("runs")["status"].tolist() == ["done"] * 3

    Path("open").unlink()
    project(**SWEEP | {"sample": 3, "scratch": TINY_SCRATCH})
    subprocess.run(**started, check=True)
    soon(lambda: [job for job in queue(["PENDING", "RUNNING"]) if job["rule"]])
    assert "Stopped; 3 SLURM job(s) were cancelled" in beyondtask("stop")
    assert not queue(["PENDING", "RUNNING"])


def test_a_refusal_stops_the_workflow_with_the_words_of_sbatch(slurm):
    project(**SWEEP)
    main(["init"])
    profile = Path("profiles/slurm/config.yaml")
    profile.write_text(profile.read_text().replace("slurm_partition: cpu", "slurm_partition: cpus"))
    said = beyondtask("run", "--profile", "profiles/slurm", *POLLING, status=1)
    assert re.search("SLURM refuses the jobs: .*Invalid partition name.*\nMend the profile", said)
    assert "Traceback" not in said


HARSH = """AccountingStorageEnforce=limits
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=9"""


@pytest.mark.skipif(not shutil.which("slurmdbd", path="/usr/sbin"), reason="needs slurmdbd")
@pytest.mark.parametrize("slurm", [{"ACCOUNTING": "1", "MORE_CONF": HARSH}], indirect=True)
def test_a_campaign_outlasts_a_time_limit_a_submit_limit_and_preemption(slurm):
    """With no retries at all. It takes several minutes, most of them spent waiting."""
    for partition in ("cpu", "gpu"):
        subprocess.run(
            ["scontrol", "update", f"PartitionName={partition}", "MaxTime=2"], check=True
        )
    for change in (
        ["add", "account", "other"],
        ["add", "user", "root", "account=other"],
        ["modify", "user", "root", "where", "account=lab", "set", "MaxSubmitJobs=1"],
    ):
        subprocess.run(["sacctmgr", "-iQ", *change], check=True)
    # Each step sleeps, so that a run outlasts the limit on any processor and leaves it free.
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(SLOW_STEPS)
    planned = project(**SWEEP | {"sample": 2, "scratch": TINY_SCRATCH | {"epochs": 30}})
    run_jobs(planned.planner.jobs_for(planned.runs("all")[:1]))
    main(["init"])
    profile = Path("profiles/slurm/config.yaml")
    site = profile.read_text().replace("# slurm_account: my-lab", "slurm_account: lab")
    profile.write_text(site.replace("retries: 3", "retries: 0"))

    with controller(
        "subsets", PYTHONPATH=f"{Path('site').absolute()}:{CHECKOUT}/workflow"
    ) as process:
        until(in_mid_training, process)
        urgent = ["sbatch", "-A", "other", "-p", "urgent", "--exclusive", "--wrap", "true"]
        subprocess.run(urgent, check=True)
        assert process.wait(timeout=1500) == 0

    said = Path("controller.log").read_text()
    assert "wait, and are sent again: sbatch: error: AssocMaxSubmitJobLimit" in said
    assert [job["rule"] for job in queue(["PREEMPTED"])] == ["subsets_scratch"]
    assert said.count("so this is no failure") >= 2
    assert {job["TimeLimit"] for job in queue(["COMPLETED"]) if job["rule"]} == {"00:02:00"}
    assert all(Stored.find(task.folder) for task in planned.runs("all"))
