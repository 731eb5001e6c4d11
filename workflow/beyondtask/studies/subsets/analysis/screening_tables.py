"""Tables of what frozen backbones separate."""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.runs import COUNTS, count_runs
from beyondtask.studies.subsets.analysis.results import Results

EXTREMES_SHOWN = 5


def screening(results: Results, epsilon: float) -> pd.DataFrame:
    """A row per backbone and subset. Rank 1 is the best of its size, and ties share a rank."""
    rows = []
    for backbone, run in results.screenings.items():
        found, counts = results.separation(run, epsilon), count_runs([run])
        rows += [
            {
                "backbone": backbone,
                "n": size,
                "classes": results.names(subset),
                "separability": found.separability(subset) if found else None,
                "rank": None,
                "pairs": comb(len(results.classes), 2),
                "epsilon": epsilon,
                **counts,
            }
            for size, subsets in results.subsets.items()
            for subset in subsets
        ]
    table = pd.DataFrame(rows).astype({"separability": "Int64"})
    by_size = table.groupby(["backbone", "n"])["separability"]
    return table.assign(rank=by_size.rank(method="min", ascending=False).astype("Int64"))


def epsilon_sweep(results: Results) -> pd.DataFrame:
    return pd.concat(
        screening(results, epsilon)
        .groupby(["backbone", "n", "epsilon", "pairs", *COUNTS], sort=False)["separability"]
        .agg(subsets="size", min="min", median="median", mean="mean", max="max")
        .reset_index()
        for epsilon in results.epsilon_sweep
    )


def search(results: Results, screened: pd.DataFrame) -> pd.DataFrame:
    """What a greedy search finds for each size, beside the best of the screened subsets."""
    rows = []
    for (backbone, size), cell in screened.groupby(["backbone", "n"], sort=False):
        run = results.screenings[backbone]
        row = {"backbone": backbone, "n": size, "classes": "", "separability": None}
        if found := results.separation(run, results.epsilon):
            best = found.best_subset(size)
            row |= {"classes": results.names(best), "separability": found.separability(best)}
        row["best_screened"] = cell["separability"].max()
        row["exhaustive"] = len(cell) == comb(len(results.classes), size)
        rows.append(row | {"epsilon": results.epsilon} | count_runs([run]))
    return pd.DataFrame(rows)


def extremes(table: pd.DataFrame) -> pd.DataFrame:
    """The best and the worst subsets of each size, and how many subsets tie with each.

    `table` has a row per method, backbone and subset.
    """
    columns = ["method", "backbone", "n", "which", "classes", "separability", "tied", *COUNTS]
    return pd.DataFrame(_extreme_rows(table), columns=columns)


def _extreme_rows(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for (method, backbone, size), cell in table.groupby(["method", "backbone", "n"], sort=False):
        counts = cell[list(COUNTS)].agg("max" if method == "screen" else "sum").to_dict()
        shared = {"method": method, "backbone": backbone, "n": size, **counts}
        present = cell[cell["diverged"] == 0].dropna(subset="separability")
        if present.empty:
            yield shared
        ties = present["separability"].value_counts()
        shown = min(EXTREMES_SHOWN, max(1, len(present) // 2))
        for which in ("best", "worst"):
            ordered = present.sort_values("separability", ascending=which == "worst", kind="stable")
            for row in ordered.head(shown).itertuples():
                values = {"classes": row.classes, "separability": row.separability}
                yield shared | values | {"which": which, "tied": ties[row.separability]}


def heads(results: Results) -> pd.DataFrame:
    """A row per backbone and head: its error on its own pair, and the pairs that it separates."""
    rows = []
    for backbone, run in results.screenings.items():
        found = results.separation(run, results.epsilon)
        for pair in combinations(range(len(results.classes)), 2):
            row: dict[str, Any] = {"backbone": backbone, "head": results.names(pair)}
            row["own_error"] = found.error(pair, pair) if found else np.nan
            row["separability"] = found.separability(pair) if found else None
            rows.append(row | {"epsilon": results.epsilon} | count_runs([run]))
    return pd.DataFrame(rows)
