"""The experiments of a configuration, as the ledger's job finds their tables and runs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.tables import read_table
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.store.records import Stored
from beyondtask.studies.experiments import Described

type Grouping = tuple[np.ndarray, list[dict[str, Any]]]


@dataclass(frozen=True, eq=False)
class Experiment(Described):
    tables: Stored
    figures: Stored | None  # without a run, it has none
    _read: dict[str, pd.DataFrame] = field(default_factory=dict)
    _groupings: dict[tuple[str, tuple[str, ...]], Grouping] = field(default_factory=dict)

    @property
    def data_used(self) -> str:
        """Its dataset's name, with the kind unless the name says it."""
        kind = self.dataset.replace("_", " ")
        if not self.dataset:
            return f"generated {self.kind}"
        return self.data if self.data == self.dataset else f"{self.data} ({kind})"

    def table(self, name: str) -> pd.DataFrame:
        """Empty if it has no such table."""
        if name not in self._read:
            has = name in self.tables.result["text_columns"]
            self._read[name] = read_table(self.tables, name) if has else pd.DataFrame()
        return self._read[name]

    def group_rows(self, table_name: str, keys: tuple[str, ...]) -> Grouping:
        """Return each row's group number and each group's values of `keys`, in order of appearance.

        It is cached, since hundreds of claims group the same few tables.
        """
        if (table_name, keys) not in self._groupings:
            columns = self.table(table_name)[list(keys)]
            groups = columns.groupby(list(keys), sort=False, dropna=False).ngroup()
            labels = columns[~groups.duplicated()].to_dict("records")
            self._groupings[table_name, keys] = groups.to_numpy(), labels
        return self._groupings[table_name, keys]

    @cached_property
    def runs(self) -> dict[str, Stored]:
        """Those that are present, by folder."""
        return {folder: Stored.open(folder) for folder in folders_in(self.table("runs"))}

    def run(self, folder: str) -> Stored:
        """One of its own, or of an experiment that it is joined to."""
        return self.runs.get(folder) or Stored.open(folder)


def folders_in(rows: pd.DataFrame) -> list[str]:
    cells = rows["folder"].dropna() if "folder" in rows else ()
    return list(dict.fromkeys(folder for cell in cells for folder in cell.split("|") if folder))


def experiments_of(task: TaskSpec) -> tuple[list[Experiment], list[Described]]:
    """Those that have tables, and those that still wait for their first run."""
    tabulated, waiting = [], []
    for values in task.settings["experiments"]:
        one = Described(**values)
        tables, figures = (
            task.input(name) if name in task.inputs else None
            for name in (f"tables/{one.target}", f"figures/{one.target}")
        )
        if tables:
            tabulated.append(Experiment(**values, tables=tables, figures=figures))
        else:
            waiting.append(one)
    return tabulated, waiting
