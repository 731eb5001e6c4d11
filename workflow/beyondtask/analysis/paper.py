"""A table as a paper would print it: 4.98 ± 0.03, with the best in bold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beyondtask.analysis.design import OVER_SEEDS, Design
from beyondtask.analysis.quantities import ANY, CORRELATION, WORST, better_of, quantity_of
from beyondtask.analysis.runs import COUNTS, diverged_in
from beyondtask.analysis.summary import BY_SEED
from beyondtask.analysis.typeset import Typeset, backbone_title, shown

WITHOUT_DIVERGED = "Values leave out the runs that diverged, and a row with any is never the best."
WITH_TRIALS = (
    "A swept method's rows are trials, trained without the validation samples, unless marked as "
    "tuned. The other rows had all the samples."
)


@dataclass(frozen=True)
class Paper:
    """A table that people read. Its CSV file has every column, and the report shows these."""

    table: pd.DataFrame
    rows: Mapping[str, str | pd.Series]  # by heading, the columns that say what a row is
    values: Mapping[str, str]  # the headings of columns, or of what its `measure` column holds
    within: Sequence[str] = ()  # the columns within whose values the best is bold
    design: Design = OVER_SEEDS  # with any other, the best mean may well be chance, and is not bold

    @classmethod
    def whole(cls, table: pd.DataFrame) -> "Paper":
        hidden = (*COUNTS, BY_SEED, "folder")
        kept = [c for c in table if c not in hidden and not c.endswith(("low", "high", "_freedom"))]
        return cls(table, {}, {column: column.replace("_", " ") for column in kept}, ["*"])

    def typeset(self, note: str = "") -> Typeset:
        table, is_long = self.table, not self.values.keys() & set(self.table)
        if "backbone" in table:
            table = table.assign(backbone=table["backbone"].map(backbone_title))
        parts = {
            name: table[table["measure"] == name] if is_long else table for name in self.values
        }
        first = next(iter(parts.values()))
        labels = {
            h: (table[c] if isinstance(c, str) else c)[first.index] for h, c in self.rows.items()
        }
        columns = {heading: list(map(shown, names)) for heading, names in labels.items()}
        text = [heading for heading, names in labels.items() if names.dtype.kind == "O"]
        bold: set[tuple[int, str]] = set()
        for name, rows in parts.items():
            column, heading = "mean" if is_long else name, self.values[name]
            columns[heading] = cells_of(rows, column, name)
            if "diverged" in rows and name == self._main(parts):
                columns[heading] = list(map(_with_losses, columns[heading], _counts(rows)))
            text += [heading] if rows[column].dtype.kind == "O" else []
            bold |= {(row, heading) for row in self._best(rows, column, name)}
        notes = _meaning([cell for cells in columns.values() for cell in cells], bool(bold))
        if "Intervals are 95%." in notes and not self.design.is_over_seeds:
            notes.insert(1, self.design.meaning)
        if self.design.refits and _has_trials(first):
            notes.append(WITH_TRIALS)
        if "diverged" in first and first["diverged"].any():
            notes.append(WITHOUT_DIVERGED)
        if "runs" in first and first["planned"].any():
            counts = first[["runs", "planned"]].to_numpy()
            if (first["runs"] < first["planned"]).any():
                columns["runs"] = [f"{runs:g} of {planned:g}" for runs, planned in counts]
            elif first["runs"].nunique() > 1:
                columns["runs"] = [f"{runs:g}" for runs, _ in counts]
            else:
                notes.insert(
                    0, f"Each row rests on {counts[0, 0]:g} run{'s' * int(counts[0, 0] > 1)}."
                )
        header = [heading for heading, cells in columns.items() if any(cells)]
        return Typeset(
            header,
            [list(row) for row in zip(*map(columns.__getitem__, header), strict=True)],
            [heading not in text for heading in header],
            [[row, header.index(heading)] for row, heading in sorted(bold)],
            " ".join(filter(None, [*notes, note])),
        )

    @staticmethod
    def _main(parts: Mapping[str, pd.DataFrame]) -> str:
        """The first value that is measured, where the others may only name the row."""
        measured = (name for name in parts if quantity_of(name) != ANY)
        return next(measured, next(iter(parts)))

    def _best(self, rows: pd.DataFrame, column: str, measure: str) -> list[int]:
        """Ties are all bold, unless every row ties. A row with a diverged run comes last."""
        if not (side := better_of(measure)) or "*" in self.within or not self.design.is_over_seeds:
            return []
        is_whole = rows.get("diverged", pd.Series(0, rows.index)) == 0
        ranked = rows[column].where(is_whole, WORST[side])
        groups = ranked.groupby(
            [rows[key] for key in self.within] or np.zeros(len(rows)), dropna=False
        )
        is_best = is_whole & (ranked == groups.transform(side)) & (groups.transform("nunique") > 1)
        return [at for at, best in enumerate(is_best) if best]


type Tables = dict[str, pd.DataFrame | Paper]


def _has_trials(rows: pd.DataFrame) -> bool:
    """Only a sweep keeps the rows of its trials, beside that of the value which they chose."""
    return "tuned" in rows and (rows["tuned"] == "").groupby(rows["method"]).nunique().max() > 1


def _counts(rows: pd.DataFrame) -> list[tuple[float, float]]:
    return list(zip(rows["runs"], rows["diverged"], strict=True))


def _with_losses(cell: str, counts: tuple[float, float]) -> str:
    return ", ".join(filter(None, [cell, diverged_in(*counts)]))


def cells_of(rows: pd.DataFrame, column: str, measure: str) -> list[str]:
    """A column's interval is under its name, or else in the two columns that follow it."""
    names = list(rows.columns)
    ends = [f"{column}_low", f"{column}_high"]
    ends = ends if ends[0] in names else names[names.index(column) + 1 :][:2]
    if not (len(ends) == 2 and ends[0].endswith("low") and ends[1].endswith("high")):
        return list(map(shown, rows[column]))
    halves = ((rows[ends[1]] - rows[ends[0]]) / 2).dropna()
    half, sizes = halves[(halves > 0) & (halves < math.inf)].median(), rows[column].abs()
    # Without an interval, one large value such as a trivial baseline would round the others away.
    digits = _digits(half, sizes.max() if half > 0 else sizes[sizes > 0].median())
    triples = rows[[column, *ends]].to_numpy(float)
    return [_with_interval(mean, low, high, measure, digits) for mean, low, high in triples]


def _digits(half_width: float, value: float) -> int:
    """Decimals for a whole column: two digits of a typical interval, and three of a value."""
    sizes = (size for size in (half_width / 10, value / 100) if 0 < size < math.inf)
    return max([0, *(-math.floor(math.log10(size)) for size in sizes)])


def _with_interval(mean: float, low: float, high: float, measure: str, digits: int) -> str:
    def fixed(value: float) -> str:
        return f"{value:z.{digits}f}".replace("-", "−") if math.isfinite(value) else shown(value)

    quantity = quantity_of(measure)
    if math.isnan(low + high):
        return fixed(mean)
    # An interval that was cut at both ends, or was never symmetric, has no half-width to give.
    if quantity == CORRELATION or (low <= quantity.least and high >= quantity.most):
        return f"{fixed(mean)} [{fixed(low)}, {fixed(high)}]"
    return f"{fixed(mean)} ± {fixed(max(high - mean, mean - low))}"


def _meaning(cells: Sequence[str], has_bold: bool) -> list[str]:
    has_intervals = any(" ± " in cell or cell.endswith("]") for cell in cells)
    return [
        *(["Intervals are 95%."] if has_intervals else []),
        *(["The best mean is in bold."] if has_bold else []),
    ]
