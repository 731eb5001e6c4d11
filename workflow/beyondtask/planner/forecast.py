"""What `beyondtask plan` prints: what would run, why, and at what cost."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

from beyondtask.planner.packs import Job, Planner
from beyondtask.planner.prices import GPU_STAGES, START_SECONDS
from beyondtask.planner.tasks import Task

HEADERS = ("", "runs", "done", "to do", "to redo", "jobs", "GPU-hours", "CPU-hours", "new disk")
COUNTS = ("runs", "runs_done", "runs_to_do", "runs_to_redo", "jobs")
HOURS = ("gpu_hours", "cpu_hours")
JOBS_AT_ONCE = 100  # as in the SLURM profile
FILES_PER_TASK = 5  # two folders, a record, and one or two more
FILES_PER_JOB = 5  # its spec, log, heartbeat and receipt, and Snakemake's record of that
FILES_PER_SUMMARY = 30
FOR_A_GPU = "`compute: {device: cuda}` prices them for a GPU."


@dataclass
class Share:
    """The runs that an experiment needs, and the jobs that are left."""

    runs: list[Task] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)


class Forecast:
    """Its rows add up to its total: what several shares have counts in the first."""

    def __init__(self, planner: Planner, shares: Mapping[str, Share]) -> None:
        self._planner, self._runs, self._jobs = planner, dict[Path, Task](), dict[str, Job]()
        self.rows = {name: self._row(share) for name, share in shares.items()}
        keys = (*COUNTS, *HOURS, "disk_mb", "files")
        self.total = {key: sum(row[key] for row in self.rows.values()) for key in keys}
        self.checkpoints_mb, self.checkpoints_mb_per_second = self._checkpoints()

    def as_text(self) -> str:
        planner, runs = self._planner, list(self._runs.values())
        total = {"total": self.total} if len(self.rows) > 1 else {}
        rows = []
        for name, row in (self.rows | total).items():
            counts, hours = (f"{row[k]:,}" for k in COUNTS), (f"{row[k]:,.2f}" for k in HOURS)
            rows.append([name, *counts, *hours, disk_size(row["disk_mb"])])
        alignment = ["left"] + ["right"] * (len(HEADERS) - 1)
        lines = [tabulate(rows, HEADERS, disable_numparse=True, colalign=alignment), ""]
        lines += _explain_jobs(planner, list(self._jobs.values()))
        if files := self.total["files"]:
            lines.append(f"They make about {float(f'{files:.2g}'):,.0f} files and folders.")
        if self.checkpoints_mb >= 1:
            lines.append(
                f"With up to {JOBS_AT_ONCE} jobs at once, checkpoints take at most "
                f"{disk_size(self.checkpoints_mb)} more for a while, and write "
                f"{disk_size(self.checkpoints_mb_per_second)} a second."
            )
        if reused := count_other_code(planner, runs):
            lines.append(
                f"{reused:,} of the finished runs came from other code (`reuse: any-code`)."
            )
        if warning := redo_warning(planner, runs):
            lines += ["", warning]
        return "\n".join(lines)

    def _row(self, share: Share) -> dict[str, float]:
        planner, estimator = self._planner, self._planner.estimator
        runs = {task.folder: task for task in share.runs if task.folder not in self._runs}
        jobs = {job.spec.digest: job for job in share.jobs if job.spec.digest not in self._jobs}
        self._runs |= runs
        self._jobs |= jobs
        done = sum(bool(planner.stored(task)) for task in runs.values())
        again = sum(bool(planner.lookup.why_ruled_out(task)) for task in runs.values())
        counts = len(runs), done, len(runs) - done - again, again, len(jobs)
        row: dict[str, float] = dict(zip(COUNTS, counts, strict=True)) | dict.fromkeys(HOURS, 0.0)
        for job in jobs.values():
            on_gpu = estimator.on_gpu and job.spec.rule in GPU_STAGES
            working = sum(estimator.estimate(task).seconds for task in job.tasks)
            row["gpu_hours" if on_gpu else "cpu_hours"] += (START_SECONDS + working) / 3600
        row["disk_mb"] = sum(task.disk_mb for job in jobs.values() for task in job.tasks)
        return row | {"files": sum(map(_files_of, jobs.values()))}

    def _checkpoints(self) -> tuple[float, float]:
        """Their most MB at once, and the most MB a second that they write, in the largest jobs."""
        estimator, jobs = self._planner.estimator, []
        for job in self._jobs.values():
            sizes = sorted((task.checkpoint_mb for task in job.tasks), reverse=True)
            jobs.append(sizes[: estimator.together(job.tasks[0])] if sizes else [])
        sizes = [size for job in sorted(jobs, key=sum)[-JOBS_AT_ONCE:] for size in job]
        every = estimator.compute.seconds_between_checkpoints
        return sum(sizes), sum(size / max(every(size), 1) for size in sizes)


def redo_warning(planner: Planner, runs: Iterable[Task]) -> str:
    """Empty unless a correction or an edit rules out finished runs."""
    distinct = {task.folder: task for task in runs}.values()
    redo = {task: why for task in distinct if (why := planner.lookup.why_ruled_out(task))}
    if not redo:
        return ""
    fate = "are left out" if planner.records_only else "would be trained again"
    reasons = Counter(reason for why in redo.values() for reason in why)
    lines = [f"WARNING: {len(redo):,} finished run(s) {fate}, because:"]
    lines += [f"  {why} ({count:,} run(s))" for why, count in reasons.items()]
    if any(reason.endswith(" changed") for reason in reasons):
        lines.append(
            "If an edit is harmless, `beyondtask accept MODULE` keeps them. "
            "`reuse: any-code` ignores every edit."
        )
    return "\n".join(lines)


def count_other_code(planner: Planner, runs: Iterable[Task]) -> int:
    return len({task.folder for task in runs if planner.lookup.is_other_code(task)})


def disk_size(megabytes: float) -> str:
    if 0 < megabytes < 1:
        return f"{math.ceil(1000 * megabytes)} kB"
    return f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


def _files_of(job: Job) -> int:
    return FILES_PER_JOB + (FILES_PER_TASK * len(job.tasks) or FILES_PER_SUMMARY)


def _explain_jobs(planner: Planner, jobs: Sequence[Job]) -> list[str]:
    if not jobs:
        return ["Nothing to do."]
    rules = Counter(job.spec.rule for job in reversed(jobs))
    bases = Counter(
        planner.estimator.estimate(task).basis
        for job in jobs
        for task in job.tasks
        if task.stage in GPU_STAGES
    )
    return [
        "Jobs: " + ", ".join(f"{count:,} {rule}" for rule, count in rules.items()) + ".",
        *(f"Times of {count:,} task(s) come from {basis}." for basis, count in bases.items()),
        *([] if planner.estimator.on_gpu or not bases else [FOR_A_GPU]),
        f"Hours add up the jobs' running times, with {START_SECONDS} s to start each.",
    ]
