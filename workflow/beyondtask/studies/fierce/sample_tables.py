"""Tables of single samples and pixels, from the first seed of each method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from beyondtask.analysis.runs import COUNTS, Run, count_runs
from beyondtask.analysis.tsne import compute_tsne

PERPLEXITY = 30


def sample_tables(runs: Sequence[Run], settings: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    def table(columns: list[str], of: Callable[[Run], dict[str, Any]]) -> pd.DataFrame:
        """A method that has nothing to show keeps one empty row, for its counts."""
        parts = []
        for run in runs:
            found = of(run) if run.result and run.arrays("samples") else {}
            rows = pd.DataFrame(found or {column: [np.nan] for column in columns})
            parts.append(rows.assign(method=run.labels["method"], **count_runs([run])))
        return pd.concat(parts)[["method", *columns, *COUNTS]]

    if settings["kind"] == "continuous":
        return {"samples": table(["target", "feature", "prediction", "threshold"], _samples)}
    tables = {"embedding": table(["label", "x", "y"], lambda one: _embedding(one, settings))}
    if settings["kind"] == "unmixing":
        tables["maps"] = table(["material", "row", "column", "reference", "raw", "transfer"], _maps)
    return tables


def _samples(run: Run) -> dict[str, Any]:
    kept = run.arrays("samples")
    return {
        "target": kept["targets"],
        "feature": kept["features"][:, 0],
        "prediction": kept["predictions"],
        "threshold": run.result["threshold"],
    }


def _embedding(run: Run, settings: Mapping[str, Any]) -> dict[str, Any]:
    kept = run.arrays("samples")
    names = settings.get("names") or run.result["names"]
    order = np.argsort(kept["labels"], kind="stable")
    x, y = _tsne(kept["features"])[order].T
    return {"label": [names[label] for label in kept["labels"][order]], "x": x, "y": y}


def _tsne(features: NDArray[np.float32]) -> NDArray[np.floating]:
    if len(np.unique(features, axis=0)) < 3:  # a collapse, or too few samples: nothing to lay out
        return np.zeros((len(features), 2))
    perplexity = min(PERPLEXITY, len(features) / 3)
    return compute_tsne(features, perplexity)


def _maps(run: Run) -> dict[str, Any]:
    if not (maps := run.arrays("maps")):
        return {}
    row, column, material = np.indices(maps["raw"].shape).reshape(3, -1)
    values = {name: array.ravel().astype(float).round(3) for name, array in maps.items()}
    names = np.array(run.result["names"], dtype=object)
    return {"material": names[material], "row": row, "column": column, **values}
