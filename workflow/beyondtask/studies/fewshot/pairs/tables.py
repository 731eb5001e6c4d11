"""Each novel pair's rank and accuracy, and the accuracy of the best, worst and all pairs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.correlations import correlate
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, count_runs, runs_table, seed_row
from beyondtask.analysis.summary import Z_95, Minus, summarise
from beyondtask.pipeline.work import Work

Arrays = Mapping[str, np.ndarray]
SETS = ("best", "worst", "all")
SHUFFLES = 1000


def tables(runs: list[Run], work: Work) -> Tables:
    settings, ranked = work.task.settings, runs[0].stored
    ranking = runs[0].arrays("ranking")
    scored = [one for one in runs if one.labels["step"] == "episodes"]
    moments = {one: one.arrays("pairs") for one in scored if one.result}
    pairs = _pairs(settings, ranking, moments).assign(**count_runs(scored))
    if "pictures" in ranking:
        np.save(work.out / "pictures.npy", ranking["pictures"])
    if ranked:
        pairs.insert(1, "titles", list(map("|".join, combinations(ranked.result["titles"], 2))))
    seeds = pd.DataFrame(_seeds(pairs, scored, moments, runs[0]))
    known = pairs.dropna(subset=["error", "accuracy"])
    names, classes = ("error", "accuracy"), known["classes"].str.split("|")
    correlation = asdict(correlate(100 - known["error"], known["accuracy"], names, classes))
    beside = {name: seeds[name] for name in ("episode_std", "episode_ci95")}
    beside["minus_all"] = Minus(seeds["set"] == "all")
    table = summarise(seeds, ["set"], "accuracy", beside)
    table.insert(1, "pairs", [((pairs["set"] == name) | (name == "all")).sum() for name in SETS])
    headings = {"accuracy": "2-way 1-shot accuracy (%)", "minus_all": "minus all pairs"}
    return {
        "runs": runs_table(runs, ["step", "seed"]),
        "pairs": pairs.sort_values("rank", kind="stable"),
        "table12": Paper(table, {"ranked": "set", "pairs": "pairs"}, headings),
        "seeds": seeds,
        "against_chance": _against_chance(pairs, len(settings["novel"])).assign(
            **count_runs(scored)
        ),
        "correlation": pd.DataFrame([correlation | count_runs(scored)]),
    }


def _pairs(
    settings: Mapping[str, Any], ranking: Arrays, moments: Mapping[Run, Arrays]
) -> pd.DataFrame:
    """In the order of `combinations`. Rank 1 is the pair that is separated best."""
    table = pd.DataFrame({"classes": map("|".join, combinations(settings["novel"], 2))})
    table = table.assign(rank=math.nan, set="", error=math.nan, head="", mean_error=math.nan)
    if ranking:
        heads, rank = list(combinations(settings["base"], 2)), ranking["order"].argsort() + 1
        size = max(1, int(settings["share"] * len(table) + 1e-9))
        table = table.assign(
            rank=rank,
            set=np.select([rank <= size, rank > len(table) - size], ["best", "worst"], ""),
            error=100 * ranking["error"],
            head=["|".join(heads[head]) for head in ranking["head"]],
            mean_error=100 * ranking["mean_error"],
        )
    means = [arrays["mean"] for arrays in moments.values()]
    return table.assign(accuracy=np.mean(means, 0) if means else math.nan)


def _against_chance(pairs: pd.DataFrame, classes: int) -> pd.DataFrame:
    """Each set's lead over all pairs, with the interval that shuffling the classes gives.

    Every seed meets the same pairs. So by its seeds, a set that luck picked has a sure lead too.
    """
    first, second = np.triu_indices(classes, 1)
    accuracy = np.zeros((classes, classes))
    accuracy[first, second] = accuracy[second, first] = pairs["accuracy"]
    random, rows = np.random.RandomState(0), []
    orders = [random.permutation(classes) for _ in range(SHUFFLES)]
    for name in SETS[:2]:
        lead = spread = math.nan
        if (own := (pairs["set"] == name).to_numpy()).any():
            lead = pairs["accuracy"][own].mean() - pairs["accuracy"].mean()
            shuffled = [accuracy[order[first[own]], order[second[own]]].mean() for order in orders]
            spread = float(np.std(shuffled))
        ends = {"low": lead - Z_95 * spread, "high": lead + Z_95 * spread, "freedom": math.inf}
        rows.append({"set": name, "lead": lead} | ends)
    return pd.DataFrame(rows)


def _seeds(
    pairs: pd.DataFrame, scored: list[Run], moments: Mapping[Run, Arrays], ranked: Run
) -> Iterator[dict[str, Any]]:
    for name in SETS:
        chosen = ((pairs["set"] == name) | (name == "all")).to_numpy()
        for one in scored:
            values = dict.fromkeys(["accuracy", "episode_std", "episode_ci95", "pearson"], math.nan)
            if one.stored and one in moments and chosen.any():
                mean, variance = (moments[one][key][chosen] for key in ("mean", "variance"))
                episodes = one.stored.record["settings"]["episodes"] * len(mean)
                values |= {
                    "accuracy": mean.mean(),
                    "episode_std": math.sqrt(variance.mean() + mean.var()),
                    "episode_ci95": Z_95 * math.sqrt(variance.mean() / episodes),
                }
                if name == "all" and ranked.stored:
                    values["pearson"] = correlate(100 - pairs["error"], mean).pearson
            yield seed_row(one, {"set": name}, also=[ranked], **values)
