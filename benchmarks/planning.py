"""What the workflow adds to Snakemake's own time, beside a bare one-rule Snakefile."""

import os
import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.timing import Measured, agree, command, race
from beyondtask.bundle import workflow_root
from beyondtask.pipeline.heartbeat import HeartbeatWriter
from beyondtask.pipeline.spec import JobSpec
from beyondtask.project import Project
from beyondtask.rules.jobs import INDEX_VARIABLE
from beyondtask.store.records import JOBS, RESULTS, partial_path, publish, write_json

BARE = """
rule all:
    input: expand("out/{{digest}}.done", digest=range({jobs}))
rule train:
    output: "out/{{digest}}.done"
    shell: "touch {{output}}"
"""
OURS = str(workflow_root() / "Snakefile")


def dry_run(preset: str, rounds: int) -> Measured:
    """In an empty folder, so ours also hashes the code and writes every job's spec."""
    ours, theirs = [], []
    for _ in range(rounds):
        own, jobs = _plan(preset)
        Path("bare.smk").write_text(BARE.format(jobs=jobs - 1))
        bare, bare_jobs = _snakemake("-s", "bare.smk")
        ours.append(own.ours)
        theirs.append(bare.ours)
    agree(f"the number of jobs, {jobs:,}", abs(jobs - bare_jobs), 0)
    return Measured.of(ours, theirs, own.peak_mb)


def job_start(preset: str, rounds: int) -> Measured:
    _plan(preset)
    Path("bare.smk").write_text(BARE.format(jobs=1))
    spec = JobSpec.read(next(JOBS.glob("mixup_spirals/*/*.json")))
    write_json(Path("index.json"), {"specs": {spec.digest: str(spec.path)}, "table_rules": []})
    os.environ[INDEX_VARIABLE] = "index.json"
    wildcards = f"experiment={spec.experiment},subject={spec.subject},pack={spec.digest}"
    ours = partial(_as_cluster_job, OURS, spec.step, wildcards)
    measured, own, _ = race(ours, partial(_as_cluster_job, "bare.smk", "train", "digest=0"), rounds)
    return replace(measured, peak_mb=own.peak_mb)


def with_budget(preset: str, hours: float, rounds: int) -> Measured:
    plan = partial(command, "beyondtask.cli", "plan", "--configfile", _file(preset))
    measured, (own, _), _ = race(partial(plan, "--budget", hours), plan, rounds)
    return replace(measured, peak_mb=own.peak_mb)


def status(preset: str, rounds: int) -> Measured:
    """When every run but one in ten has a record of a real size, and every job a heartbeat."""
    project = Project(_file(preset))
    for job in project.jobs("all"):
        with HeartbeatWriter(job.spec.path).kept_up():
            pass
    made = {"seconds": 1, "finished": "", "hardware": "", "release": ""}
    for number, task in enumerate({task.folder: task for task in project.runs("all")}.values()):
        if number % 10:
            (staging := partial_path(task.folder)).mkdir()
            (staging / "epochs.csv").touch()
            record = {"settings": task.identity, "code": task.code, "edits": {}, "gflop": 1}
            publish(staging, task.folder, record | {"result": {}, "provenance": made}, replace=True)
    arguments = "beyondtask.cli", "status", "--configfile", _file(preset)
    return min((command(*arguments)[0] for _ in range(rounds)), key=lambda found: found.ours)


def _file(preset: str) -> Path:
    return workflow_root() / "config" / f"{preset}.yaml"


def _plan(preset: str) -> tuple[Measured, int]:
    shutil.rmtree(RESULTS, ignore_errors=True)
    return _snakemake("-s", OURS, "--configfile", _file(preset))


def _as_cluster_job(snakefile: str, rule: str, wildcards: str) -> Measured:
    """With the flags that the SLURM executor gives a job, short of running its command."""
    target = ["--target-jobs", f"{rule}:{wildcards}", "--allowed-rules", rule]
    flags = ["--mode", "remote", "--force", "--nolock", "--cores", "1"]
    return _snakemake("-s", snakefile, *target, *flags)[0]


def _snakemake(*arguments: object) -> tuple[Measured, int]:
    """A dry run, and its number of jobs."""
    measured, output = command("snakemake", "--dry-run", "--quiet", "rules", *arguments)
    totals = re.findall(r"^total +(\d+)", output, re.MULTILINE)
    return measured, int(totals[0]) if totals else 0
