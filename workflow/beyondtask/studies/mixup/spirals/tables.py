"""The error against the threshold, what each threshold keeps, and what the figures draw."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import COUNTS, Run, runs_table, seed_row
from beyondtask.analysis.summary import Minus, summarise
from beyondtask.pipeline.work import Work
from beyondtask.studies.mixup.pairs import distance_shares
from beyondtask.studies.mixup.spirals.points import TRAINING, training_pairs, two_spirals

BINS = np.linspace(0, 5, 51)
MAPPED_EPSILON = 1  # boundaries are shown at the threshold nearest to this, whatever its error
HEADINGS = {"error": "error (%)", "minus_plain": "minus plain", "minus_mixup": "minus Mixup"}


def tables(runs: list[Run], work: Work) -> Tables:
    mirrored = work.task.settings.get("protocol") == "released"
    seeds = pd.DataFrame(row for block in runs for row in _seed_rows(block))
    kept = pd.DataFrame(map(_kept, seeds["noise"], seeds["epsilon"]))
    sizes = {
        block.labels["folder"]: block.stored.result["batch_size"] for block in runs if block.stored
    }
    beside = {
        f"minus_{role}": Minus(seeds["role"] == role, ["noise"]) for role in ("plain", "mixup")
    }
    beside |= {
        **kept,
        "inter_class": 1 - kept["intra_class"],
        "batch_size": seeds["folder"].map(sizes),
    }
    errors = summarise(seeds, ["noise", "epsilon"], "error", beside)
    counts = errors.groupby("noise")[list(COUNTS)].sum().reset_index()
    return {
        "runs": runs_table(runs, ["noise", "epsilon", "seeds"]).fillna({"epsilon": math.inf}),
        "errors": Paper(errors, {"noise": "noise", "ε": "epsilon"}, HEADINGS, ["noise"]),
        "seeds": seeds,
        "distances": pd.concat(map(_distances, counts["noise"])).merge(counts),
        "points": pd.concat(_points(noise, mirrored) for noise in counts["noise"]).merge(counts),
        "boundaries": pd.concat(_boundaries(runs)),
    }


def _epsilon(block: Run) -> float:
    return math.inf if block.labels["epsilon"] is None else block.labels["epsilon"]


def _seed_rows(block: Run) -> Iterator[dict[str, Any]]:
    labels = block.pick(["noise", "role"]) | {"epsilon": _epsilon(block)}
    errors = block.arrays("outputs").get("errors", ())
    for seed, error in zip_longest(range(*block.labels["seeds"]), errors):
        diverged = int(error is not None and np.isnan(error))
        counts = {"runs": int(error is not None) - diverged, "diverged": diverged}
        yield seed_row(block, labels | {"seed": seed}, error=error) | counts


@cache
def _kept(noise: str, epsilon: float) -> dict[str, float]:
    lengths, within = training_pairs(noise)
    kept = lengths <= epsilon
    return {
        "pairs_kept": kept.mean(),
        "intra_class": within[kept].mean() if kept.any() else math.nan,
    }


def _distances(noise: str) -> pd.DataFrame:
    return pd.DataFrame({"noise": noise, **distance_shares(*training_pairs(noise), BINS)})


def _points(noise: str, mirrored: bool) -> pd.DataFrame:
    points, labels = (array[:TRAINING] for array in two_spirals(noise, 0, mirrored=mirrored))
    return pd.DataFrame({"noise": noise, "x": points[:, 0], "y": points[:, 1], "label": labels})


def _boundaries(runs: list[Run]) -> Iterator[pd.DataFrame]:
    """The probability of class 1 on a grid, at seed 0."""
    local = [_epsilon(block) for block in runs if block.labels["role"] == "local"]
    mapped = (0, min(local, key=lambda epsilon: abs(epsilon - MAPPED_EPSILON)), math.inf)
    for block in runs:
        if _epsilon(block) in mapped and block.labels["seeds"] == runs[0].labels["seeds"]:
            outputs = block.arrays("outputs") if block.labels["seeds"][0] == 0 else {}
            x, y = np.meshgrid(*[outputs.get("grid", [math.nan])] * 2, indexing="ij")
            chance = np.ravel(outputs.get("map", math.nan)).astype(float)
            first = next(_seed_rows(block))
            grid = {"x": x.ravel(), "y": y.ravel(), "probability": chance}
            yield pd.DataFrame(
                {k: first[k] for k in ("noise", "epsilon")} | grid | {k: first[k] for k in COUNTS}
            )
