"""Separability before and after training, and how well the one predicts the other."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations, product
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.correlations import correlate
from beyondtask.analysis.fixed_classes import fixed_intervals
from beyondtask.analysis.runs import COUNTS, Run, count_runs
from beyondtask.analysis.summary import summarise
from beyondtask.methods.separation import Separation
from beyondtask.studies.subsets.analysis.results import Results

CELL = ["method", "backbone", "n"]
METRICS = ("separability", "class_separability", "pair_separability")
# Not in the thesis. It shows whether training improved the heads on what they were trained for.
OWN_ERROR = "own_error"
MEASURED = ("before", "after", "lead")  # the last is over the mean point of the same run
LEAD = {"lead": "lead", "low": "lead_low", "high": "lead_high"}


def training_tables(results: Results) -> dict[str, pd.DataFrame]:
    """A table of points for each metric, and their correlations at every ε."""
    points, fits = defaultdict(list), []
    for (key, runs), epsilon in product(_cells(results).items(), results.epsilon_sweep):
        cell, chosen = dict(zip(CELL, key, strict=True)), epsilon == results.epsilon
        frozen = results.separation(results.screenings[key[1]], epsilon)
        rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        # At the other ε, only finished runs count. One more keeps the rows there if none is.
        for run in runs if chosen else [one for one in runs if one.result] or runs[:1]:
            trained = results.separation(run, epsilon)
            for metric in (*METRICS, OWN_ERROR) if chosen else METRICS:
                rows[metric] += _rows(metric, run, frozen, trained)
        for metric, own in rows.items():
            by_run = pd.DataFrame(
                sorted(own, key=itemgetter(0)), columns=["point", *MEASURED, *COUNTS, "subset"]
            )
            if chosen:
                beside = {name: by_run[name] for name in MEASURED[:2]}
                table = summarise(by_run, ["point"], "lead", beside).rename(columns=LEAD)
                table["classes"] = table["point"].map(results.names)
                leads = LEAD.values() if metric in METRICS[1:] else ()
                columns = [*CELL, "classes", *MEASURED[:2], *leads, "epsilon", *COUNTS]
                points[metric].append(table.assign(**cell, epsilon=epsilon)[columns])
            if metric != OWN_ERROR:
                known = by_run.groupby("point")[["before", "after"]].mean().dropna()
                fit = asdict(correlate(known["before"], known["after"], classes=known.index))
                means = known.mean().add_prefix("mean_").to_dict()
                row = {**cell, "metric": metric, **fit, **means, "epsilon": epsilon}
                fixed = fixed_intervals(by_run, math.comb(len(results.classes), key[2]))
                fits.append(row | count_runs(runs) | fixed)
    return {
        **{metric: pd.concat(parts, ignore_index=True) for metric, parts in points.items()},
        "correlation_sweep": pd.DataFrame(fits).sort_values("epsilon", kind="stable"),
        "cell_runs": pd.DataFrame(_cell_runs(results)),
    }


def _rows(
    metric: str, run: Run, frozen: Separation | None, trained: Separation | None
) -> Iterator[tuple[Any, ...]]:
    """A run has a value at each point of its subset: itself, its classes or its pairs."""
    subset, counts = run.labels["subset"], count_runs([run]).values()
    name = str(subset)  # once, for up to thousands of rows
    size = {"class_separability": 1, "pair_separability": 2}.get(metric, len(subset))
    points = list(combinations(subset, size))
    before, after = (
        _values(metric, found, run) if found and trained else [math.nan] * len(points)
        for found in (frozen, trained)
    )
    for values in zip(points, before, after, np.subtract(after, fmean(after)), strict=True):
        yield (*values, *counts, name)


def _cell_runs(results: Results) -> Iterator[dict[str, Any]]:
    """The runs behind each row of Tables 9 to 11."""
    for key, runs in _cells(results).items():
        for run in (results.screenings[key[1]], *runs):
            yield dict(zip(CELL, key, strict=True)) | run.pick(["folder"]) | count_runs([run])


def _values(metric: str, found: Separation, run: Run) -> list[float]:
    subset = run.labels["subset"]
    if metric == "class_separability":
        return [found.class_separability(label, subset) for label in subset]
    if metric == "pair_separability":
        return [found.separability(pair) for pair in combinations(subset, 2)]
    if metric == OWN_ERROR:
        return [fmean(found.error(pair, pair) for pair in combinations(subset, 2))]
    return [found.separability(subset)]


def _cells(results: Results) -> dict[tuple[str, str, int], list[Run]]:
    """Runs by method, predicting backbone and size. One from scratch serves every backbone."""
    cells = defaultdict(list)
    for backbone in results.screenings:
        for run in results.drawn:
            labels = run.labels
            if labels.get("backbone", backbone) == backbone:
                cells[labels["method"], backbone, len(labels["subset"])].append(run)
    return dict(sorted(cells.items(), key=lambda cell: cell[0][0]))
