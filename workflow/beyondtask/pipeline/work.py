"""What a job module is handed. It writes into `work.out`, and gives a result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beyondtask.pipeline.spec import TaskSpec
from beyondtask.settings.base import Compute
from beyondtask.store.own_files import read_so_far
from beyondtask.version import VERSION


@dataclass
class Setbacks:
    """What a job has learned in the processes that it had to abandon."""

    unrecordable: dict[str, str] = field(default_factory=dict)  # why, by the name of a task
    failed: dict[str, str] = field(default_factory=dict)  # why, by its folder
    one_at_a_time: bool = False


@dataclass
class Work:
    task: TaskSpec
    out: Path
    compute: Compute
    hardware: str = ""  # a task that takes a GPU says so here
    precision: str = "float32"  # and one that computes in another precision, here
    seconds: float = 0  # its share of the device so far, earlier attempts included
    earlier_makers: list[dict[str, str]] = field(default_factory=list)  # of those attempts
    notes: dict[str, Any] = field(default_factory=dict)  # on how it was trained
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each epoch so far
    setbacks: Setbacks = field(default_factory=Setbacks)
    distrusted: str = ""  # why its kind of card takes the plain path, if it does
    earlier_files: dict[str, str] = field(default_factory=dict)  # that earlier attempts read

    @property
    def own_files(self) -> dict[str, str]:
        """The digest of each of the user's files that it has read."""
        return read_so_far(self.task.settings) | self.earlier_files

    @property
    def maker(self) -> dict[str, str]:
        return {"release": VERSION, "hardware": self.hardware, "precision": self.precision}

    @property
    def makers(self) -> list[dict[str, str]]:
        """This one, after the others."""
        return [*(one for one in self.earlier_makers if one != self.maker), self.maker]


class Interrupted(Exception):
    """The job was asked to stop, and has saved its checkpoints."""


class FreshProcess(Exception):
    """CUDA may be unusable here. The job must go on in a new process, with its `Setbacks`."""
