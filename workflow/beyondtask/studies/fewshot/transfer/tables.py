"""Few-shot accuracy of every variant, and of those that the validation classes chose."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from beyondtask.analysis.choice import as_trivial, compared, with_choices, written
from beyondtask.analysis.comparison import Comparisons
from beyondtask.analysis.design import Design
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, compared_runs_table, seed_row
from beyondtask.analysis.summary import NOISE, Z_95, Minus, summarise
from beyondtask.analysis.variants import variant_names
from beyondtask.pipeline.work import Work
from beyondtask.training.criteria.settings import REFERENCES, VARIANT, order_of

KEYS = [*VARIANT, "ways", "shots", "chosen"]
OF_EPISODES = ["episode_std", "episode_ci95", "validation_accuracy"]
HEADINGS = {"accuracy": "accuracy (%)", "minus_cross_entropy": "minus cross-entropy"}


def tables(runs: list[Run], work: Work) -> Tables:
    settings, design = work.task.settings, Design(**work.task.settings["design"])
    runs = sorted(runs, key=lambda one: order_of(one.labels["criterion"]))
    networks, scored = (
        [r for r in runs if r.labels["step"] == s] for s in ("training", "episodes")
    )
    seeds = pd.DataFrame(
        _seed_row(one, settings["ways"], shots)
        | compared(one, design)
        | {NOISE: {"accuracy": _noise(one, shots, settings)}}
        for shots in settings["shots"]
        for one in scored
    )
    # Each method's best variant on the validation classes. Novel ones have no say.
    seeds = with_choices(seeds, design, {"chosen": "accuracy"}, within=["shots"])
    chance = seeds[seeds["runs"] > 0].drop_duplicates(["shots", "seed"])
    chance = as_trivial(chance, "chance", OF_EPISODES).assign(accuracy=100 / settings["ways"])
    chance[NOISE] = [{"accuracy": _none_of(own["accuracy"])} for own in chance[NOISE]]
    every = pd.concat([seeds, chance]).sort_values("shots", kind="stable", ignore_index=True)
    beside: dict[str, Minus | pd.Series] = {name: every[name] for name in OF_EPISODES}
    for name in REFERENCES:
        beside[f"minus_{name}"] = Minus(every["chosen"] & (every["criterion"] == name), ["shots"])
    table = summarise(every, [*KEYS, *design.keys], "accuracy", beside, design)
    rows = {"shots": "shots", "method": variant_names(table)}
    chosen = table[table["chosen"]].drop(columns=["chosen", "swept"])
    comparisons = Comparisons(every[every["chosen"]], "accuracy", "accuracy (%)", design, ["shots"])
    network_of = dict(zip(scored, networks, strict=True))
    model = comparisons.model and network_of[comparisons.model]
    first = {run: _seed_row(run, settings["ways"], settings["shots"][0]) for run in scored}
    errors = {
        r: 100 - row["accuracy"] for run, row in first.items() for r in (run, network_of[run])
    }
    return {
        "runs": compared_runs_table(
            runs, ["step", *VARIANT], lambda r: {"error": errors[r]}, model
        ),
        "accuracy": table,
        "table8": Paper(chosen, rows, HEADINGS, ["shots"], design),
        **comparisons.tables(model),
        "seeds": written(seeds).drop(columns=OF_EPISODES),
    }


def _scores(one: Run, shots: int) -> dict[str, dict[str, Any]]:
    return {s["classes"]: s for s in one.result.get("scores", ()) if s["shots"] == shots}


def _noise(one: Run, shots: int, settings: Mapping[str, Any]) -> list[float] | float:
    """For a run that kept no terms, Hoeffding's (1948) bound on the variance of a U-statistic."""
    novel = _scores(one, shots).get("novel", {})
    share = (shots + settings["queries"]) / settings["smallest_class"]
    return novel.get("noise", share * novel.get("std", math.nan) ** 2)


def _none_of(noise: list[float] | float) -> list[float] | float:
    """Chance owes nothing to the samples."""
    return [0.0] * len(noise) if isinstance(noise, list) else 0.0


def _seed_row(one: Run, ways: int, shots: int) -> dict[str, Any]:
    scores = _scores(one, shots)
    novel = scores.get("novel", {})
    episodes = one.stored.record["settings"]["episodes"] if one.stored else 1
    return seed_row(
        one,
        one.pick(VARIANT) | {"ways": ways, "shots": shots, "chosen": False},
        accuracy=novel.get("accuracy"),
        episode_std=novel.get("std"),
        episode_ci95=Z_95 * novel.get("std", math.nan) / math.sqrt(episodes),
        validation_accuracy=scores.get("validation", {}).get("accuracy"),
    )
