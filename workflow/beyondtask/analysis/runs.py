"""The runs that an experiment planned, as its tables job finds them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from beyondtask.analysis.design import TRIAL
from beyondtask.pipeline.provenance import made_by
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.store.records import Stored


@dataclass(frozen=True, eq=False)
class Run:
    labels: dict[str, Any]
    stored: Stored | None

    @property
    def status(self) -> str:
        if self.stored is None:
            return "missing"
        return "diverged" if self.stored.result["diverged"] else "done"

    @property
    def result(self) -> dict[str, Any]:
        """Empty unless it is done."""
        return self.stored.result if self.stored and self.status == "done" else {}

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """Empty if it has no such file."""
        has = self.stored and f"{name}.safetensors" in self.stored.record["files"]
        return load_file(self.stored.file(f"{name}.safetensors")) if self.stored and has else {}

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """By epoch. Empty unless it is done."""
        if self.stored and self.result:
            return pd.read_csv(self.stored.file("epochs.csv"), index_col="epoch")
        return pd.DataFrame()

    def pick(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: self.labels[key] for key in keys}

    def provenance(self) -> dict[str, Any]:
        """The columns of runs.csv that every study has."""
        made = self.stored.record["provenance"] if self.stored else {}
        return {
            "status": self.status,
            "other_code": self.labels["other_code"],
            **{key: made.get(key) for key in ("seconds", "hardware", "commit")},
            "folder": self.labels["folder"],
            **(made_by(made) if made else dict.fromkeys(("release", "device", "precision"))),
            "origin": made.get("origin"),
        }


def planned_runs(task: TaskSpec) -> list[Run]:
    return [
        Run(labels, Stored.open(labels["folder"]) if labels["folder"] else None)
        for labels in task.settings["runs"]
    ]


COUNTS: Sequence[str] = ("runs", "planned", "diverged")


def count_runs(runs: Iterable[Run]) -> dict[str, int]:
    """`runs` are those that enter the numbers; what is neither that nor diverged is missing."""
    statuses = [run.status for run in runs]
    counts = (statuses.count("done"), len(statuses), statuses.count("diverged"))
    return dict(zip(COUNTS, counts, strict=True))


def diverged_in(runs: float, diverged: float) -> str:
    """What stands beside a number that some runs are lost to; nothing if none is."""
    return f"diverged in {diverged:g} of {runs + diverged:g}" if diverged else ""


def runs_table(runs: Iterable[Run], labels: Sequence[str]) -> pd.DataFrame:
    """runs.csv. A block of stacked seeds is one row."""

    def cell(run: Run, label: str) -> Any:
        value: Any = run.labels.get(label)
        return f"{value[0]} to {value[1] - 1}" if label == "seeds" else value

    return pd.DataFrame({key: cell(run, key) for key in labels} | run.provenance() for run in runs)


def compared_runs_table(
    runs: Sequence[Run],
    labels: Sequence[str],
    measures: Callable[[Run], Mapping[str, Any]],
    model: Run | None,
) -> pd.DataFrame:
    """With what each measured, and which has the model to use. Trials come last."""
    runs = sorted(runs, key=lambda run: run.labels.get("stage") == TRIAL)
    more = [key for key in ("stage", "split") if any(key in run.labels for run in runs)]
    table = runs_table(runs, [*labels, *more, "seed"]).join(pd.DataFrame(map(measures, runs)))
    return table.assign(chosen=[run is model for run in runs])


def seed_row(
    run: Run, labels: Mapping[str, Any], also: Sequence[Run] = (), **values: float | None
) -> dict[str, Any]:
    """A row of seeds.csv, which claims are judged from. `also` are other runs that it rests on."""
    return {
        **labels,
        "seed": labels.get("seed", run.labels.get("seed")),
        **{name: np.nan if value is None else value for name, value in values.items()},
        **count_runs([run]),
        "folder": "|".join(filter(None, (one.labels["folder"] for one in (run, *also)))),
    }


def epoch_rows(runs: Sequence[Run], labels: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    """A row for each run and epoch. A run that is not done has them too, for its counts."""
    epochs = pd.RangeIndex(1, 1 + max(1, *(len(run.epochs) for run in runs)), name="epoch")
    curves = (
        run.epochs.reindex(epochs, columns=measures)
        .reset_index()
        .assign(**run.pick([*labels, "seed"]), **count_runs([run]))
        for run in runs
    )
    return pd.concat(curves, ignore_index=True)
