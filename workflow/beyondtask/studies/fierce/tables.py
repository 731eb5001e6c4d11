"""Each measure with its interval and paired differences, by variant, sweep and epoch."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd

from beyondtask.analysis.choice import (
    RUN,
    VALUES,
    compared,
    resolved,
    with_choices,
    with_trivial,
    written,
)
from beyondtask.analysis.comparison import Comparisons
from beyondtask.analysis.correlations import pearson
from beyondtask.analysis.design import TRIAL, Design
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, compared_runs_table, count_runs, epoch_rows, seed_row
from beyondtask.analysis.summary import Minus, summarise
from beyondtask.analysis.variants import variant_names
from beyondtask.pipeline.work import Work
from beyondtask.studies.fierce.measures import (
    AXIS_LABELS,
    BY_EPOCH,
    CHOSEN_BY,
    FINAL,
    HEADINGS,
    HEADLINE,
    TRIVIAL_NAMES,
    UNSCORED,
)
from beyondtask.studies.fierce.readings import halfway_up, late_change, stable_from
from beyondtask.studies.fierce.sample_tables import sample_tables
from beyondtask.training.criteria.settings import REFERENCES, VARIANT, order_of

OF_EPOCHS: dict[str, Callable[[pd.DataFrame], float]] = {
    "best_epoch": lambda epochs: epochs["validation_mse"].idxmin(),
    "entropy_rise_epoch": lambda epochs: halfway_up(epochs["entropy"]),
    "late_rise": lambda epochs: late_change(epochs["mse"]),
    "late_entropy_change": lambda epochs: late_change(epochs["entropy"]),
}


def tables(runs: list[Run], work: Work) -> Tables:
    runs = sorted(resolved(runs), key=lambda one: order_of(one.labels["criterion"]))
    kind, design = work.task.settings["kind"], Design(**work.task.settings["design"])
    choices, first = CHOSEN_BY[kind], HEADLINE[kind][0]
    validation = [f"validation_{measure}" for measure in choices.values()]
    seeds = pd.DataFrame(
        seed_row(one, one.pick(VARIANT), (), **_measures(one, kind), **_some(one, validation))
        | compared(one, design, {*choices.values(), *HEADLINE[kind]} - UNSCORED)
        for one in runs
    )
    seeds["stable_anchors"] = _stable_anchors(
        seeds[seeds["stage"] == TRIAL] if design.refits else seeds, first
    )
    seeds = with_choices(seeds, design, choices, seeds["swept"] == "")
    every = with_trivial(seeds, TRIVIAL_NAMES[kind], FINAL[kind])
    keys, headings = [*VARIANT, *design.keys], {name: HEADINGS[name] for name in HEADLINE[kind]}
    found: Tables = {}
    for name in choices if design.is_validated and not seeds["chosen"].all() else ():
        rows = every[every[name]]
        best = {f"minus_{n}": Minus(rows["criterion"] == n) for n in REFERENCES}
        table = summarise(rows, keys, HEADLINE[kind], best, design)
        found[name] = Paper(table, {"method": variant_names(table)}, headings, design=design)
    is_final = every["chosen"] if design.keys else True
    minus = {f"minus_{name}": Minus(is_final & (every["criterion"] == name)) for name in REFERENCES}
    summary = summarise(every, [*keys, "chosen"], FINAL[kind], minus, design)
    shown = list(seeds[RUN][seeds["chosen"]])
    comparisons = Comparisons(every[every["chosen"]], first, AXIS_LABELS[first], design)
    headings = headings | {"entropy": HEADINGS["entropy"]}
    measures = [*dict.fromkeys([*HEADLINE[kind], *validation])]
    first_seed = runs[0].labels["seed"]
    return found | {
        "runs": compared_runs_table(
            runs, VARIANT, partial(_some, names=measures), comparisons.model
        ),
        "summary": Paper(summary, {"method": variant_names(summary)}, headings, design=design),
        **comparisons.tables(),
        "seeds": written(seeds),
        "epochs": _curves(runs, shown, kind, design),
        "reliability": pd.concat(
            _reliability(list(own)) for _, own in groupby(shown, lambda one: one.labels["method"])
        ),
        **sample_tables([r for r in shown if r.labels["seed"] == first_seed], work.task.settings),
    }


def _some(one: Run, names: Iterable[str]) -> dict[str, Any]:
    return {name: one.result.get("measures", {}).get(name) for name in names}


def _curves(runs: list[Run], shown: list[Run], kind: str, design: Design) -> pd.DataFrame:
    """Of the chosen runs. Outside the thesis's figures, with the errors that they or their trials
    had on validation samples.
    """
    keys, curves = ["method", "measure", "epoch"], epoch_rows(shown, ["method"], BY_EPOCH[kind])
    parts = [summarise(curves, keys, BY_EPOCH[kind])]
    taken = {_setting_of(one) for one in shown}
    validated = [r for r in runs if "validation_error" in r.epochs and _setting_of(r) in taken]
    if validated and not design.is_over_seeds:
        errors = [n for m in BY_EPOCH[kind] if (n := f"validation_{m}") in validated[0].epochs]
        parts.append(summarise(epoch_rows(validated, ["method"], errors), keys, errors))
    return pd.concat(parts, ignore_index=True)


def _setting_of(one: Run) -> tuple[Any, ...]:
    return tuple(one.pick(["method", "seed", *VALUES]).values())


def _measures(one: Run, kind: str) -> dict[str, Any]:
    read = OF_EPOCHS if kind == "continuous" else {}
    values = dict.fromkeys([*FINAL[kind], "stable_anchors", *read])
    if not one.result:
        return values
    entropies = one.epochs[["histogram_entropy", "entropy"]].dropna().to_numpy(float).T
    found = one.result["measures"] | {"entropy_correlation": pearson(*entropies)}
    found |= {name: of_epochs(one.epochs) for name, of_epochs in read.items()}
    return {name: found.get(name) for name in values}


def _stable_anchors(seeds: pd.DataFrame, error: str) -> pd.Series:
    """For each seed of a method that sweeps its anchors, in the row of its own number."""
    found = pd.Series(math.nan, seeds.index)
    for _, rows in seeds[seeds["swept"].isin(["", "anchors"])].groupby(["method", "seed"]):
        if len(rows) > 1 and rows[error].notna().all():
            found[rows.index[rows["swept"] == ""]] = stable_from(rows.set_index("anchors")[error])
    return found


def _reliability(runs: list[Run]) -> pd.DataFrame:
    """Of one method. The samples of all its seeds are pooled."""
    bins = pd.DataFrame(
        {"up_to": [math.nan], "samples": 0, "confidence": math.nan, "accuracy": math.nan}
    )
    if done := [pd.DataFrame(one.result["reliability"]) for one in runs if one.result]:
        sums = pd.concat(done).groupby(level=0).sum()
        means = sums[["confidence", "correct"]].div(sums["samples"], axis=0).to_numpy().T
        columns = (sums.index + 1) / len(sums), sums["samples"], *means
        bins = pd.DataFrame(dict(zip(bins, columns, strict=True))).query("samples > 0")
    bins.insert(0, "method", runs[0].labels["method"])
    return bins.assign(**count_runs(runs))
