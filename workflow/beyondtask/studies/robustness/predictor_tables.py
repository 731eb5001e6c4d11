"""Rival scores of subsets, joined to what a `subsets` experiment measured after training."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.correlations import correlate, strength_difference
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import COUNTS, Run, count_runs
from beyondtask.studies.robustness.shapes import RIVALS

CELL = ["method", "backbone", "n"]
DIFFERENCE = ("minus_separability", "minus_low", "minus_high", "freedom")
ROWS = {"training": "method", "backbone": "backbone", "classes": "n", "score": "predictor"}
HEADINGS = {"pearson": "Pearson r", "minus_separability": "|r| minus separability's"}


def predictor_tables(
    runs: Sequence[Run], trained: pd.DataFrame, cells: pd.DataFrame, classes: Sequence[str]
) -> Tables:
    rows = [
        {"backbone": run.labels["method"], "classes": "|".join(classes[n] for n in subset)} | scores
        for run in runs
        if run.stored
        for subset, scores in zip(
            run.stored.record["settings"]["subsets"], run.stored.result["scores"], strict=True
        )
    ]
    scores = pd.DataFrame(rows, columns=["backbone", "classes", *RIVALS])
    joined = trained.rename(columns={"before": "separability"}).merge(
        scores.astype(dict.fromkeys(RIVALS, float) | {"backbone": str, "classes": str}), how="left"
    )
    scoring = {run.labels["method"]: run.pick(["folder"]) | count_runs([run]) for run in runs}
    distinct = cells[CELL].drop_duplicates().to_dict("records")
    own = [cell | scoring[cell["backbone"]] for cell in distinct]
    return {
        "scores": joined[[*CELL, "classes", "after", "separability", *RIVALS, *COUNTS]],
        "predictors": Paper(pd.DataFrame(_compared(joined)), ROWS, HEADINGS),
        "cell_runs": pd.concat([cells, pd.DataFrame(own)]),
    }


def _compared(joined: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for cell, rows in joined.groupby(CELL, sort=False):
        for predictor in ("separability", *RIVALS):
            known = rows.dropna(subset=["after", "separability", predictor])
            classes = known["classes"].str.split("|")
            fit = correlate(known[predictor], known["after"], classes=classes)
            row = dict(zip(CELL, cell, strict=True)) | {"predictor": predictor}
            row |= {key: getattr(fit, key) for key in ("points", "pearson", "low", "high")}
            difference = (math.nan,) * 4
            if predictor != "separability" and not np.isnan(fit.pearson):
                difference = strength_difference(
                    known[predictor], known["separability"], known["after"], classes
                )
            row |= zip(DIFFERENCE, difference, strict=True)
            yield row | rows[list(COUNTS)].sum().to_dict() | {"runs": known["runs"].sum()}
