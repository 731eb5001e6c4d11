"""See each job through SLURM: adopt it or submit it, and submit it again while it gets on."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beyondtask.cluster import queue
from beyondtask.cluster.queue import CONTROLLER, STOPPED, Queued
from beyondtask.errors import KEPT, InputError
from beyondtask.pipeline.heartbeat import SUFFIX, Heartbeat
from beyondtask.pipeline.spec import JobSpec

# A missing account and a spent allocation are reported as a submit limit too.
SUBMIT_LIMIT = re.compile(r"MaxSubmit|job submit limit")
PASSING = re.compile(r"GrpSubmit|temporarily|timed out|Unable to contact|inactive or drain")
PATIENCE_SECONDS = 3600  # with a refusal that usually passes
FEWEST_TRIES = 3
MAY_BE_REQUEUED = ("PREEMPTED", "NODE_FAIL")


@dataclass(eq=False)
class Entry:
    """One attempt of Snakemake's, which may take any number of SLURM's jobs."""

    name: str
    rule: str  # a site treats the jobs of one rule alike
    spec: JobSpec | None  # a group of jobs has none
    sbatch: Callable[[], tuple[Sequence[str], str]]  # gives the command and the script
    id: str = ""
    is_adopted: bool = False
    last_state: str = ""
    stamps: dict[Path, int | None] = field(default_factory=dict)  # as they were at its submission


@dataclass
class _Refusal:
    words: str
    since: float = field(default_factory=time.monotonic)
    tries: int = 0


class Dispatcher:
    def __init__(self, logger: Any) -> None:
        self.entries: list[Entry] = []
        self.clusters: set[str] = set()
        self.failed_nodes: set[str] = set()
        self._logger = logger
        self._refusals: dict[str, _Refusal] = {}  # by rule
        self._folders: dict[str, set[str]] = {}  # that each spec in the queue writes

    def poll(self) -> Iterator[tuple[Entry, str]]:
        """The entries that have ended, each with why it failed, if it did."""
        if (listed := queue.listed(self.clusters)) is None:
            self._logger.warning("`squeue` did not answer. The jobs go on, and it is asked again.")
            return
        refused: set[str] = set()
        for entry in list(self.entries):
            failure = self._follow(entry, listed.get(entry.id)) if entry.id else None
            if failure is None and not entry.id:
                failure = self._start(entry, listed, refused)
            if failure is not None:
                self.entries.remove(entry)
                yield entry, failure
        for rule in refused:
            self._stop_if_hopeless(self._refusals[rule], listed)

    def cancel(self) -> None:
        queue.cancel({entry.id for entry in self.entries if entry.id}, self.clusters)

    def _follow(self, entry: Entry, job: Queued | None) -> str | None:
        """None while it goes on. If it needs another job for that, it has lost its id."""
        state, before = job.state if job else "forgotten by squeue", entry.last_state
        entry.last_state = state
        if job and (job.is_live or (state in MAY_BE_REQUEUED and state != before)):
            return None
        if job and state == "NODE_FAIL" and job.nodes:
            self.failed_nodes.add(job.nodes)
        spec = entry.spec
        is_own = not entry.is_adopted or bool(job and spec and job.subject == str(spec.path))
        if is_own and (state == "COMPLETED" or (not job and (not spec or spec.receipt.exists()))):
            return ""
        if not entry.is_adopted:
            if not _got_on(entry, state):
                return f"SLURM job {entry.id} ended: {state}. "
            self._logger.info(f"{entry.name} stopped after making progress, so this is no failure.")
        entry.id, entry.is_adopted = "", False
        return None

    def _start(self, entry: Entry, listed: Mapping[str, Queued], refused: set[str]) -> str | None:
        if spec := entry.spec:
            folders = {task.folder for task in spec.tasks}
            for job in listed.values():
                if job.is_live and not folders.isdisjoint(self._written_by(job)):
                    self._logger.info(f"{entry.name} is in SLURM job {job.id}, which is adopted.")
                    entry.id, entry.is_adopted = job.id, True
                    return None
            if all(task.is_done for task in spec.tasks):
                spec.write_receipt()
                return ""
        if entry.rule in refused:
            return None
        if spec:
            spec.receipt.unlink(missing_ok=True)
            entry.stamps = _stamps(spec)
        try:
            entry.id, words = queue.submit(*entry.sbatch())
        except InputError as error:
            words = str(error)
        if entry.id:
            self._logger.info(f"{entry.name} has been submitted as SLURM job {entry.id}.")
            self._refusals.pop(entry.rule, None)
            return None
        refused.add(entry.rule)
        if entry.rule not in self._refusals or self._refusals[entry.rule].words != words:
            self._logger.warning(f"The jobs of {entry.rule} wait, and are sent again: {words}")
        refusal = self._refusals.setdefault(entry.rule, _Refusal(words))
        refusal.words = words
        return None

    def _written_by(self, job: Queued) -> set[str]:
        if job.subject not in self._folders:
            is_spec = job.subject not in ("", CONTROLLER) and Path(job.subject).exists()
            tasks = JobSpec.read(Path(job.subject)).tasks if is_spec else ()
            self._folders[job.subject] = {task.folder for task in tasks}
        return self._folders[job.subject]

    def _stop_if_hopeless(self, refusal: _Refusal, listed: Mapping[str, Queued]) -> None:
        """It waits while jobs of ours go on or, at a submit limit, while any may make room."""
        is_limit = bool(SUBMIT_LIMIT.search(refusal.words))
        others = (job for job in listed.values() if job.is_live and job.subject != CONTROLLER)
        if any(entry.id for entry in self.entries) or (is_limit and any(others)):
            refusal.since, refusal.tries = time.monotonic(), 0
            return
        refusal.tries += 1
        patience = PATIENCE_SECONDS if PASSING.search(refusal.words) else 0
        if refusal.tries >= FEWEST_TRIES and time.monotonic() - refusal.since >= patience:
            cause = "Mend the profile, or run again once the site allows it."
            if is_limit:
                cause = (
                    "No job of yours could make room, so the account is probably missing or spent: "
                    "set `slurm_account` in the profile."
                )
            raise InputError(f"SLURM refuses the jobs: {refusal.words}\n{cause} {KEPT}")


def _got_on(entry: Entry, state: str) -> bool:
    """A job that dies by itself must have finished a task. Its checkpoints count only if it was
    stopped from outside, or one that always dies at the same step would go on for ever.
    """
    if not entry.spec or state == "OUT_OF_MEMORY":
        return False
    changed = {path for path, stamp in _stamps(entry.spec).items() if stamp != entry.stamps[path]}
    if any(task.is_done for task in entry.spec.tasks if Path(task.folder) in changed):
        return True
    heartbeat = Heartbeat.read(entry.spec.path.with_suffix(SUFFIX))
    return bool(changed) and (state in STOPPED or heartbeat.was_stopped)


def _stamps(spec: JobSpec) -> dict[Path, int | None]:
    """One changes when a task finishes or saves a checkpoint."""
    paths = (path for task in spec.tasks for path in (Path(task.folder), task.checkpoint))
    return {path: _modified(path) for path in paths}


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
