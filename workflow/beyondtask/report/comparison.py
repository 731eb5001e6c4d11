"""Methods against datasets, as a paper would print them, with what the thesis published."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from beyondtask.analysis.design import Design
from beyondtask.analysis.paper import cells_of
from beyondtask.analysis.runs import diverged_in
from beyondtask.analysis.tables import write_csv
from beyondtask.analysis.typeset import Typeset
from beyondtask.claims import thesis
from beyondtask.claims.ledger import Entry
from beyondtask.claims.tabulated import Experiment
from beyondtask.studies.story import Nearest, Number, Story

PUBLISHED = "{} (published)"
SHAPED = {"table2": False, "table8": True}  # whether the thesis has a row for each dataset
OF_BOLD = "Bold is clearly ahead of every other method of ours, by paired intervals."
OF_PUBLISHED = "Published values are as printed in Baena (2023), for his networks and recipes."


class Subject(NamedTuple):
    """What a block is about. Runs under different protocols are never set against each other."""

    called: str
    protocol: str


@dataclass(frozen=True)
class Column:
    """A dataset, with the standings of one experiment."""

    heading: str
    rows: pd.DataFrame  # by method: `text`, `mean`, `low`, `high`, `clearly_best` and `trivial`
    published: Sequence[Number]
    meaning: str = ""  # of its intervals


def write_comparison(
    out: Path,
    experiments: Sequence[Experiment],
    stories: Mapping[str, Story],
    entries: Sequence[Entry],
) -> list[dict[str, Any]]:
    """Write `comparison.*` and the thesis's tables of this shape. Gives the former's blocks."""
    groups, numbers = _groups(experiments), list(_numbers(stories))
    columns = {subject: _columns(own, numbers) for subject, own in groups.items()}
    blocks = [_block(*item) for item in columns.items()]
    _write(out / "comparison", blocks)
    write_csv(out / "comparison.csv", _as_frame(columns))
    for item, is_turned in SHAPED.items():
        own = [(kinds, number) for kinds, number in numbers if number.item == item]
        scales = {
            e.experiment: e.scale for e in entries if e.source == own[0][1].source and e.scale
        }
        chosen = [one for one in experiments if item in one.reproduces or one in scales]
        _write(out / item, list(_as_in_the_thesis(chosen, own, scales, is_turned=is_turned)))
    return list(map(asdict, blocks))


Group = list[tuple[Experiment, pd.DataFrame]]
Numbers = Sequence[tuple[tuple[str, str], Number]]  # with the kinds of their experiment and dataset


def _numbers(stories: Mapping[str, Story]) -> Iterator[tuple[tuple[str, str], Number]]:
    for study, story in stories.items():
        for claim in (claim for claims in story.claims.values() for claim in claims):
            if isinstance(claim, Number) and claim.cell:
                yield thesis.kinds_of(study, claim.experiment), claim


def _as_in_the_thesis(
    experiments: Sequence[Experiment],
    numbers: Numbers,
    scales: Mapping[Experiment | None, str],
    *,
    is_turned: bool,
) -> Iterator[Typeset]:
    """A block for each protocol, of the first measure."""
    groups = _groups(experiments) or {Subject("", "corrected"): []}
    for subject, group in groups.items():
        if subject.called == next(iter(groups)).called:
            columns, notes = [], []
            for column in _with_all_published(_columns(group, numbers), numbers):
                rows, taken = _at_published_values(column)
                columns.append(replace(column, rows=rows))
                notes += [
                    f"On {column.heading} the thesis's value is taken: {one}." for one in taken
                ]
            if smaller := {one.data: 0 for one, _ in group if scales.get(one) != "thesis"}:
                notes.append(f"Ours on {', '.join(smaller)} is not at the thesis's scale.")
            yield _block(subject, columns, is_turned=is_turned, more=notes)


def _at_published_values(column: Column) -> tuple[pd.DataFrame, list[str]]:
    """Its rows, with only that value of a sweep which the thesis prints; and their former names."""
    rows, taken = column.rows, []
    for number in column.published if len(rows) else ():
        assert number.pick and number.cell
        printed = number.pick.where.get("value")
        is_printed = rows["value"] == (printed.value if isinstance(printed, Nearest) else printed)
        is_swept = (rows["variant_of"] == number.cell[0]) & (rows.index != number.cell[0])
        for name in rows.index[is_swept & is_printed][:1]:
            rows = rows[~is_swept | (rows.index == name)].rename({name: number.cell[0]})
            taken.append(name)
    return rows, taken


def _groups(experiments: Sequence[Experiment]) -> dict[Subject, Group]:
    groups = defaultdict(list)
    for one in sorted(experiments, key=lambda one: one.protocol):
        if not (standings := one.table("standings")).empty:
            shots = standings.get("shots", pd.Series(0, standings.index))
            for count, rows in standings.groupby(shots):
                called = f"{count}-shot " * bool(count) + rows["called"].iloc[0]
                groups[Subject(called, one.protocol)].append((one, rows))
    return groups


def _columns(group: Group, numbers: Numbers) -> list[Column]:
    columns = []
    for one, rows in group:
        published = [
            n for kinds, n in numbers if kinds == (one.kind, one.dataset) and _fits(n, rows)
        ]
        title = published[0].cell[1] if published and published[0].cell else one.data
        meaning = Design(**one.tables.result["settings"]["design"]).meaning
        columns.append(Column(title, _cells(rows), published, meaning))
    sharing = Counter(column.heading for column in columns)
    return [
        replace(column, heading=f"{one.data}: {one.name}")
        if sharing[column.heading] > 1 and one.name != one.data
        else column
        for column, (one, _) in zip(columns, group, strict=True)
    ]


def _fits(number: Number, rows: pd.DataFrame) -> bool:
    assert number.pick
    first = rows.iloc[0]
    return (number.pick.measure, number.pick.where.get("shots")) == (
        first["measure"],
        first.get("shots"),
    )


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    texts = cells_of(rows, "mean", rows["measure"].iloc[0])
    for at, row in enumerate(rows.itertuples()):
        lacking = f"{row.runs} of {row.planned} runs" if 0 < row.runs < row.planned else ""
        said = diverged_in(row.runs, row.diverged) or lacking
        texts[at] = ", ".join(filter(None, [texts[at], said]))
    return rows.assign(text=texts).set_index("method")


def _with_all_published(columns: Sequence[Column], numbers: Numbers) -> list[Column]:
    """In the thesis's order, with a column for each dataset that we have no runs on."""
    by_dataset = defaultdict(list)
    for _, number in numbers:
        by_dataset[number.experiment].append(number)
    nothing = pd.DataFrame(columns=["text", "clearly_best", "trivial"])
    found = []
    for own in by_dataset.values():
        assert own[0].cell
        ours = [column for column in columns if own[0] in column.published]
        found += ours or [Column(own[0].cell[1], nothing, own)]
    return found + [column for column in columns if not column.published]


