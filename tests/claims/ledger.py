"""Made-up runs, held in memory, through a study's own tables and the ledger."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from beyondtask.analysis.paper import Paper
from beyondtask.analysis.runs import Run
from beyondtask.claims.ledger import entries_of
from beyondtask.claims.tabulated import Experiment
from beyondtask.studies.catalog import STUDIES
from tests.claims.records import Made, made_up
from tests.claims.truth import PUBLISHED, Truth

SEEDS = 6  # in one draw of a world where nothing should be found: the fewest that may tie
# Where effects are as published, these few quiet seeds are as precise as 1,200 real ones.
QUIET_SEEDS, QUIET_NOISE = 12, 0.1
PROVENANCE = {"seconds": 1, "hardware": "CPU", "commit": None, "earlier": []}
PROVENANCE |= {"release": "", "precision": "float32"}


@dataclass(frozen=True, eq=False)
class InMemory(Run):
    made: Made

    @classmethod
    def of(cls, task, labels, made):
        result = {"diverged": False} | made.result
        record = {"settings": task.identity, "provenance": PROVENANCE}
        folder = f"{task.folder.parent.name}/{[labels.get(k) for k in ('seed', 'split', 'seeds')]}"
        labels = {"folder": folder, "other_code": False} | labels
        return cls(labels, SimpleNamespace(result=result, record=record), made)

    @property
    def epochs(self):
        return self.made.epochs

    def arrays(self, name):
        return self.made.arrays.get(name, {})


def tables_of(experiment, runs, **settings):
    task = SimpleNamespace(settings={**experiment.plan.table_settings, **settings})
    work = SimpleNamespace(task=task, out=Path())
    return import_module(experiment.definition.tables_module).tables(runs, work)


def verdicts(experiment, claims, tables, runs):
    """The ledger's entry for each claim, under that experiment's protocol."""
    frames = {name: t.table if isinstance(t, Paper) else t for name, t in tables.items()}
    facts = experiment.study, experiment.name, experiment.kind, experiment.dataset, []
    one = Experiment(*facts, None, None, frames, data="data", protocol=experiment.protocol)
    one.__dict__["runs"] = {run.labels["folder"]: run.stored for run in runs}
    story = replace(STUDIES[experiment.study].story, claims={0: claims}, theorems=tuple)
    return [e for e in entries_of(experiment.study, story, [one]) if e.experiment]


def over_seeds(experiment, forms, claims, world, draws):
    """The tables are made once, for all draws, and the ledger sees each draw's seeds alone."""
    truth = Truth(experiment, forms, world)
    seeds, noise = (QUIET_SEEDS, QUIET_NOISE) if world == PUBLISHED else (SEEDS, 1)
    runs = []
    for arm in truth.read:
        key = next(key for key in ("seed", "split", "seeds") if key in arm.labels)
        for seed in [[0, seeds * draws]] if key == "seeds" else range(seeds * draws):
            labels = {**arm.labels, key: seed}
            runs.append(InMemory.of(arm.runs[0].task, labels, made_up(truth, arm, labels, noise)))
    tables = tables_of(experiment, runs)
    for _, rows in tables["seeds"].groupby(tables["seeds"]["seed"] // seeds):
        yield from verdicts(experiment, claims, {"seeds": pd.DataFrame(rows)}, runs)
