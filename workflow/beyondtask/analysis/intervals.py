"""95% intervals of means: over seeds, over repeated splits, or over held-out samples too."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from beyondtask.analysis.design import Design


def mean_interval(values: ArrayLike) -> tuple[float, float, float]:
    sample = np.asarray(values, dtype=float)
    if len(sample) < 2:
        return sample[0] if len(sample) else np.nan, np.nan, np.nan
    half = _half_width(sample.var(ddof=1) / len(sample), len(sample) - 1)
    return sample.mean(), sample.mean() - half, sample.mean() + half


def repeats_of(rows: pd.DataFrame, design: Design) -> Any:
    """The `value` of each seed, by `group`; or that of each split, however many seeds it has."""
    if design.splits == 1:
        return rows.groupby("group")["value"]
    return rows.groupby(["group", "split"])["value"].mean().groupby("group")


def intervals(rows: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The `mean`, `low` and `high` of `value` in each `group`.

    Beyond seeds, rows also need their `split`, and the `step` by which one held-out sample can move
    the value if it counts them. With one split they need the terms of their `noise` or, where that
    is None, a `bound` on its variance.
    """
    mean, variance, count = map(repeats_of(rows, design).agg, ("mean", "var", "count"))
    if design.splits > 1:
        # Nadeau and Bengio (2003). A few counts can agree by chance, and that is no certainty.
        variance = variance.clip(lower=(rows.groupby("group")["step"].first() / 2) ** 2)
        half = _half_width(variance * (1 / count + design.overlap), count - 1)
    elif design.held_out:
        found = {
            group: _of_samples(own) for group, own in rows.dropna(subset="value").groupby("group")
        }
        samples = pd.DataFrame(found, index=["variance", "freedom"]).T.reindex(mean.index)
        of_seeds, total = variance / count, variance / count + samples["variance"]
        # Welch and Satterthwaite's degrees of freedom.
        shares = of_seeds**2 / (count - 1) + samples["variance"] ** 2 / samples["freedom"]
        half = _half_width(total, (total**2 / shares).where(total != 0, 1))
    else:
        half = _half_width(variance / count, count - 1)
    return pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half})


def _of_samples(rows: pd.DataFrame) -> tuple[float, float]:
    """The variance that they give to the mean over the seeds, and its degrees of freedom.

    One sample's worth is added, as by Agresti and Min (2005), for methods that differ on only a
    few.
    """
    more = rows["step"].iloc[0] ** 2
    if any(terms is None for terms in rows["noise"]):
        return rows["bound"].mean(skipna=False) + more, np.inf
    terms = np.mean(rows["noise"].tolist(), axis=0)
    return np.square(terms).sum() + more, len(terms) - 1 or np.nan


def _half_width(variance: Any, freedom: Any) -> Any:
    """What too few values cannot give is NaN."""
    from scipy.special import stdtrit  # late: figures import this module, and never need it

    return stdtrit(freedom, 0.975) * np.sqrt(variance)
