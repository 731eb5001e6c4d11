"""`beyondtask export`, `import` and `results`."""

import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from beyondtask.bundle import REFERENCE, preset, reference_archives
from beyondtask.rules.request import Request
from beyondtask.sharing import exporting
from beyondtask.sharing.importing import import_archives
from beyondtask.store import cards
from beyondtask.store.records import RESULTS


def export(request: Request, path: Path, targets: list[str], by: str) -> str:
    with cards.noted() as used:
        project = replace(request, records_only=True).project()
    tasks = [task for target in targets for task in project.runs(target)]
    project.planner.refuse_damage(tasks)
    return exporting.export(path, filter(None, map(project.planner.stored, tasks)), used, by)


def add(names: list[str]) -> str:
    paths = (reference_archives() if name == REFERENCE else [Path(name)] for name in names)
    return import_archives([path for own in paths for path in own])


def draw_reference() -> str:
    """From a store of its own, so that our runs never pass for the user's."""
    folder = (RESULTS / REFERENCE).absolute()
    with TemporaryDirectory() as scratch, chdir(scratch):
        import_archives(reference_archives())
        drawing = ["-P", "-m", "beyondtask.cli", "figures", "--configfile", str(preset(REFERENCE))]
        done = subprocess.run([sys.executable, *drawing], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        for part in ("tables", "figures", "report"):
            shutil.rmtree(folder / part, ignore_errors=True)
        shutil.copytree(RESULTS / REFERENCE, folder, dirs_exist_ok=True)
    return (folder / "report" / "scoreboard.txt").read_text("utf-8")
