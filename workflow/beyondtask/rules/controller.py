"""The jobs as the main process sees them. It plans when the first input function is called."""

import atexit
import gc
import os
import secrets
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from beyondtask.bundle import ONE_FILE, preset, workflow_root
from beyondtask.cluster import controllers
from beyondtask.cluster.site import Site
from beyondtask.errors import InputError, plain_errors
from beyondtask.pipeline import distrust
from beyondtask.pipeline.fork_server import start_fork_server
from beyondtask.pipeline.spec import JobSpec
from beyondtask.planner.packs import Job, with_upstream
from beyondtask.project import Project
from beyondtask.rules import adaptor, targets
from beyondtask.rules.jobs import INDEX_VARIABLE, Function, Jobs
from beyondtask.rules.messages import repeat_causes, repeat_divergences, say
from beyondtask.rules.progress import Progress
from beyondtask.rules.receipts import StoredJob, StoredWork, match_the_store
from beyondtask.rules.request import Request
from beyondtask.rules.shell import get_job_environment
from beyondtask.rules.table_rules import table_rules
from beyondtask.store.records import JOBS, read_json, write_json
from beyondtask.studies.catalog import ITEMS
from beyondtask.summaries import Summary

FIRST = 10**7  # the priority of what is cheap, or is waited for


@dataclass
class _Graph:
    project: Project
    last: dict[str, list[Job]]  # by target
    jobs: dict[str, Job] = field(default_factory=dict)  # this and the next are by a job's key
    inputs: dict[str, dict[str, list[Any]]] = field(default_factory=dict)


