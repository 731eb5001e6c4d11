"""Read what a claim is about from an experiment's tables."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.intervals import mean_interval
from beyondtask.analysis.quantities import CORRELATION, WORST, better_of, quantity_of
from beyondtask.analysis.runs import COUNTS
from beyondtask.analysis.typeset import shown
from beyondtask.analysis.variants import SYMBOLS, variant_names
from beyondtask.claims.budget.looks import LEVEL
from beyondtask.claims.matching import Ambiguous, Substitute, Where, match, same, select
from beyondtask.claims.ranks import median_interval
from beyondtask.claims.tabulated import Experiment, folders_in
from beyondtask.claims.verdicts import Measurement
from beyondtask.errors import some_of
from beyondtask.studies.story import Claim, Nearest, Pick

FEWEST_POINTS = 4  # for Fisher's interval
IMPLIED = (
    "criterion",
    "mix",
    "swept",
    "chosen",
    "chosen_for_transfer",
)  # by the name of a method and its other labels
BY_RANK = (
    "No seed is left out, and one that diverged counts against its method, so this is the median."
)
LEFT_OUT = "It has no verdict, since its runs diverged in {} of {} and the value leaves those out."
NO_VALUE = "Its runs are done, but give no such value."
SAME_RUNS = "Both sides are the very same runs."

Terms = Sequence[tuple[int, Pick]]


@dataclass(frozen=True, eq=False)
class Evidence:
    found: Measurement
    folders: Sequence[str]
    substitutes: Sequence[Substitute] = ()
    table: str = "runs"
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # what `found` was worked out from
    figure: str = ""
    remark: str = ""  # on the runs, such as which of them diverged
    experiment: Experiment | None = None

    @property
    def repeats(self) -> int:
        return self.found.runs + self.found.diverged

    @property
    def settings(self) -> Iterator[dict[str, Any]]:
        assert self.experiment
        return (self.experiment.run(folder).record["settings"] for folder in self.folders)


def measure(claim: Claim, experiment: Experiment) -> Evidence | None:
    """None if the experiment does not plan the runs that the claim is about."""
    terms = claim.terms
    if not terms:
        runs = experiment.table("runs")
        done, diverged = (int((runs["status"] == s).sum()) for s in ("done", "diverged"))
        found = Measurement(runs=done, planned=len(runs), diverged=diverged)
        return Evidence(found, folders_in(runs), experiment=experiment)
    if not (matched := match(claim, partial(_rows_picked, experiment))):
        return None
    first, wheres = terms[0][1], matched.wheres
    picked = [
        _one_each(pick, rows) for (_, pick), rows in zip(terms, matched.of_terms, strict=True)
    ]
    if first.table == "seeds":
        evidence = _over_seeds(terms, picked, _headings(terms, picked, wheres), matched.also_read)
    else:
        evidence = _of_one_row(first, picked[0], wheres[0], experiment)
    return replace(
        evidence,
        substitutes=matched.substitutes,
        table=first.table,
        figure=first.figure.format_map(wheres[0]),
        experiment=experiment,
    )


def at_each_setting(claim: Claim, experiment: Experiment) -> dict[float, Measurement]:
    """The claim's measurement at every value of a setting that the thesis does not state."""
    found = {}
    for _, pick in claim.terms:
        for key, wanted in pick.where.items():
            if isinstance(wanted, Nearest) and wanted.unstated:
                for value in experiment.table(pick.table)[key].unique():
                    if picked := _rows_picked(experiment, pick.at(**{key: value})):
                        found[value] = _in_one_row(pick, picked[0].iloc[0])
    return found


def within_range(claim: Claim, found: Measurement) -> Measurement:
    """With its interval cut to what its quantity can be. A difference is left as it is."""
    if len(terms := claim.terms) != 1:
        return found
    [(_, pick)] = terms
    clip, factor = quantity_of(pick.measure).clip, pick.factor
    low, high = (factor * clip(end / factor) for end in (found.low, found.high))
    return replace(found, low=low, high=high)


def _rows_picked(experiment: Experiment, pick: Pick) -> tuple[pd.DataFrame, Where] | None:
    table = experiment.table(pick.table)
    keys = list(dict.fromkeys([*pick.where, "method"] if pick.method else pick.where))
    if table.empty or not set(keys) <= set(table):
        return None
    if not keys:
        return table, {}
    row_groups, group_labels = experiment.group_rows(pick.table, tuple(keys))
    numbers, where = select(pick, group_labels)
    return (table[np.isin(row_groups, numbers)], where) if numbers else None


