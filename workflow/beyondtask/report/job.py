"""Job: the ledger of claims and the report, from the tables and figures of every experiment."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from beyondtask.analysis.tables import write_csv
from beyondtask.analysis.typeset import Typeset
from beyondtask.claims.budget.spending import LOOKS
from beyondtask.claims.choosing import AMBIGUOUS
from beyondtask.claims.ledger import Entry, entries_of, with_survival
from beyondtask.claims.outcomes import with_outcomes
from beyondtask.claims.tabulated import experiments_of
from beyondtask.drawing.settings import Style
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.report import scoreboard
from beyondtask.report.comparison import SHAPED, write_comparison
from beyondtask.report.gallery import Picture, write_index
from beyondtask.report.page import measured, render
from beyondtask.store.records import replacing, write_json
from beyondtask.studies.experiments import Described

log = logging.getLogger(__name__)


def run(work: Work) -> dict[str, Any]:
    settings, folder = work.task.settings, Path(work.task.folder)
    stories = {study: import_module(module).STORY for study, module in settings["claims"]}
    experiments, waiting = experiments_of(work.task)
    looks = settings["budget"].get("claims")
    entries = [e for one in stories.items() for e in entries_of(*one, experiments, looks, waiting)]
    entries = with_outcomes(with_survival(entries))
    for note in dict.fromkeys(entry.note for entry in entries if entry.note.startswith(AMBIGUOUS)):
        log.error("A claim has no verdict. %s", note)

    with replacing(folder.parent / "claims.csv") as path:
        write_csv(path, pd.DataFrame(entry.row() for entry in entries))
    text = f"{scoreboard.as_text(entries)}\n\nThe report is {folder.parent / 'report.html'}\n"
    (work.out / "scoreboard.txt").write_text(text, encoding="utf-8")
    for board in scoreboard.boards(entries):
        Typeset.of(board.table(entries)).write(work.out / board.name)
    _write_ledgers(work.out, entries)
    comparison = write_comparison(work.out, experiments, stories, entries)
    spending = None
    if settings["budget"]:
        write_json(work.out / LOOKS, {"looks": dict(e.look for e in entries if e.look)})
        from beyondtask.report.budget_figure import draw  # late: nothing else here needs matplotlib

        draw(settings["budget"], Style(**settings["style"]), work.out)
        spending = Picture(work.out / "budget.png", "Claims settled against hours", "", "")
    typeset = [folder / path.name for path in sorted(work.out.glob("*.tex"), key=_in_order)]
    with replacing(folder.parent / "report.html") as path:
        page = render(
            settings, stories, experiments, waiting, entries, typeset, spending, comparison
        )
        path.write_text(page, encoding="utf-8")
    Image.new("L", (1, 1)).save(work.out / "beside.png")  # tells the page that it is not alone
    write_index(work.out, folder, experiments, stories)
    beside = (folder.parent / name for name in ("claims.csv", "report.html"))
    sizes = {path.name: path.stat().st_size for path in beside}
    return {"also_written": sizes, "removed": _remove_outdated(work.task, [*experiments, *waiting])}


def _remove_outdated(task: TaskSpec, experiments: Sequence[Described]) -> list[str]:
    """What an experiment with no run still has is from other settings, and would pass for these."""
    every = (f"{part}/{one.target}" for one in experiments for part in ("tables", "figures"))
    outdated = [name for name in every if name not in task.inputs]
    for name in outdated:
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(task.folder).parent / name)
    return outdated


def _in_order(path: Path) -> tuple[str, int, str]:
    """table9 before table10."""
    return path.name[0], len(path.name), path.name


def _write_ledgers(out: Path, entries: Sequence[Entry]) -> None:
    """Each of the thesis's tables beside ours, and the findings of each chapter."""
    tables = defaultdict(list)
    for entry in entries:
        row = {"claim": entry.claim, "published": entry.published}
        row |= dict(zip(("ours", "95% interval"), measured(entry), strict=True))
        row |= {"runs": f"{entry.found.runs} of {entry.found.planned}" if entry.experiment else ""}
        row |= {
            "ours on": entry.experiment.data_used if entry.experiment else "",
            "protocol": entry.protocol,
        }
        row |= {"scale": entry.scale, "verdict": entry.said}
        if entry.type == "finding":
            tables[f"chapter_{entry.chapter}"].append({"source": entry.source} | row)
        elif entry.source.startswith("Table"):
            item = entry.source.lower().replace(" ", "")
            tables[f"{item}_claims" if item in SHAPED else item].append(row)
    for name, rows in tables.items():
        Typeset.of(pd.DataFrame(rows)).write(out / name)