class Controller(Jobs):
    items = tuple(ITEMS)

    def __init__(self, invocation: adaptor.Invocation) -> None:
        # Thousands of jobs live to the end, and sweeping them took a tenth of a dry run.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        self.invocation, self._started = invocation, time.time()
        self._request = Request.among(invocation.overrides)
        with plain_errors():
            self._project = self._request.shared_project if self._request else self._own_project()
        self.experiment_targets = self._project.experiment_targets
        self.table_rules = list(table_rules(self._project))
        os.environ[INDEX_VARIABLE] = str(JOBS / "indexes" / f"{secrets.token_hex(8)}.json")

    def spec(self, key: str) -> JobSpec:
        return self._graph.jobs[key].spec

    def inputs(self, key: str) -> Mapping[str, list[Any]]:
        return self._graph.inputs[key]

    def priority(self, key: str) -> int:
        return FIRST - self._graph.jobs[key].rank

    def target(self, name: str) -> Function:
        def files(wildcards: Any) -> list[str]:
            last = self._graph.last["report" if self._round else name]
            # Snakemake always runs a rule that has no input, and would not say that all is done.
            return [str(job.output) for job in last] or [__file__]

        return files

    def reported(self, flag: Function) -> list[Any]:
        """Under `snakemake --report`, the finished files that it should show."""
        index = self._project.folder / "report" / "index.json"
        if self.invocation.executor or not index.exists():
            return []
        return [
            flag(one["path"], adaptor.caption(one["caption"]), one["category"], one["subcategory"])
            for one in read_json(index, index.parent)["items"]
            if Path(one["path"]).exists()
        ]

    @property
    def seen_by_check(self) -> list[str]:
        return self._graph.project.cluster_check.seen

    def on_start(self) -> None:
        if self.invocation.on_cluster:
            repeat_divergences()
        else:
            Progress(self._graph.project.planner, self._to_do).start()
            # On macOS, system libraries may crash in a forked process.
            if sys.platform == "linux" and not self.invocation.uses_conda:
                start_fork_server(get_job_environment(workflow_root()))

    def on_success(self) -> None:
        with plain_errors():
            self._check_files()
        if {"all", "report"} & self._graph.last.keys() and not self._round:
            say(f"open {self._project.folder / 'report.html'}")
        if "cluster_check" in self._graph.last:
            say(*distrust.warnings())
            print((JOBS / "cluster_check.log").read_text("utf-8"), flush=True)

    def on_error(self) -> None:
        repeat_causes([job.spec for job in self._graph.jobs.values()], self._started)

    @property
    def _to_do(self) -> list[Job]:
        return [job for job in self._graph.jobs.values() if not job.is_current]

    @property
    def _round(self) -> str:
        return self._request.round if self._request else ""

    @property
    def _is_real(self) -> bool:
        return self.invocation.executor not in ("", "dryrun")

    def _own_project(self) -> Project:
        """Under plain `snakemake`."""
        first, *others = self.invocation.configfiles or [preset("demo")]
        if others:
            raise InputError(ONE_FILE)
        return Project(first, self.invocation.overrides)

    def _check_files(self) -> None:
        targets.check_files(self._request.files if self._request else ())

    @cached_property
    def _graph(self) -> _Graph:
        with plain_errors():
            graph = self._plan()
            jobs = with_upstream(job for own in graph.last.values() for job in own)
            work = StoredWork(
                graph.project.planner, [str(graph.project.folder), sorted(graph.last)]
            )
            stored = {job: work.among(job.reads, job.experiment) for job in jobs}
            if not self._shows(work.jobs, jobs):
                stored = {}
            for job in [*(work.jobs if stored else ()), *jobs]:
                graph.jobs[job.key] = job
                graph.inputs[job.key] = _written(job, [*job.needs, *stored.get(job, ())])
            if all(job.is_current for job in jobs):
                self._check_files()
        if self._is_real and self.invocation.on_cluster:
            self._write_index(graph)
        return graph

    def _plan(self) -> _Graph:
        invocation = self.invocation
        project = self._project.for_cluster() if invocation.on_cluster else self._project
        names = list(dict.fromkeys(targets.name_of(word, project) for word in invocation.targets))
        say(*project.notes(), *distrust.warnings())
        if self._is_real:
            project.prioritise()
            say(controllers.sign_in())
        if self._is_real and "slurm" in invocation.executor and "cluster_check" in names:
            say(*Site().report(invocation.resources_as_typed("train")))
        if self._round:
            wanted = project.start_round(**read_json(Path(self._round)))
            last = {"report": project.last_jobs("report", wanted)}
        else:
            wanted = project.folders(names)
            last = {name: project.last_jobs(name, wanted) for name in names}
        if invocation.executor != "dryrun":
            project.check_own_code(names)
        say(*map(project.announcement, names))
        return _Graph(project, last)

    def _shows(self, stored: list[StoredJob], jobs: list[Job]) -> bool:
        """Whether the graph has the stored work. No flag makes Snakemake replace any of it."""
        invocation = self.invocation
        if not invocation.executor:
            return True
        if invocation.executor == "touch" and (missing := sum(len(job.tasks) for job in jobs)):
            raise InputError(
                f"--touch cannot stand in for the {missing:,} result(s) that are not stored. If "
                "your edit to the code is harmless, `beyondtask accept MODULE` keeps their runs. "
                "`beyondtask figures` makes the tables from the runs that exist."
            )
        if forced := [job for job in stored if job.spec.step in invocation.forced]:
            for job in forced:
                match_the_store(job)
            lists = " ".join(str(job.output) for job in forced)
            raise InputError(
                "--forcerun never replaces a stored result, and nothing was deleted. To make these "
                f"{sum(len(job.folders) for job in forced):,} again, delete them and run as usual:"
                f"\n  cat {lists} | xargs rm -r"
            )
        if invocation.forces_all and stored:
            say("stored data, features and runs are kept. Tables onward are made again.")
        return not invocation.forces_all

    def _write_index(self, graph: _Graph) -> None:
        """A controller that is killed leaves it behind, for the jobs that outlive it."""
        specs = {key: str(job.spec.path) for key, job in graph.jobs.items()}
        path = Path(os.environ[INDEX_VARIABLE])
        write_json(path, {"specs": specs, "table_rules": list(map(asdict, self.table_rules))})
        atexit.register(path.absolute().unlink, missing_ok=True)


def _written(job: Job, needs: Collection[Job]) -> dict[str, list[Any]]:
    """Write the files by which Snakemake sees its state, and give its inputs by their stage."""
    job.spec.write()
    inputs = defaultdict(list)
    for need in needs:
        path = str(need.output)
        inputs[need.stage].append(ancient(path) if isinstance(need, StoredJob) else path)
    if not isinstance(job, Summary):
        match_the_store(job)
    elif job.output.exists() and not job.is_current:
        inputs["due"].append(str(_mark_as_due(job)))
    return {stage: sorted(files) for stage, files in inputs.items()}


def _mark_as_due(job: Summary) -> Path:
    """A file that is newer than its outputs, whose times alone would not show them to be stale."""
    path, newer = (
        job.spec.path.with_suffix(".due"),
        max(time.time(), job.output.stat().st_mtime + 1e-3),
    )
    path.write_text(f"{job.folder} was found to be out of date at {time.time_ns()}.\n")
    os.utime(path, (newer, newer))
    return path
