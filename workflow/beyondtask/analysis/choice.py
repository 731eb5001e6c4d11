"""Which rows stand for each method: those of the values that validation samples chose."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from beyondtask.analysis.design import FINAL, TRIAL, TRIVIAL, Design, tuned_label
from beyondtask.analysis.quantities import better_of
from beyondtask.analysis.runs import Run
from beyondtask.analysis.summary import NOISE
from beyondtask.analysis.variants import variant_names

RUN = "run"  # a column of seeds, which like NOISE is never written
VALUES = ("weight", "smoothing", "anchors", "parameter", "value")  # the labels that a sweep changes


def resolved(runs: Sequence[Run]) -> list[Run]:
    """In the order of their plan. Each final fit gets the labels of the value that it took."""
    candidates: dict[tuple[str, int], list[Run]] = defaultdict(list)
    for run in runs:
        if run.labels.get("stage") == TRIAL:
            candidates[run.labels["method"], run.labels["seed"]].append(run)

    def labelled(run: Run) -> Run:
        labels = run.labels | ({"swept": ""} if "tuned" in run.labels else {})
        if "chosen" in run.result:
            tried = candidates[labels["method"], 0]
            taken = tried[run.result["chosen"]].labels
            labels |= {key: taken[key] for key in VALUES if key in taken}
        return replace(run, labels=labels)

    return list(map(labelled, runs))


def compared(run: Run, design: Design, scored: Iterable[str] = ()) -> dict[str, Any]:
    """What a row of seeds needs beside its labels and measures."""
    row = {RUN: run, NOISE: {name: run.result.get("noise", {}).get(name) for name in scored}}
    row |= {key: run.labels[key] for key in ("split", "stage") if key in run.labels}
    return row | {key: run.labels.get(key, "") for key in design.keys}


def chosen_by(merit: pd.Series, seeds: pd.DataFrame, within: Sequence[str] = ()) -> pd.Series:
    """Whether each row is of its method's variant of highest mean `merit`. A tie goes to the first.

    One that diverged more often than another is passed over. So is one with fewer finished runs,
    or a lucky seed could decide.
    """
    methods = [seeds[key] for key in ("method", *within)]
    variant = seeds.groupby([*methods, variant_names(seeds)], sort=False).ngroup()
    means, counts = (merit.groupby(variant).transform(how) for how in ("mean", "count"))
    lost = seeds["diverged"].groupby(variant).transform("sum")
    lost = lost.where(counts + lost > 0)  # one that has not run yet has not done better
    counts = counts.where(lost == lost.groupby(methods).transform("min"))
    means = means.where(counts == counts.groupby(methods).transform("max")).fillna(-math.inf)
    return variant.isin(variant[means.groupby(methods).idxmax()])


def with_choices(
    seeds: pd.DataFrame,
    design: Design,
    choices: Mapping[str, str],
    otherwise: pd.Series | bool = True,
    within: Sequence[str] = (),
) -> pd.DataFrame:
    """With a column for each of `choices`, which names its measure: whether the row stands for its
    method. Where nothing was validated, that is `otherwise`.
    """
    if design.refits:
        return _with_one_label(_after_trials(seeds, choices))
    parts, within = [seeds := seeds.copy()], [*within, *(["split"] if design.splits > 1 else [])]
    is_swept = variant_names(seeds).groupby(seeds["method"]).transform("nunique") > 1
    for name, measure in choices.items():
        found = seeds[f"validation_{measure}"].astype(float)
        merit = found if better_of(measure) == "max" else -found
        is_known = design.is_validated and (merit.notna().any() or otherwise is True)
        seeds[name] = chosen_by(merit, seeds, within) if is_known else otherwise
        if design.splits > 1 and is_known:  # each split makes its own choice
            taken = seeds[seeds[name] & is_swept].assign(tuned=tuned_label(name), swept="")
            parts.append(taken)
            seeds[name] &= ~is_swept
    return _with_one_label(pd.concat(parts, ignore_index=True)) if design.keys else seeds


def _after_trials(seeds: pd.DataFrame, choices: Mapping[str, str]) -> pd.DataFrame:
    """A final run gets the validation error of its trial. Only a sweep's trials keep their rows."""
    same = [variant_names(seeds.assign(tuned="")), seeds["seed"]]
    for name, measure in choices.items():
        errors = seeds[f"validation_{measure}"].astype(float).groupby(same).transform("first")
        is_chosen = (seeds["stage"] == FINAL) & seeds["tuned"].isin(["", tuned_label(name)])
        seeds = seeds.assign(**{f"validation_{measure}": errors, name: is_chosen})
    is_swept = (seeds["tuned"] != "").groupby(seeds["method"]).transform("any")
    return seeds[is_swept | (seeds["stage"] == FINAL)]


def _with_one_label(seeds: pd.DataFrame) -> pd.DataFrame:
    """A tuned method's rows name a value only if they all took it. Each follows its sweep."""
    seeds, own = seeds.copy(), [seeds["method"], seeds["tuned"]]
    differs = (variant_names(seeds).groupby(own).transform("nunique") > 1) & (seeds["tuned"] != "")
    for key in seeds.columns.intersection(VALUES):
        seeds[key] = seeds[key].mask(differs, "" if key == "parameter" else math.nan)
    order = seeds.assign(place=seeds.groupby("method", sort=False).ngroup())
    return seeds.loc[order.sort_values(["place", "tuned"], kind="stable").index].reset_index(
        drop=True
    )


def with_trivial(seeds: pd.DataFrame, name: str, measures: Sequence[str]) -> pd.DataFrame:
    """With rows for the prediction that ignores its input, as the runs of each seed measured it."""
    is_told = seeds[RUN].map(lambda run: "trivial" in run.result) & (seeds.get("stage") != TRIAL)
    if (rows := as_trivial(seeds[is_told].drop_duplicates("seed"), name, measures)).empty:
        return seeds
    found = [run.result["trivial"] for run in rows[RUN]]
    for measure in found[0]["measures"]:
        rows[measure] = [one["measures"][measure] for one in found]
    return pd.concat(
        [seeds, rows.assign(**{NOISE: [one["noise"] for one in found]})], ignore_index=True
    )


def as_trivial(rows: pd.DataFrame, name: str, measures: Sequence[str]) -> pd.DataFrame:
    """Copies of these rows, with its labels and none of these measures."""
    blank: dict[str, Any] = dict.fromkeys([*measures, *VALUES], math.nan)
    blank |= dict.fromkeys(["parameter", "swept", "tuned", "mix", "classes", "folder"], "")
    blank |= {column: math.nan for column in rows if column.startswith("validation_")}
    blank |= {column: True for column in rows if column.startswith("chosen")}
    blank |= {"method": name, "role": TRIVIAL, "criterion": TRIVIAL}
    return rows.assign(**{key: value for key, value in blank.items() if key in rows})


def is_trivial(table: pd.DataFrame) -> pd.Series:
    return table["criterion" if "criterion" in table else "role"] == TRIVIAL


def written(seeds: pd.DataFrame) -> pd.DataFrame:
    """seeds.csv, which has only what runs measured."""
    return seeds[~is_trivial(seeds)].drop(columns=[RUN, NOISE])