def _published(column: Column) -> dict[str, str]:
    cells = {}
    for number in column.published:
        assert number.cell
        cells[number.cell[0]] = number.published + (
            f" ± {number.spread:g}" if number.spread else ""
        )
    return cells


def _methods(columns: Sequence[Column]) -> list[str]:
    """The trivial baseline comes last."""
    found = {name: flag for column in columns for name, flag in column.rows["trivial"].items()}
    return sorted(found, key=found.__getitem__)


def _block(
    subject: Subject,
    columns: Sequence[Column],
    *,
    is_turned: bool = False,
    more: Sequence[str] = (),
) -> Typeset:
    """`is_turned` gives a row to each dataset."""
    texts = {c.heading: c.rows["text"].to_dict() for c in columns if len(c.rows)}
    published = {c.heading: _published(c) for c in columns if c.published}
    best = {(c.heading, n) for c in columns for n in c.rows.index[c.rows["clearly_best"] == 1]}
    ours, theirs = pd.DataFrame(texts).reindex(_methods(columns)), pd.DataFrame(published)
    if is_turned:
        ours, theirs, best = ours.T, theirs.T, {(name, heading) for heading, name in best}
    table = pd.concat([ours, theirs.rename(index=PUBLISHED.format)]).fillna("")
    table = table if is_turned else table[[column.heading for column in columns]]
    corner = "dataset" if is_turned else "method"
    return Typeset(
        [corner + ", as released" * (subject.protocol == "released"), *table.columns],
        [[name, *row] for name, *row in table.itertuples()],
        [False] + [True] * len(table.columns),
        [[ours.index.get_loc(row), 1 + table.columns.get_loc(at)] for at, row in sorted(best)],
        " ".join([_note(subject.called, columns, bool(best), bool(published)), *more]),
    )


def _note(called: str, columns: Sequence[Column], has_bold: bool, has_published: bool) -> str:
    meanings = defaultdict(list)
    for column in filter(lambda column: column.meaning, columns):
        meanings[column.meaning].append(column.heading)
    said = [f"On {', '.join(where)}, t{text[1:]}" for text, where in meanings.items()]
    notes = [f"Held-out {called}, with 95% intervals."] if called else []
    notes += meanings if len(meanings) == 1 else said
    return " ".join(filter(None, [*notes, OF_BOLD * has_bold, OF_PUBLISHED * has_published]))


def _write(stem: Path, blocks: Sequence[Typeset]) -> None:
    texts = {
        ".tex": "\\medskip\n".join(block.latex_across_a_page() for block in blocks),
        ".md": "\n".join(block.markdown() for block in blocks),
    }
    for suffix, text in texts.items():
        stem.with_suffix(suffix).write_text(text, encoding="utf-8")


def _as_frame(columns: Mapping[Subject, Sequence[Column]]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for subject, own in columns.items():
        by_method: dict[str, dict[str, float]] = {name: {} for name in _methods(own)}
        for column in own:
            keys = [column.heading + end for end in ("", "_low", "_high")]
            for name, *values in column.rows[["mean", "low", "high"]].itertuples():
                by_method[name] |= zip(keys, values, strict=True)
            for name, number in zip(_published(column), column.published, strict=True):
                by_method.setdefault(PUBLISHED.format(name), {})[keys[0]] = float(number.published)
        about = {"measure": subject.called, "protocol": subject.protocol}
        rows += ({"method": name} | about | found for name, found in by_method.items())
    return pd.DataFrame(rows, columns=None if rows else ["method", "measure", "protocol"])
