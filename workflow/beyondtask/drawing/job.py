"""Job: save the figures that a study's module draws from its tables."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from beyondtask.analysis.tables import read_tables
from beyondtask.drawing.saving import finish, save
from beyondtask.drawing.settings import Style
from beyondtask.drawing.style import styled
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.store.identifiers import module_of


def run(work: Work) -> dict[str, Any]:
    for name, figure in figures_of(work.task):
        save(figure, work.out, name)
    return {}


def figures_of(task: TaskSpec) -> Iterator[tuple[str, Figure]]:
    stored, style = task.input("tables"), Style(**task.settings["style"])
    tables = read_tables(stored)
    statuses = list(tables["runs"]["status"]) if "runs" in tables else []
    lacking = [f"{n} {word}" for word in ("missing", "diverged") if (n := statuses.count(word))]
    warning = f"Incomplete: {' and '.join(lacking)} of {len(statuses)} runs" if lacking else ""
    with styled(style):
        for name, figure in module_of(task.settings["module"]).figures(tables, stored):
            yield name, finish(figure, titled=style.titles, warning=warning)
