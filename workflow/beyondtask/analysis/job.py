"""Job: write the tables that a study's module makes of its runs."""

from typing import Any

from beyondtask.analysis.runs import planned_runs
from beyondtask.analysis.tables import write_tables
from beyondtask.pipeline.work import Work
from beyondtask.store.identifiers import module_of


def run(work: Work) -> dict[str, Any]:
    settings = work.task.settings
    tables = module_of(settings["module"]).tables(planned_runs(work.task), work)
    written = write_tables(work.out, tables)
    for name in settings["files"]:  # the rule promises them, even where no run gives them a row
        (work.out / name).touch()
    return written | {"settings": settings | {"runs": None}}
