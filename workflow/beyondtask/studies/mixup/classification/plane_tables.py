"""What the figures of a table with two features draw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from beyondtask.analysis.paper import Tables
from beyondtask.analysis.runs import Run, count_runs
from beyondtask.studies.mixup.pairs import distance_shares

MOST_MAPS, BINS = 12, 50


def plane_tables(runs: Sequence[Run], variant: Sequence[str]) -> Tables:
    """Nothing, for any other dataset."""
    if not (mapped := [run for run in runs if run.result and run.arrays("plane")][:MOST_MAPS]):
        return {}
    from scipy.spatial.distance import pdist  # late: it takes a tenth of most such jobs

    first, names = mapped[0].arrays("plane"), mapped[0].result["axes"]
    counts = count_runs(mapped[:1])
    (x, y), labels = first["points"].T, first["labels"]
    lengths, within = pdist(first["points"]), pdist(labels[:, None]) == 0
    bins = np.linspace(0, np.quantile(lengths, 0.995) or 1, BINS + 1)
    points = {"x": x, "y": y, "label": labels, "class": [names["classes"][n] for n in labels]}
    points |= dict(zip(("x_is", "y_is"), names["columns"], strict=True))
    return {
        "points": pd.DataFrame(points | counts),
        "distances": distance_shares(lengths, within, bins).assign(**counts),
        "boundaries": pd.concat(_regions(run, variant) for run in mapped),
    }


def _regions(run: Run, variant: Sequence[str]) -> pd.DataFrame:
    plane = run.arrays("plane")
    x, y = np.meshgrid(*plane["axes"], indexing="ij")
    grid = {"x": x.ravel(), "y": y.ravel(), "label": plane["predicted"]}
    return pd.DataFrame(run.pick(variant) | grid | count_runs([run]))
