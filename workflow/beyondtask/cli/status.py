"""The state of every run, and the text that reports it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

from beyondtask.cluster import detached
from beyondtask.pipeline.heartbeat import KILLED, SUFFIX, Heartbeat
from beyondtask.planner.tasks import Task
from beyondtask.project import Project
from beyondtask.store.records import JOBS

STATES = ("done", "running", "waiting", "failed", "diverged")
MOST_LISTED = 40


@dataclass(frozen=True)
class RunStatus:
    experiment: str
    title: str
    task: Task
    state: str
    seconds: float = 0
    history: Sequence[dict[str, float]] = field(default_factory=list)
    cause: str = ""
    log: Path | None = None

    @property
    def epochs(self) -> int:
        settings = self.task.settings
        return settings.get("recipe", settings).get("epochs", 0)


class Survey:
    def __init__(self, project: Project, targets: Sequence[str]) -> None:
        self._planner, self._heartbeats = project.planner, _latest_heartbeats()
        found: dict[Path, RunStatus] = {}  # a run that experiments share counts in the first
        for target in targets:
            for name, runs in project.runs_by_experiment(target).items():
                for run in runs:
                    if run.task.folder not in found:
                        found[run.task.folder] = self._status_of(name, run.title, run.task)
        self.runs = list(found.values())
        needed = self._planner.missing(one.task for one in self.runs)
        # Downloads, prepared data and features, which runs may be waiting for.
        self._others = [self._status_of("", t.name, t) for t in needed if t.folder not in found]

    def as_text(self) -> str:
        every = [*self._others, *self.runs]
        running = [_progress(one) for one in every if one.state == "running"]
        diverged = [_name(one) for one in every if one.state == "diverged"]
        parts = [
            self._table(),
            detached.described(),
            _listed("Running", running),
            _listed("Diverged", diverged),
        ]
        return "\n\n".join(filter(None, [*parts, _listed("Failed", list(_failures(every)))]))

    def _status_of(self, experiment: str, title: str, task: Task) -> RunStatus:
        if stored := self._planner.stored(task):
            state = "diverged" if stored.result.get("diverged") else "done"
            return RunStatus(experiment, title, task, state, stored.record["provenance"]["seconds"])
        if damage := self._planner.lookup.damage.get(task.folder):
            return RunStatus(experiment, title, task, "failed", cause=damage)
        folder = str(self._planner.lookup.folder(task))
        if folder not in self._heartbeats:
            return RunStatus(experiment, title, task, "waiting")
        heartbeat, log = self._heartbeats[folder]
        cause = heartbeat.failed.get(
            folder, "" if heartbeat.ended or heartbeat.is_alive else KILLED
        )
        state = "failed" if cause else "running" if heartbeat.is_alive else "waiting"
        so_far = heartbeat.running.get(folder, {})
        return RunStatus(experiment, title, task, state, **so_far, cause=cause, log=log)

    def _table(self) -> str:
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        estimate = self._planner.estimator.estimate
        for one in self.runs:
            left = 0.0
            if one.state not in ("done", "diverged"):
                share = len(one.history) / one.epochs if one.epochs else 0
                whole = one.seconds / share if share else estimate(one.task).seconds
                left = whole * (1 - share)
            totals[one.experiment].update({one.state: 1, "spent": one.seconds, "left": left})
        if len(totals) > 1:
            totals["total"] = sum(totals.values(), Counter())
        rows = []
        for name, row in totals.items():
            hours = (f"{row[key] / 3600:,.2f}" for key in ("spent", "left"))
            rows.append([name, *(f"{row[state]:,}" for state in STATES), *hours])
        headers = ["", *STATES, "hours spent", "hours left"]
        alignment = ["left"] + ["right"] * (len(headers) - 1)
        return tabulate(rows, headers, disable_numparse=True, colalign=alignment if rows else None)


def _latest_heartbeats() -> dict[str, tuple[Heartbeat, Path]]:
    """By the folder of each unfinished task that a job has spoken of, with that job's log."""
    heartbeats = [
        (Heartbeat.read(path), path.with_suffix(".log")) for path in JOBS.rglob(f"*{SUFFIX}")
    ]
    heartbeats.sort(key=lambda found: found[0].heard)
    return {
        folder: found for found in heartbeats for folder in (*found[0].running, *found[0].failed)
    }


def _name(one: RunStatus) -> str:
    return ", ".join(filter(None, (one.experiment, one.title)))


def _progress(one: RunStatus) -> str:
    if not one.history:
        return f"{_name(one)}: {'in its first epoch' if one.epochs else 'started'}"
    last = one.history[-1]
    of = f" of {one.epochs}" if one.epochs else ""
    return f"{_name(one)}: epoch {last['epoch']}{of}, loss {last['loss']:.4g}"


def _failures(every: Sequence[RunStatus]) -> Iterator[str]:
    """Runs that one job lost to one cause share an item."""
    grouped = defaultdict(list)
    for one in every:
        if one.state == "failed":
            grouped[one.cause, one.log].append(one)
    for (cause, log), [first, *others] in grouped.items():
        more = f", and {len(others):,} more" if others else ""
        yield f"{_name(first)}{more}: {cause}" + (f"\n    log: {log}" if log else "")


def _listed(title: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - MOST_LISTED:,} more; name a target to see them"]
    shown = [*lines[:MOST_LISTED], *more] if len(lines) > MOST_LISTED else lines
    return "\n  ".join([f"{title}:", *shown]) if lines else ""
