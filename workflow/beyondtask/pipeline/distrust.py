"""The kinds of card on which `cluster_check` found that the fast path gives other numbers."""

import logging
from pathlib import Path

from beyondtask.pipeline.work import Work
from beyondtask.store.records import JOBS, replacing, slug

log = logging.getLogger(__name__)

FOLDER = JOBS / "distrusted"
PLAIN_PATH = {"replay": False, "compile": False, "runs_per_gpu": 1}


def note(hardware: str, training: str, finding: str) -> None:
    """With no `finding`, that kind of training has passed there."""
    path = FOLDER / slug(hardware) / f"{slug(training)}.txt"
    if not finding:
        path.unlink(missing_ok=True)
        return
    with replacing(path) as partial:
        text = f"runs on a {hardware} train plainly and alone, since in `cluster_check` {finding}"
        partial.write_text(text, encoding="utf-8")


def warnings() -> list[str]:
    """One for each kind of card."""
    return list(filter(None, map(_finding, sorted(FOLDER.glob("*")))))


def take_plain_path_if_distrusted(work: Work) -> None:
    if finding := _finding(FOLDER / slug(work.hardware)):
        log.warning("%s", finding)
        work.compute, work.distrusted = work.compute.model_copy(update=PLAIN_PATH), finding


def _finding(folder: Path) -> str:
    return next((path.read_text("utf-8") for path in sorted(folder.glob("*.txt"))), "")
