"""Our executor on the plugin that it extends. If these pass, that plugin's pin can move."""

import inspect
import os
import queue
import shlex
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import snakemake_executor_plugin_slurm as theirs

import snakemake_executor_plugin_beyondtask_slurm as ours
from beyondtask.cluster.queue import comment_on
from beyondtask.pipeline.spec import JobSpec, TaskSpec

TASK = TaskSpec("run", "module", "results/runs/one/0", {})
SPEC = JobSpec("train", "label", [], {}, {}, {}, [TASK], "mixup_line", "a b", "line")
ANSWERS = {
    "sacct": "exit 1",
    "sacctmgr": "exit 1",
    "sinfo": "exit 1",
    "scontrol": "echo PartitionName=gpu MaxTime=12:00:00; echo PartitionName=short MaxTime=02:00",
    "sbatch": 'printf "%s\\n" "$@" >flags; env >environment; cat >script; echo 7',
    "squeue": "[ ! -e script ] || echo '7|COMPLETED||'",
}


class Resources(dict):
    __getattr__ = dict.get


@pytest.fixture
def submitted(monkeypatch, tmp_path):
    """Takes one job to its end, as Snakemake's scheduler would, and gives sbatch's flags."""
    for folder in ("bin", ".snakemake"):
        Path(folder).mkdir()
    for command, script in ANSWERS.items():
        Path("bin", command).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", command).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    SPEC.write()

    def submit(resources, **settings):
        ends, workflow = queue.SimpleQueue(), MagicMock(workdir_init=Path.cwd())
        workflow.scheduler.finish_callback = lambda _: ends.put("finished")
        workflow.scheduler.executor_error_callback = ends.put
        workflow.executor_plugin.common_settings = ours.common_settings
        workflow.executor_settings = ours.ExecutorSettings(
            init_seconds_before_status_checks=1, delete_logfiles_older_than=0, **settings
        )
        workflow.remote_execution_settings = MagicMock(
            jobname="{jobid}", jobscript=None, max_status_checks_per_second=1
        )
        executor = ours.Executor(workflow, MagicMock())
        executor.format_job_exec = lambda _: f"{executor.get_python_executable()} -m snakemake"
        job = MagicMock(threads=3, params={"spec": str(SPEC.path)})
        job.name, job.is_group = "mixup_line", lambda: False
        job.resources = Resources({"slurm_partition": "gpu", "runtime": 60} | resources)
        try:
            executor.run_jobs([job])
            assert ends.get(timeout=60) == "finished"
        finally:
            executor.shutdown()
        return shlex.join(Path("flags").read_text().splitlines())

    return submit


def test_a_job_is_named_recognisable_and_run_as_a_step(submitted):
    flags = submitted({"gpu": 1, "gpu_model": "a100-80gb"}, jobname_prefix="mine", qos="long")
    for expected in (
        "--job-name 'mine/mixup_line/a b/line'",
        f"--comment '{comment_on(str(SPEC.path))}'",
        "-p gpu -t 60",
        "--qos=long",
        "--gpus=a100-80gb:1",
    ):
        assert expected in flags
    assert "srun --ntasks=1 --cpu-bind=quiet --cpus-per-task=3 " in Path("script").read_text()


@pytest.mark.parametrize(
    ("resources", "ending"),
    [
        ({"runtime": 4890}, " -t 720"),
        ({"runtime": 4890, "slurm_partition": "unlimited"}, " -t 1440"),
        ({"slurm_partition": "short", "slurm_extra": "--signal=TERM@60"}, " -t 2 --signal=TERM@10"),
    ],
)
def test_no_job_asks_for_more_than_the_limit(submitted, resources, ending):
    assert submitted(resources).endswith(ending)


def test_within_a_batch_job_only_the_sites_configuration_is_passed_on(submitted, monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_NODE", "SLURM_CONF"):
        monkeypatch.setenv(name, "1")
    submitted({})
    passed = [line for line in Path("environment").read_text().split() if line.startswith("SLURM")]
    assert passed == ["SLURM_CONF=1"]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("get_submit_command", "job params settings failed_nodes array_job"),
        ("set_gres_string", "job"),
        ("validate_slurm_extra", "job"),
        ("Executor.additional_general_args", "self"),
        ("Executor.cancel", "self"),
        ("Executor.check_active_jobs", "self active_jobs"),
        ("Executor.format_job_exec", "self job"),
        ("Executor.get_account_arg", "self job"),
        ("Executor.get_partition_arg", "self job"),
        ("Executor.run_job_pre", "self job"),
        ("Executor.run_jobs", "self jobs"),
        ("Executor.sleep", "self"),
    ],
)
def test_what_is_called_or_overridden_is_still_there(name, parameters):
    found = theirs
    for part in name.split("."):
        found = getattr(found, part)
    assert list(inspect.signature(found).parameters) == parameters.split()
