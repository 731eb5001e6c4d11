"""Job specs: all that a job reads. Cluster jobs import this as they parse the Snakefile."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from beyondtask.store.hashing import canonical_json, digest, text_digest
from beyondtask.store.records import FORMAT, JOBS, Stored, checkpoint_of, read_json


@dataclass(frozen=True)
class TaskSpec:
    name: str
    module: str
    folder: str
    settings: dict[str, Any]
    inputs: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    gflop: float = 0
    modules: Sequence[str] = ()  # its own share of its job's
    # Set for a folder that people read, which has a fixed name and is replaced when this changes.
    key: str | None = None
    corrections: Sequence[str] = ()
    continues: str | None = None  # the folder of an equivalent run, which left a checkpoint
    about: str = ""  # its experiment, method and seed
    keeps_weights: bool = False

    @property
    def title(self) -> str:
        return self.about or self.name

    def input(self, name: str) -> Stored:
        return Stored.open(self.inputs[name])

    @property
    def is_done(self) -> bool:
        """What has a `key` is made again whenever its job runs."""
        return self.key is None and bool(Stored.find(Path(self.folder)))

    @property
    def checkpoint(self) -> Path:
        return checkpoint_of(Path(self.folder))

    @property
    def checkpoints(self) -> dict[str, Path]:
        """Those that it may carry on from, by the folder of their owner. Its own is the newer."""
        return {f: checkpoint_of(Path(f)) for f in (self.folder, self.continues) if f}


@dataclass(frozen=True)
class JobSpec:
    rule: str
    label: str
    modules: list[str]
    code: dict[str, str]
    compute: dict[str, Any]
    resources: dict[str, int]
    tasks: list[TaskSpec]
    step: str = ""  # the rule that runs it, which is `rule` or is made from that
    experiment: str = ""  # the first that needs it, if its rule is a study's own
    subject: str = ""  # what it makes, as part of a file's name

    @cached_property
    def digest(self) -> str:
        return text_digest(self._text)

    @cached_property
    def path(self) -> Path:
        return JOBS / self.step / self.experiment / f"{self.subject}-{self.digest}.json"

    @cached_property
    def receipt(self) -> Path:
        return self.path.with_suffix(".done")

    @property
    def log(self) -> Path:
        """That of tables, figures or the report has a fixed name, as they do."""
        is_summary = bool(self.tasks and self.tasks[0].key) and self.rule != "probe"
        return self.path.with_name(f"{self.subject if is_summary else self.path.stem}.log")

    def write(self) -> None:
        """A whole copy is left alone, since a job may be reading it."""
        try:
            if self.path.read_bytes() == self._text.encode():
                return
        except FileNotFoundError:
            if not self.path.parent.is_dir():
                self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self._text.encode())

    def write_receipt(self) -> None:
        self.receipt.write_text("".join(f"{task.folder}\n" for task in self.tasks))

    @classmethod
    def read(cls, path: Path) -> "JobSpec":
        values = read_json(path)
        tasks = [TaskSpec(**task) for task in values.pop("tasks")]
        return cls(**values, tasks=tasks)

    @cached_property
    def _text(self) -> str:
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return canonical_json(values | {"format": FORMAT, "tasks": list(map(vars, self.tasks))})


def reading_stamp(results: list[Stored]) -> str:
    """Changes when any of `results` is made again, even in the same folder."""
    return digest(sorted(stored.record["provenance"]["finished"] for stored in results))
