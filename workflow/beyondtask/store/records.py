"""Stored results: folders that appear whole or not at all, each described by its record.json."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from beyondtask.errors import InputError
from beyondtask.store.hashing import digest, file_digest
from beyondtask.store.older import upgraded_record

FORMAT = 1
RECORD, WEIGHTS = "record.json", "weights.safetensors"

RESULTS = Path("results")
DATA, FEATURES, RUNS, JOBS = SHARED = [RESULTS / n for n in ("data", "features", "runs", "jobs")]
SPEEDS = JOBS / "speeds"  # of this site's hardware, as `cluster_check` found them
DIVERGED = JOBS / "diverged.log"  # a line for each such run, as it happens

# Every job that reads a file hashes it again, which costs too much above this. Sizes always count.
LARGEST_HASHED_BYTES = 2**30


def slug(text: str) -> str:
    """As part of a file's name."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text)[:100]


def partial_path(path: Path) -> Path:
    """A name beside `path` that no other process, on any node, is writing to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that becomes `path`, in one step, if the block succeeds."""
    partial = partial_path(path)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, values: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps({"format": FORMAT, **values}), encoding="utf-8")


def read_json(path: Path, remove: Path | None = None) -> dict[str, Any]:
    """Read what `write_json` wrote. If it is damaged, the user is told to delete `remove`."""
    try:
        values = json.loads(path.read_bytes())
        version = values.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged(path, remove or path) from None
    check_format(path, version)
    return values


def check_format(path: Path, version: Any) -> None:
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version}, and this beyondtask reads format {FORMAT}. Upgrade it."
        )


class Damaged(InputError):
    """A stored file is not as it was written."""


def damaged(path: Path, remove: Path) -> Damaged:
    return Damaged(
        f"{path} is truncated or corrupt. Copy it again if it came from another machine; "
        f"otherwise delete {remove} and run again to recompute it."
    )


@dataclass(frozen=True)
class Stored:
    """A finished task: its folder and its record."""

    folder: Path
    record: dict[str, Any]

    @classmethod
    def find(cls, folder: Path) -> "Stored | None":
        """The result in `folder`, or None if it or one of its files is absent."""
        try:
            record = read_json(folder / RECORD, remove=folder)
        except FileNotFoundError:
            return None
        if record.pop("checksum", None) != digest(record):
            raise damaged(folder / RECORD, folder)
        record = upgraded_record(record)
        # Runs are copied between machines without their weights.
        optional = "weights*" if RUNS in folder.parents else ""
        for name, expected in record["files"].items():
            try:
                if (folder / name).stat().st_size != expected["bytes"]:
                    raise damaged(folder / name, folder)
            except FileNotFoundError:
                if not fnmatch(name, optional):
                    return None
        return cls(folder, record)

    @classmethod
    def find_intact(cls, folder: Path) -> "Stored | None":
        """For what is simply made again, or done without, if it is damaged."""
        try:
            return cls.find(folder)
        except Damaged:
            return None

    @classmethod
    def open(cls, folder: Path | str) -> "Stored":
        if stored := cls.find(Path(folder)):
            return stored
        raise InputError(f"{folder} or a file in it has gone. Run again to recompute it.")

    @property
    def result(self) -> dict[str, Any]:
        return self.record["result"]

    def file(self, name: str) -> Path:
        """The path of one of its files, checked against the record."""
        path, expected = self.folder / name, self.record["files"][name]
        if not path.exists():
            raise InputError(
                f"{path} was not copied with its run. Copy it too, or delete {self.folder} and run "
                "again to recompute it."
            )
        if _describe(path) != expected:
            raise damaged(path, self.folder)
        return path


def siblings(parent: Path, *, skip_damaged: bool = False) -> list[Stored]:
    """The finished results of one set of settings, under any code, oldest first."""
    found = filter(
        None, map(Stored.find_intact if skip_damaged else Stored.find, _finished_in(parent))
    )
    return sorted(found, key=lambda stored: stored.record["provenance"]["finished"])


def settings_folders() -> list[Path]:
    """Every `<name>-<settings hash>` of the data, the features and the runs."""
    pattern = "*-" + "[0-9a-f]" * 16
    return sorted(p for root in (DATA, FEATURES, RUNS) for p in root.glob(pattern) if p.is_dir())


def result_folders() -> Iterator[Path]:
    return (folder for parent in settings_folders() for folder in _finished_in(parent))


def _finished_in(parent: Path) -> list[Path]:
    return [p for p in parent.iterdir() if p.is_dir() and not p.suffix] if parent.is_dir() else []


def checkpoint_of(folder: Path) -> Path:
    """Beside the run's folder, so that only the same settings can find it."""
    return folder.with_name(f"checkpoint-{folder.name}.safetensors")


def publish(staging: Path, folder: Path, record: dict[str, Any], *, replace: bool) -> None:
    """Describe the files in `staging`, then rename it to `folder`.

    Without `replace`, a result that another job finished first is kept.
    """
    paths = sorted(path for path in staging.rglob("*") if path.is_file())
    record = record | {"files": {str(path.relative_to(staging)): _describe(path) for path in paths}}
    record = json.loads(json.dumps(record))
    write_json(staging / RECORD, record | {"checksum": digest(record)})
    if folder.exists():
        if not replace and Stored.find(folder):
            return
        shutil.rmtree(folder)
    staging.rename(folder)


def _describe(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    return {"bytes": size, "sha256": file_digest(path) if size <= LARGEST_HASHED_BYTES else None}
