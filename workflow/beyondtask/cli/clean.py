"""`beyondtask clean`: free what no given configuration needs. Runs only ever go to the trash."""

import csv
import shutil
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from tabulate import tabulate

from beyondtask.cluster.controllers import running
from beyondtask.errors import InputError, some_of
from beyondtask.pipeline.heartbeat import SUFFIX, Heartbeat
from beyondtask.pipeline.spec import JobSpec
from beyondtask.planner.forecast import disk_size
from beyondtask.planner.tasks import with_inputs
from beyondtask.project import Project
from beyondtask.store.records import JOBS, RESULTS, RUNS, SHARED, settings_folders

TRASH = RESULTS / ".trash"  # which no configuration can be called


def clean(configurations: Sequence[Path], *, runs: bool, delete: bool) -> Iterator[str]:
    """What to print. The list is given before anything on it is touched."""
    if delete and (holders := running()):
        raise InputError(
            f"the workflow is running in this folder ({holders[0]}), so nothing was deleted. If it "
            "is not, and its jobs have ended, clear its lock with `beyondtask run --unlock`."
        )
    projects = list(map(_planned, configurations))
    unneeded = list(_all_but({*_needed(projects), *_in_tables(), *_held_by_jobs()}))
    spare_runs = [path for path in unneeded if RUNS in path.parents]
    sizes = {path: _bytes(path) for path in unneeded if runs or RUNS not in path.parents}
    if spare_runs and not runs:
        yield f"Runs are left alone. `--runs` lists those that nothing uses: {_total(spare_runs)}."
    if trashed := list(TRASH.glob("*/*/*")):
        yield f"The trash holds {_total(trashed)}. `--empty-trash` frees that."
    if not sizes:
        yield "Nothing to clean."
        return
    rows = [(disk_size(size / 1e6), str(path)) for path, size in sizes.items()]
    yield tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=("right", "left"))
    yield from _warnings(projects)
    if not delete:
        yield f"{_total(sizes)}. Nothing was deleted: add --delete to do that."
        return
    if caches := [path for path in sizes if RUNS not in path.parents]:
        freed = _total(caches)
        for path in caches:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        yield f"Deleted data and features: {freed}."
    if runs and spare_runs:
        batch = TRASH / datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-%f")
        for path in spare_runs:
            _move(path, batch / path.relative_to(RUNS))
        yield (
            f"Moved {len(spare_runs):,} item(s) of {RUNS}/ to {TRASH}/.\n"
            "`beyondtask clean --restore` brings them back, and `beyondtask clean --empty-trash` "
            "frees their space for good."
        )


def restore() -> str:
    """Nothing is overwritten: a run that has been made again since stays in the trash."""
    restored, left = 0, 0
    for path in sorted(TRASH.glob("*/*/*"), reverse=True):
        if (target := RUNS.joinpath(*path.parts[-2:])).exists():
            left += 1
        else:
            _move(path, target)
            restored += 1
    if not left and TRASH.exists():
        shutil.rmtree(TRASH)
    stay = f" {left:,} stay in {TRASH}/, since {RUNS}/ has them again." if left else ""
    return f"Restored {restored:,} item(s).{stay}"


def empty_trash() -> str:
    if not TRASH.exists():
        return "The trash is empty."
    freed = _total(list(TRASH.glob("*/*/*")))
    shutil.rmtree(TRASH)
    return f"Deleted for good: {freed}."


def _planned(configuration: Path) -> Project:
    """From the data as it is now or, where that is absent, as it was last seen."""
    try:
        (project := Project(configuration)).check_data()
    except InputError:
        return Project(configuration, records_only=True)
    return project


def _needed(projects: Sequence[Project]) -> Iterator[Path]:
    for project in projects:
        lookup = project.planner.lookup
        for task in with_inputs(project.runs("all")):
            if (stored := lookup.stored(task)) and not lookup.is_other_code(task):
                yield stored.folder
            else:  # its checkpoints, and the results of other code, are all that there is of it
                yield from (task.folder.parent, task.former_parent)


def _in_tables() -> Iterator[Path]:
    """The runs behind the tables of every configuration, whether or not it was given."""
    for table in RESULTS.glob("*/tables/*/*/runs.csv"):
        with table.open(encoding="utf-8-sig", newline="") as file:
            yield from (Path(row["folder"]) for row in csv.DictReader(file) if row.get("folder"))


def _held_by_jobs() -> Iterator[Path]:
    """Jobs outlive a controller that was killed, and with it its lock."""
    for heartbeat in JOBS.rglob(f"*{SUFFIX}"):
        if Heartbeat.read(heartbeat).is_alive:
            for task in JobSpec.read(heartbeat.with_suffix(".json")).tasks:
                yield from (Path(folder).parent for folder in (task.folder, *task.inputs.values()))


def _all_but(kept: set[Path]) -> Iterator[Path]:
    """A folder of settings that is kept is kept whole."""
    for folder in settings_folders():
        if folder not in kept:
            yield from sorted(set(folder.iterdir()) - kept)


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(path, target)


def _bytes(path: Path) -> int:
    paths = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
    return sum(one.lstat().st_size for one in paths if not one.is_dir())


def _total(paths: Iterable[Path]) -> str:
    sizes = list(map(_bytes, paths))
    return f"{len(sizes):,} item(s), {disk_size(sum(sizes) / 1e6)}"


def _warnings(projects: Sequence[Project]) -> Iterator[str]:
    known = {*SHARED, TRASH, *(project.folder for project in projects)}
    if others := sorted(p.name for p in RESULTS.iterdir() if p.is_dir() and p not in known):
        yield (
            f"{RESULTS}/ also has the output of {some_of(others)}. The runs in their tables are "
            "kept. To keep their data and features too, give each with its own --configfile."
        )
