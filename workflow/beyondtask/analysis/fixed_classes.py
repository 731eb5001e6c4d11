"""Intervals for a correlation that is about one dataset's own classes.

What varies is then the training, and which subsets were trained. Both are read from how the fit
moves when the runs on some of the subsets are left out.
"""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from beyondtask.analysis.correlations import line_fit

MOST_GROUPS, FEWEST_GROUPS = 250, 4  # of subsets, which are left out in turn
PREFIX = "fixed_"
COLUMNS = [
    *(f"{PREFIX}{name}{end}" for name in ("", "slope_", "intercept_") for end in ("low", "high")),
    f"{PREFIX}freedom",
]


def fixed_intervals(rows: pd.DataFrame, subsets_in_all: int) -> dict[str, float]:
    """For r, the slope and the intercept of the points' mean `after` on their mean `before`.

    `rows` has those two for each run and `point`, with the `subset` that the run trained on.

    Means of few runs are noisy, which pulls r toward 0. So one end is moved out, by the jackknife's
    estimate of what training on `subsets_in_all` would add.
    """
    rows = rows.dropna(subset=["before", "after"])
    subsets, points = (pd.factorize(rows[key])[0] for key in ("subset", "point"))
    trained = rows["subset"].nunique()
    if (groups := min(trained, MOST_GROUPS)) < FEWEST_GROUPS:
        return dict.fromkeys(COLUMNS, math.nan)
    columns = np.array([np.ones(len(rows)), rows["before"], rows["after"]], dtype=float)

    def sums(of: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(points[of], c[of], points.max() + 1) for c in columns])

    def fit(totals: np.ndarray) -> np.ndarray:
        counts, before, after = totals[:, totals[0] > 0]
        return line_fit(before / counts, after / counts)

    whole = sums(np.arange(len(rows)))
    members = pd.Series(subsets % groups).groupby(subsets % groups).indices.values()
    found, without = fit(whole), np.array([fit(whole - sums(of)) for of in members])
    margins = stdtrit(groups - 1, 0.975) * np.sqrt((groups - 1) * without.var(0))
    gains = (groups - 1) * (found - without.mean(0)) * (1 - trained / subsets_in_all)
    ends = np.array([found - margins + gains.clip(max=0), found + margins + gains.clip(min=0)]).T
    ends[0] = np.tanh(ends[0])
    return dict(zip(COLUMNS, [*ends.ravel(), groups - 1], strict=True))
