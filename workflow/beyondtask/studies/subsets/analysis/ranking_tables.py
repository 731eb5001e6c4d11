"""The ranking of subsets over repeated splits, and how far it can be trusted."""

from collections.abc import Iterator
from math import comb

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import rankdata

from beyondtask.analysis.runs import count_runs
from beyondtask.studies.subsets.analysis.results import Results

MOST_NAMED = 10  # of each size, in the typeset table and the figure


def over_splits(values: np.ndarray, held_out_ratio: float) -> dict[str, np.ndarray]:
    """For each column of `values` (splits, subsets).

    Splits share their samples, so more of them must not shrink the interval to nothing. It is
    Nadeau and Bengio's (2003). Subsets that tie for the best of a split share it.
    """
    count, unknown = len(values), np.full(values.shape[1], np.nan)
    found = dict.fromkeys(("separability", "low", "high", "chance_best", "worst_rank"), unknown)
    if count:
        found["separability"] = values.mean(0)
    if count > 1:
        half = (
            stdtrit(count - 1, 0.975) * values.std(0, ddof=1) * (1 / count + held_out_ratio) ** 0.5
        )
        is_best = values == values.max(1, keepdims=True)
        found |= {"low": values.mean(0) - half, "high": values.mean(0) + half}
        found["chance_best"] = (is_best / is_best.sum(1, keepdims=True)).mean(0)
        found["worst_rank"] = rankdata(-values, "min", axis=1).max(0)
    return found


def ranking(results: Results) -> pd.DataFrame:
    """A row per backbone and subset, the best first."""
    parts, pairs = [], comb(len(results.classes), 2)
    for backbone in results.screenings:
        runs = [r for r in results.made_by("screen", "resplit") if r.labels["backbone"] == backbone]
        separations = filter(None, (results.separation(run, results.epsilon) for run in runs))
        by_split = [
            {size: [*map(found.separability, subsets)] for size, subsets in results.subsets.items()}
            for found in separations
        ]
        for size, subsets in results.subsets.items():
            values = np.array([split[size] for split in by_split], float).reshape(-1, len(subsets))
            labels = {"backbone": backbone, "n": size, "classes": [*map(results.names, subsets)]}
            table = pd.DataFrame(labels | over_splits(values, results.held_out_ratio))
            table[["low", "high"]] = table[["low", "high"]].clip(0, pairs)
            table.insert(3, "rank", table["separability"].rank(method="min", ascending=False))
            table = table.sort_values(
                ["rank", "chance_best"], ascending=[True, False], kind="stable"
            )
            parts.append(table.assign(pairs=pairs, epsilon=results.epsilon, **count_runs(runs)))
    return pd.concat(parts, ignore_index=True)


def best(ranked: pd.DataFrame) -> pd.DataFrame:
    return ranked.groupby(["backbone", "n"], sort=False).head(MOST_NAMED).round({"chance_best": 2})


def ranking_answers(ranked: pd.DataFrame) -> Iterator[str]:
    for (backbone, size), rows in ranked.query("runs > 0").groupby(["backbone", "n"], sort=False):
        if len(rows) == 1:
            continue
        first, tied = rows.iloc[0], (rows["rank"] == 1).sum()
        under = "" if backbone == "none" else f", under {backbone}"
        among = f"Of {len(rows):,} subsets of {size} classes{under}"
        separated = f"{round(first['separability'], 1):,g} of the {first['pairs']:,} pairs"
        if tied == len(rows):
            yield f"{among}, all separate {separated}, so this ε ranks none above another."
            continue
        text = f"{among}, {{{first['classes'].replace('|', ', ')}}} separates the most: {separated}"
        text += f", in a tie with {tied - 1} more." if tied > 1 else "."
        if first["runs"] == 1:
            yield f"{text} That is on one split, and another may well disagree: set `splits`."
            continue
        shares = rows["chance_best"].sort_values(ascending=False).cumsum()
        yield (
            f"{text} Over {first['runs']} splits its chance of being the best is "
            f"{first['chance_best']:.0%}, and at worst it ranked {first['worst_rank']:g}. It takes "
            f"{1 + (shares < 0.9 - 1e-9).sum()} subset(s) to hold the best nine times in ten."
        )
