"""Means, intervals, paired differences and counts, from a frame with a row for each seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beyondtask.analysis.design import OVER_SEEDS, Design
from beyondtask.analysis.intervals import intervals, repeats_of
from beyondtask.analysis.quantities import ERROR, quantity_of

Z_95 = 1.959964  # for intervals over thousands of episodes
MOST_LISTED = 3  # seeds, whose interval is so wide that figures draw them instead
BY_SEED = "by_seed"
# A column of seeds. By measure: the held-out samples' terms, a bound on their variance, or None.
NOISE = "noise_terms"


@dataclass(frozen=True)
class Minus:
    """The difference from the first of these `rows` that has the same seed and `within` columns."""

    rows: pd.Series
    within: Sequence[str] = ()


def summarise(
    seeds: pd.DataFrame,
    by: Sequence[str],
    measures: str | Sequence[str],
    beside: Mapping[str, Minus | pd.Series] | None = None,
    design: Design = OVER_SEEDS,
) -> pd.DataFrame:
    """A row for each value of `by`: the mean, `low`, `high`, the columns `beside` it, and counts.

    One measure names its own mean. Several get a row each, under `measure` and `mean`. A series in
    `beside` gives its plain mean. A seed that is missing or has diverged has the value NaN.
    """
    if isinstance(measures, str):
        table = summarise(seeds, by, [measures], beside, design)
        return table.drop(columns="measure").rename(columns={"mean": measures})
    long = pd.concat(
        seeds.assign(measure=name, mean=seeds[name].astype(float)) for name in measures
    )
    rows, long = long.index, long.reset_index(drop=True)
    keys = [*by, *(["measure"] if "measure" not in by else [])]
    long["group"] = long.groupby(keys, sort=False, dropna=False).ngroup()
    groups = long.groupby("group")
    measured = _with_chance(long.assign(value=long["mean"]), design)
    table = groups.head(1).set_index("group")[keys].join(intervals(measured, design))
    least, most = (
        [getattr(quantity_of(m), end) for m in table["measure"]] for end in ("least", "most")
    )
    table[["low", "high"]] = table[["low", "high"]].clip(least, most, axis=0)
    for name, other in (beside or {}).items():
        if isinstance(other, Minus):
            on = ["measure", *other.within, "seed"]
            references = measured[other.rows[rows].to_numpy()].drop_duplicates(on)
            theirs = long[on].merge(references, "left", on=on)
            is_paired = (theirs["group"] != long["group"]) & (_stage(theirs) == _stage(long))
            differences = _less(
                measured, theirs.assign(value=theirs["value"].where(is_paired)), design
            )
            table[[name, f"{name}_low", f"{name}_high"]] = intervals(differences, design)
        else:
            values = long.assign(value=other[rows].astype(float).to_numpy())
            table[name] = repeats_of(values, design).mean()
    table["runs"] = groups["mean"].count()
    table[["planned", "diverged"]] = groups[["planned", "diverged"]].sum()
    is_few = groups["mean"].transform("count").between(2, MOST_LISTED) & design.is_over_seeds
    few = long[is_few].dropna(subset="mean")
    listed = few["mean"].map("{:.6g}".format).astype(object).groupby(few["group"]).agg("|".join)
    return table.assign(**{BY_SEED: listed}).reset_index(drop=True)


def _stage(rows: pd.DataFrame) -> pd.Series | str:
    """A trial had fewer samples than a final run, so their difference would be unfair."""
    return rows.get("stage", "")


def _with_chance(long: pd.DataFrame, design: Design) -> pd.DataFrame:
    """With what `intervals` needs to know of the held-out samples."""
    if design.is_over_seeds:
        return long
    is_share = long["measure"].map(quantity_of).isin([ERROR]) & bool(design.held_out)
    pairs = zip(long.get(NOISE, [{}] * len(long)), long["measure"], strict=True)
    known = [own.get(measure, 0.0) for own, measure in pairs]
    # Runs of earlier releases kept no terms. An error rate's variance is known without them.
    bound = long["value"] * (100 - long["value"]) / (design.held_out or 1)
    return long.assign(
        step=is_share * 100 / (design.held_out or 1),
        noise=[np.array(one) if isinstance(one, list) else None for one in known],
        bound=bound.where(is_share, list(map(_variance, known))),
    )


def _variance(noise: list[float] | float | None) -> float:
    return np.nan if noise is None else np.square(noise).sum() if isinstance(noise, list) else noise


def _less(ours: pd.DataFrame, theirs: pd.DataFrame, design: Design) -> pd.DataFrame:
    differences = ours.assign(value=ours["value"] - theirs["value"])
    if design.is_over_seeds:
        return differences
    pairs = zip(ours["noise"], theirs["noise"], strict=True)
    noise = [
        a - b if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) else None for a, b in pairs
    ]
    return differences.assign(noise=noise, bound=ours["bound"] + theirs["bound"])
