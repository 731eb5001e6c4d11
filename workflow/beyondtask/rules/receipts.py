"""Receipts stand for stored work, which is never an output: Snakemake would delete it on a rerun.

A receipt lists some folders, and exists exactly when they all do. What is missing is packed into
jobs that write theirs. What is stored has one for each rule and experiment, which planning writes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from beyondtask.pipeline.spec import JobSpec
from beyondtask.planner.packs import Job, Planner
from beyondtask.planner.tasks import Task
from beyondtask.store.hashing import digest

NO_RESOURCES = dict.fromkeys(("gpu", "threads", "runtime", "mem_mb"), 1)


@dataclass(eq=False)
class StoredJob(Job):
    """Its tasks are all stored, so its spec lists none."""

    folders: list[Path] = field(default_factory=list)

    @property
    def is_current(self) -> bool:
        return True


class StoredWork:
    def __init__(self, planner: Planner, command: object) -> None:
        """Each `command` has its own receipts, or Snakemake would not let two run at once."""
        self._planner, self._command = planner, digest(command)
        self._by_folder: dict[Path, StoredJob] = {}
        self._by_place: dict[tuple[str, ...], StoredJob] = {}

    @property
    def jobs(self) -> list[StoredJob]:
        return list(self._by_place.values())

    def among(self, tasks: Iterable[Task], experiment: str) -> set[StoredJob]:
        found = ((task, self._planner.stored(task)) for task in tasks)
        return {self._add(task, stored.folder, experiment) for task, stored in found if stored}

    def _add(self, task: Task, folder: Path, experiment: str) -> StoredJob:
        if task.folder not in self._by_folder:
            rule, step, owner = self._planner.place(task, experiment)
            place = step, owner, "stored" if owner else f"{task.label}-stored"
            if place not in self._by_place:
                spec = JobSpec(rule, self._command, [], {}, {}, NO_RESOURCES, [], *place)
                self._by_place[place] = StoredJob(spec, tasks=[task])
            own = self._by_folder[task.folder] = self._by_place[place]
            own.folders.append(folder)
            own.needs += self.among(task.upstream, experiment) - {own, *own.needs}
        return self._by_folder[task.folder]


def match_the_store(job: Job) -> None:
    if isinstance(job, StoredJob):
        job.output.parent.mkdir(parents=True, exist_ok=True)
        job.output.write_text("".join(f"{folder}\n" for folder in job.folders))
    else:
        job.output.unlink(missing_ok=True)
