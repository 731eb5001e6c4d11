"""Whether the subsets that a score picks teach more about the other classes than random ones."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from beyondtask.analysis.correlations import correlate
from beyondtask.analysis.runs import COUNTS, Run, count_runs, diverged_in, seed_row
from beyondtask.analysis.summary import BY_SEED, summarise
from beyondtask.studies.subsets.analysis.results import Results

RANDOM, NAMED = "random", "named"
MEASURES = {
    "few_shot_accuracy": "few-shot accuracy",
    "probe_accuracy": "probe accuracy",
    "few_shot_gain": "few-shot gain",
    "probe_gain": "probe gain",
}
CELL = ["method", "backbone", "n"]
SUBSET = [*CELL, "picked", "score", "ranked_by", "rank", "classes"]


def scores(results: Results) -> pd.DataFrame:
    """A row per backbone, score and subset, in the order in which `top` picks them."""
    parts = []
    for run in results.made_by("score"):
        found = run.arrays("scores") or {"subsets": np.empty((1, 0)), "values": np.full(1, np.nan)}
        table = pd.DataFrame(run.pick(["backbone", "n", "score"]) | {"value": found["values"]})
        table.insert(3, "classes", list(map(results.names, found["subsets"])))
        table["rank"] = table["value"].rank(method="min", ascending=False)
        table["tied"] = table.groupby("value")["value"].transform("size")
        parts.append(table.assign(**count_runs([run])))
    return pd.concat(parts, ignore_index=True)


def left_out(results: Results) -> pd.DataFrame:
    """A row per trained subset, with the mean over its seeds of each measure."""
    seeds = pd.DataFrame(
        _seed_row(run, results) for run in results.drawn + results.made_by("picked")
    )
    # A picked subset has no name until one of its runs has ended.
    picks = seeds.groupby(SUBSET[:-1], sort=False)["classes"].transform("max")
    seeds["classes"] = seeds["classes"].where(seeds["picked"] != "top", picks)
    first, *others = MEASURES
    table = summarise(seeds, SUBSET, first, {name: seeds[name] for name in others})
    return table.drop(columns=["low", "high", BY_SEED])


def _seed_row(run: Run, results: Results) -> dict[str, Any]:
    labels, before, after = run.labels, run.result.get("before", {}), run.result.get("after", {})
    row = {"method": labels.get("training", labels["method"]), "n": labels["n"]}
    row |= {key: labels.get(key, "") for key in ("backbone", "score", "ranked_by")}
    row |= {"picked": RANDOM if "subset" in labels else NAMED if "named" in labels else "top"}
    row |= {"rank": labels.get("rank", 0), "classes": results.trained_on(run)}
    gains = {k.replace("accuracy", "gain"): after[k] - before.get(k, math.nan) for k in after}
    return seed_row(run, row, (), **dict.fromkeys(MEASURES) | after | gains)


def lead_over(picked: np.ndarray, random: np.ndarray) -> tuple[float, float, float]:
    """The difference of their means, and its 95% interval if the pick were as good as random.

    The unit is the subset, and the spread is that of the random ones, so one pick is enough.
    """
    if not len(picked) or not len(random):
        return math.nan, math.nan, math.nan
    lead, half = picked.mean() - random.mean(), math.nan
    if len(random) > 1:
        spread = random.std(ddof=1) * math.sqrt(1 / len(picked) + 1 / len(random))
        half = stdtrit(len(random) - 1, 0.975) * spread
    return lead, lead - half, lead + half


def leads(trained: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure of each score, and of each named subset."""
    return pd.DataFrame(_lead_rows(trained, scored))


def _lead_rows(trained: pd.DataFrame, scored: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for key, cell in trained.groupby(CELL, sort=False):
        labels, random = dict(zip(CELL, key, strict=True)), cell[cell["picked"] == RANDOM]
        ways = [
            ({"score": NAMED, "ranked_by": "", "classes": name}, rows, None)
            for name, rows in cell[cell["picked"] == NAMED].groupby("classes", sort=False)
        ]
        for (ranker, score), values in _rankings(scored, labels):
            rows = cell[(cell["ranked_by"] == ranker) & (cell["score"] == score)]
            first = values["classes"].iloc[0]
            ways.append(({"score": score, "ranked_by": ranker, "classes": first}, rows, values))
        for way, rows, values in ways:
            counts = pd.concat([rows, random])[list(COUNTS)].sum().to_dict()
            for measure in MEASURES:
                ours, theirs = (part[measure].dropna() for part in (rows, random))
                lead, low, high = lead_over(ours.to_numpy(), theirs.to_numpy())
                row = {"measure": measure, "picked": ours.mean(), RANDOM: theirs.mean()}
                row |= {"lead": lead, "lead_low": low, "lead_high": high}
                yield labels | way | row | _as_ranker(random, values, measure) | counts


def _rankings(scored: pd.DataFrame, cell: dict[str, Any]) -> Iterator[tuple[Any, pd.DataFrame]]:
    """A network that is trained from scratch has no backbone, and any may have picked for it."""
    if len(scored):
        rows = scored[scored["n"] == cell["n"]]
        rows = rows[rows["backbone"] == cell["backbone"]] if cell["backbone"] else rows
        yield from rows.groupby(["backbone", "score"], sort=False)


def _as_ranker(random: pd.DataFrame, values: pd.DataFrame | None, measure: str) -> dict[str, float]:
    """How well the score follows the measure, over the random subsets."""
    known = pd.DataFrame(columns=["classes", "value", measure], dtype=object)
    if values is not None:
        known = random[["classes", measure]].merge(values[["classes", "value"]]).dropna()
    classes = [name.split("|") for name in known["classes"]]
    fit = correlate(known["value"], known[measure], classes=classes)
    found = {"pearson": fit.pearson, "pearson_low": fit.low, "pearson_high": fit.high}
    return found | {"spearman": fit.spearman, "points": fit.points}


def lead_names(table: pd.DataFrame) -> pd.Series:
    several = table["ranked_by"][table["ranked_by"] != ""].nunique() > 1
    by_score = table["score"] + (" under " + table["ranked_by"] if several else "")
    return by_score.where(table["score"] != NAMED, table["classes"].str.replace("|", ", "))


def lead_answers(table: pd.DataFrame) -> Iterator[str]:
    rows = table.assign(name=lead_names(table)).query("measure == 'probe_accuracy'")
    for row in rows[rows["lead_low"].notna() | (rows["diverged"] > 0)].itertuples():
        which = f"{{{row.name}}}" if row.score == NAMED else f"the top of {row.name}"
        how = "fine-tuning" if row.method == "finetune" else "training from scratch"
        if row.diverged:
            yield (
                f"After {how} on {row.n} classes, {which} cannot be compared with a random subset: "
                f"their runs {diverged_in(row.runs, row.diverged)}."
            )
            continue
        verdict = "better than" if row.lead_low > 0 else "worse than" if row.lead_high < 0 else ""
        yield (
            f"After {how} on {row.n} classes, {which} is {verdict or 'not clearly different from'} "
            f"a random subset: a linear probe on the classes left out scores {row.picked:.1f}% "
            f"against {row.random:.1f}% ({row.lead:+.1f}, from {row.lead_low:+.1f} to "
            f"{row.lead_high:+.1f})."
        )