def _one_each(pick: Pick, rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each seed, or one in all."""
    if pick.table == "seeds":
        rows = rows.drop_duplicates([key for key in ("seed", "folder") if key in rows])
    if len(rows) > (rows["seed"].nunique() if pick.table == "seeds" else 1):
        names = some_of(dict.fromkeys(rows.get("method", ())))
        raise Ambiguous(f"several of its methods fit this claim ({names}). Keep one of them.")
    return rows


def _headings(terms: Terms, picked: Sequence[pd.DataFrame], wheres: Sequence[Where]) -> list[str]:
    """Each term by its method, by what else tells it from the others, and by its measure."""
    headings = []
    for (_, pick), rows, where in zip(terms, picked, wheres, strict=True):
        keys = ("method", "set", "role", "maps")
        name = next((rows[key].iloc[0] for key in keys if key in rows and rows[key].iloc[0]), "")
        if any(key.startswith("chosen") for key in where) and "parameter" in rows:
            name = variant_names(rows[:1]).iloc[0]  # with the value that validation chose
        apart = (
            f"{_called(key, rows)} = {shown(value)}"
            for key, value in where.items()
            if key not in (*keys, *IMPLIED) and any(other.get(key) != value for other in wheres)
        )
        measure = pick.measure.replace("_", " ") + (
            f" × {pick.factor:g}" if pick.factor != 1 else ""
        )
        headings.append(": ".join(filter(None, [", ".join(filter(None, [name, *apart])), measure])))
    return headings


def _called(key: str, rows: pd.DataFrame) -> str:
    name = rows["parameter"].iloc[0] if key == "value" and "parameter" in rows else key
    return SYMBOLS.get(name, name.replace("_", " "))


def _over_seeds(
    terms: Terms, picked: Sequence[pd.DataFrame], headings: list[str], more: Sequence[pd.DataFrame]
) -> Evidence:
    """Paired by seed. A seed counts once all of its runs have ended, whichever way they did."""
    by_seed = [rows.set_index("seed") for rows in picked]
    values = [
        pick.factor * rows[pick.measure] for (_, pick), rows in zip(terms, by_seed, strict=True)
    ]
    table = pd.concat(values, axis=1, join="inner", keys=headings).astype(float)
    signs, every = np.array([sign for sign, _ in terms]), pd.concat([*picked, *more])
    counts = every.groupby("seed")[list(COUNTS)].sum().loc[table.index]
    has_ended = counts["runs"] + counts["diverged"] == counts["planned"]
    diverged = np.column_stack([rows["diverged"][table.index] > 0 for rows in by_seed])
    worst = [WORST[better_of(pick.measure)] for _, pick in terms]
    with np.errstate(invalid="ignore"):  # a value is unknown if both of its sides are infinite
        sums = pd.Series((np.where(diverged, worst, table) * signs).sum(1), table.index)
    sums = sums.where((counts["diverged"] > 0) == diverged.any(1))[has_ended]
    lost = int((counts["diverged"][has_ended] > 0).sum())
    found = Measurement(runs=int(sums.notna().sum()), planned=len(table))
    remarks = [
        f"{heading.partition(': ')[0]} diverged in {count} of {len(sums)} seeds."
        for heading, count in zip(headings, diverged[has_ended].sum(0), strict=True)
        if count
    ]
    if np.isfinite(sums).all():
        ours, low, high = mean_interval(sums)
        found = replace(found, ours=ours, low=low, high=high, freedom=len(sums) - 1)
    elif lost or found.runs:
        ranked = tuple((-math.inf, math.inf) if math.isnan(x) else (x, x) for x in sums)
        ours, low, high = median_interval(ranked, LEVEL)
        found = Measurement(
            ours, low, high, len(sums) - lost, len(table), diverged=lost, ranked=ranked
        )
        remarks.append(BY_RANK)
    else:
        remarks.append(NO_VALUE)
    folders = folders_in(every)
    if len(terms) == 2 and found.ours == 0 and len(folders) == found.runs:
        remarks.append(SAME_RUNS)
    if len(terms) > 1:
        table["difference"] = table.mul(signs).sum(axis=1, skipna=False)
    listed = table.astype(object).mask(
        np.pad(diverged, ((0, 0), (0, int(len(terms) > 1)))), "diverged"
    )
    remark = " ".join(dict.fromkeys(remarks))
    return Evidence(found, folders, rows=listed[has_ended].reset_index(), remark=remark)


def _of_one_row(pick: Pick, rows: pd.DataFrame, where: Where, experiment: Experiment) -> Evidence:
    listed = experiment.table(pick.runs)
    for key in where.keys() & set(listed):
        listed = listed[listed[key].map(partial(same, wanted=where[key])).astype(bool)]
    found = _in_one_row(pick, rows.iloc[0])
    columns = [*where, pick.measure, *(pick.interval or ()), "points", "runs"]
    remark = LEFT_OUT.format(found.diverged, found.runs + found.diverged) if found.diverged else ""
    return Evidence(found, folders_in(listed), rows=rows.filter(columns), remark=remark)


def _in_one_row(pick: Pick, row: pd.Series) -> Measurement:
    """The row was made without any run that diverged, and so then gives no interval."""
    has_interval = row.get("points", FEWEST_POINTS) >= FEWEST_POINTS and not row["diverged"]
    low, high = row[list(pick.interval)] if pick.interval and has_interval else (math.nan,) * 2
    ours, low, high = (pick.factor * value for value in (row[pick.measure], low, high))
    return Measurement(
        *(ours, low, high, int(row["runs"]), int(row["planned"])),
        freedom=row.get(pick.freedom, row["runs"] - 1),
        is_fishers=quantity_of(pick.measure) == CORRELATION,
        diverged=int(row["diverged"]),
    )
