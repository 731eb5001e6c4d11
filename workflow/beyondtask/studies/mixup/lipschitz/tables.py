"""Q(D) at each threshold, in both variants, over the draws of images."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, count_runs, runs_table, seed_row
from beyondtask.analysis.summary import summarise
from beyondtask.pipeline.work import Work

HEADINGS = {"segments_kept": "segments kept", "q": "Q(D)", "q_point_to_segment": "from points only"}
KEPT_BY = {"plain": 0, "mixup": 1}  # the share of the segments


def tables(runs: list[Run], work: Work) -> Tables:
    judged = "q_point_to_segment" if work.task.settings.get("protocol") == "released" else "q"
    by_run = {one: _bounds(one) for one in runs}
    finished = [rows for one, rows in by_run.items() if one.result] or [by_run[runs[0]]]
    # By default each draw has thresholds of its own, at the same quantiles of its distances.
    every = pd.concat(finished).reset_index(names="place")
    means = every.groupby("place")[["epsilon", "segments_kept", "images"]].mean()
    bounds = means[["epsilon", "segments_kept"]].copy()
    for name in ("q", "q_point_to_segment"):
        found = summarise(every, ["place"], name)
        bounds[[name, f"{name}_low", f"{name}_high"]] = found[[name, "low", "high"]]
    bounds = bounds.assign(images=means["images"], **count_runs(runs))
    return {
        "runs": runs_table(runs, ["per_class", "seed"]),
        "bounds": Paper(bounds, {"ε": "epsilon"}, HEADINGS),
        "seeds": pd.DataFrame(row for item in by_run.items() for row in _ends(*item, judged)),
    }


def _bounds(one: Run) -> pd.DataFrame:
    columns = ["epsilon", "segments_kept", "gap", "gap_from_points"]
    rows = pd.DataFrame(one.result.get("bounds", [{}]), columns=columns, dtype=float)
    rows["q"], rows["q_point_to_segment"] = 1 / rows.pop("gap"), 1 / rows.pop("gap_from_points")
    rows["images"] = one.result.get("images", float("nan"))
    return rows.assign(**count_runs([one]))


def _ends(one: Run, bounds: pd.DataFrame, judged: str) -> Iterator[dict[str, Any]]:
    """Plain training keeps no segment and Mixup keeps all. Given thresholds may have neither."""
    for role, share in KEPT_BY.items():
        yield seed_row(
            one, {"role": role}, q=bounds[judged][bounds["segments_kept"] == share].max()
        )
