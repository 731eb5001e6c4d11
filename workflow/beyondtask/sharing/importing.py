"""Add the runs of archives to the store: all of them, or none if anything is wrong."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, StrictBool, ValidationError

from beyondtask.errors import InputError, some_of
from beyondtask.sharing import archive, repeats
from beyondtask.store.cards import CARDS
from beyondtask.store.hashing import digest, fingerprint
from beyondtask.store.records import RECORD, RUNS, Stored, read_json, siblings, write_json
from beyondtask.store.shipped import files_of

LONGEST_ORIGIN = 60


class _Maker(BaseModel):
    release: str
    hardware: str
    precision: str


class _Provenance(_Maker):
    commit: str | None
    versions: dict[str, str]
    earlier: list[_Maker]
    seconds: float
    finished: datetime
    origin: str = ""


class _Result(BaseModel):
    diverged: StrictBool


class _Record(BaseModel):
    """What every reader of a run relies on."""

    name: str
    settings: dict[str, Any]
    code: dict[str, str]
    edits: dict[str, str]
    corrections: list[str]
    own_files: dict[str, str] = {}
    gflop: float
    result: _Result
    provenance: _Provenance


def import_archives(paths: Sequence[Path]) -> str:
    """Gives what to tell the user."""
    RUNS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(suffix=".partial", dir=RUNS) as scratch:
        folders = [RUNS / Path(scratch).name / str(number) for number in range(len(paths))]
        runs = [run for pair in zip(paths, folders, strict=True) for run in _opened(*pair)]
        for card in (card for folder in folders for card in folder.glob("cards/*")):
            if not (CARDS / card.name).exists():
                write_json(CARDS / card.name, read_json(card))
        fates = [_add(run) for run in runs]
    return _told(runs, fates)


def _opened(path: Path, folder: Path) -> list[Stored]:
    try:
        by = archive.unpack(path, folder) or path.stem
        for card in folder.glob("cards/*"):
            read_json(card)
        return [_checked(run, by) for run in sorted(folder.glob("runs/*/*"))]
    except InputError as error:
        why = str(error).replace(f"{folder}/", "").partition(". ")[0].removesuffix(".")
        raise InputError(f"nothing was imported from {path}: {why}.") from None


def _checked(folder: Path, by: str) -> Stored:
    """With its origin."""
    there = {path.name for path in folder.iterdir()} - {RECORD}
    try:
        record = read_json(folder / RECORD)
        listed = record["files"].keys()
        if there != {name for name in listed if not re.fullmatch(r"weights[\w.-]*", name)}:
            raise InputError(f"{folder} does not have the files that its record lists")
        run = Stored.open(folder)
        _Record.model_validate(run.record)
        for name in there:
            run.file(name)
    except (FileNotFoundError, KeyError, TypeError, AttributeError, ValueError, ValidationError):
        raise InputError(f"{folder} has no whole record") from None
    if not folder.parent.name.endswith(digest(run.record["settings"])):
        raise InputError(f"{folder} is not the folder of its settings")
    made = run.record["provenance"]
    made["origin"] = " ".join((made.get("origin") or by).split())[:LONGEST_ORIGIN] or "imported"
    return run


def _add(run: Stored) -> list[str] | str:
    """`new`, `known`, or how it differs from another record of the same run."""
    record, parent = run.record, RUNS / run.folder.parent.name
    if same := [other for other in siblings(parent) if _version(other) == _version(run)]:
        if record["provenance"]["finished"] in [s.record["provenance"]["finished"] for s in same]:
            return "known"
        return repeats.enter(same[0], run)
    # The name is worked out again, so that edited code can never pass for ours.
    folder = parent / fingerprint(record["edits"], record["corrections"])
    while folder.exists():
        folder = folder.with_name(digest([folder.name, files_of(record)]))
    write_json(run.folder / RECORD, record | {"checksum": digest(record)})
    parent.mkdir(exist_ok=True)
    run.folder.rename(folder)
    return "new"


def _version(run: Stored) -> tuple[Any, ...]:
    return run.record["edits"], sorted(run.record["corrections"]), files_of(run.record)


def _told(runs: Sequence[Stored], fates: Sequence[list[str] | str]) -> str:
    compared = [
        (run, fate) for run, fate in zip(runs, fates, strict=True) if isinstance(fate, list)
    ]
    differing = [f"  {run.folder.parent.name}: {'; '.join(how)}" for run, how in compared if how]
    lines = [f"Imported {fates.count('new'):,} run(s); {fates.count('known'):,} were already here."]
    if compared:
        lines.append(
            f"{len(compared):,} repeat a run that is here, which is kept and counts once. "
            f"{len(differing):,} of those disagree with it."
        )
    edited = Counter(
        (some_of(sorted(run.record["edits"]), 3), run.record["name"])
        for run in runs
        if run.record["edits"]
    )
    said = (
        f"{count:,} run(s) of {name} came from other code than ours, in {modules}. They count only "
        "if your code is the same, or under `reuse: any-code`."
        for (modules, name), count in edited.items()
    )
    return "\n".join([*lines, *differing, *said])
