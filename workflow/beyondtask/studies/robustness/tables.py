"""A table for each item, with intervals and paired differences from its first method."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, runs_table, seed_row
from beyondtask.analysis.summary import Minus, summarise
from beyondtask.analysis.tables import read_table
from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.predictor_tables import predictor_tables
from beyondtask.studies.robustness.shapes import SHAPES, Shape


def tables(runs: list[Run], work: Work) -> Tables:
    listed = runs_table(runs, ["item", "method", "samples", "points", "seed"])
    found: Tables = {"runs": listed.assign(points=listed["points"].map(_joined))}
    if rows := [row for one in runs if one.labels["item"] in SHAPES for row in _seed_rows(one)]:
        found["seeds"] = seeds = pd.DataFrame(rows)
        for item, own in seeds.groupby("item", sort=False):
            found[item] = _summary(own, SHAPES[item])
    if scoring := [one for one in runs if one.labels["item"] == "predictors"]:
        joined = work.task.input("joined")
        trained, cells = (read_table(joined, name) for name in ("separability", "cell_runs"))
        found |= predictor_tables(scoring, trained, cells, work.task.settings["classes"])
    return found


def _joined(points: list[float] | None) -> str:
    return " ".join(f"{point:g}" for point in points or ())


def _seed_rows(one: Run) -> Iterator[dict[str, Any]]:
    labels, shape = one.labels, SHAPES[one.labels["item"]]
    found = one.result.get("measures", {})
    own = {key: labels.get(key) for key in ("item", "method", "samples", "part")}
    for at, point in enumerate(labels["points"]):
        values = {name: found[name][at] if found else None for name in shape.measures}
        yield seed_row(one, own | {"point": point}, (), **values)


def _summary(seeds: pd.DataFrame, shape: Shape) -> Paper:
    keys = {"method": "method", "samples": "samples", shape.axis.replace("_", " "): shape.axis}
    seeds = seeds.rename(columns={"point": shape.axis})
    keys = {heading: key for heading, key in keys.items() if key and seeds[key].notna().all()}
    settings = list(keys.values())[1:]
    minus = {"minus_first": Minus(seeds["method"] == seeds["method"].iloc[0], settings)}
    table = summarise(seeds, ["measure", *keys.values()], shape.measures, minus)
    if shape.axis == "wrong_share":
        table.insert(
            4, "right_labels", table["samples"] - (table[shape.axis] * table["samples"]).round()
        )
    return Paper(table, keys, shape.drawn, settings if table["method"].nunique() > 1 else ())
