"""results/<name>/budget.json: what a budget has spent, and what it has seen of each claim."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from beyondtask.pipeline.heartbeat import SUFFIX, Heartbeat
from beyondtask.store.hashing import digest
from beyondtask.store.records import JOBS, read_json, write_json

FILE = "budget.json"
LOOKS = "looks.json"  # in the report's folder: the ledger's latest look at each claim


@dataclass
class Spending:
    # By key: the `basis` and `edits` of its runs, its `planned` look, and its `last` look, or the
    # one that settled it.
    claims: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Each has its `seconds` by experiment, and how many claims were `settled` after it.
    rounds: list[dict[str, Any]] = field(default_factory=list)
    # Of the round under way: each job's experiment, and how many attempts it had had before.
    jobs: dict[str, tuple[str, int]] = field(default_factory=dict)
    expected: list[tuple[float, float]] = field(default_factory=list)  # hours and claims, at first
    unit: str = ""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**read_json(folder / FILE)) if (folder / FILE).exists() else cls()

    def write(self, folder: Path) -> None:
        write_json(folder / FILE, vars(self))

    @property
    def settled(self) -> set[str]:
        return {key for key, own in self.claims.items() if own.get("last", {}).get("settles")}

    def spent(self, experiments: Collection[str]) -> float:
        """Seconds. Jobs of no one experiment, such as the report's, always count."""
        every = [*(one["seconds"] for one in self.rounds), self._under_way()]
        return sum(s for own in every for name, s in own.items() if not name or name in experiments)

    def learn(self, looks: Mapping[str, Mapping[str, Any]]) -> None:
        for key in looks.keys() & self.claims.keys() - self.settled:
            if looks[key]["basis"] == look_basis(self.claims[key]):
                self.claims[key]["last"] = looks[key]

    def open_round(self, experiment_of: Mapping[str, str]) -> None:
        new = {job: (name, len(_heartbeat(job).attempts)) for job, name in experiment_of.items()}
        self.jobs = new | self.jobs

    def close_round(self) -> None:
        """Jobs that have outlived a controller stay open."""
        alive = {job: self.jobs.pop(job) for job in list(self.jobs) if _heartbeat(job).is_alive}
        if any((seconds := self._under_way()).values()):
            self.rounds.append({"seconds": seconds, "settled": len(self.settled)})
        self.jobs = alive

    def _under_way(self) -> dict[str, float]:
        seconds: dict[str, float] = {}
        for job, (name, first) in self.jobs.items():
            seconds[name] = seconds.get(name, 0) + _heartbeat(job).seconds(first)
        return seconds


def look_basis(page: Mapping[str, Any]) -> str:
    """What a look at that claim carries, so that it is never entered on a page about other runs."""
    return digest([page["basis"], page["edits"]]) if "edits" in page else page["basis"]


def _heartbeat(job: str) -> Heartbeat:
    return Heartbeat.read(JOBS / f"{job}{SUFFIX}")
