"""Count the claims of each chapter. Every count here is of claims, never of their protocols."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from tabulate import tabulate

from beyondtask.claims.ledger import Entry
from beyondtask.claims.outcomes import HINTS, OUTCOMES, OWN, OWN_HINTS, Judged, by_claim, tested_at
from beyondtask.claims.verdicts import NOT_RUN
from beyondtask.studies.story import BEYOND

CHAPTERS: dict[int | str, str] = {
    2: "2. Graph translations",
    3: "3. Local Mixup",
    4: "4. FIERCE",
    5: "5. Subsets of classes",
    BEYOND: "Beyond the thesis",
}
TITLES = {"finding": "Orderings and trends", "number": "Published numbers", "theorem": "Theorems"}
SMALLER = "only smaller runs"
TESTED = {"thesis": "at the thesis's scale", "reduced": SMALLER, "stand-in": SMALLER}

Filter = Mapping[str, str]  # some of a claim's `facets`


@dataclass(frozen=True)
class Board:
    name: str  # of its file
    title: str
    chapters: Sequence[int | str]
    columns: Mapping[str, Filter]

    def filter(self, chapter: int | str, column: str) -> Filter:
        return {"chapter": str(chapter), **self.columns[column]}

    def table(self, entries: Sequence[Entry]) -> pd.DataFrame:
        return pd.DataFrame(
            {self.title: CHAPTERS[chapter]}
            | {name: len(fitting(entries, self.filter(chapter, name))) for name in self.columns}
            for chapter in self.chapters
        )


def facets(own: Judged) -> dict[str, str]:
    """What the counts go by, and the page's filters too."""
    first = own[0]
    return {
        "chapter": str(first.chapter),
        "study": first.study,
        "type": first.type,
        "standing": first.standing,
        "tested": TESTED.get(tested_at(own), NOT_RUN),
    }


def fitting(entries: Sequence[Entry], wanted: Filter) -> list[Judged]:
    return [own for own in by_claim(entries) if wanted.items() <= facets(own).items()]


def boards(entries: Sequence[Entry]) -> list[Board]:
    def columns(standings: Sequence[str]) -> dict[str, Filter]:
        return {standing: {"standing": standing} for standing in standings}

    present = {entry.standing for entry in entries}
    chapters = [c for c in CHAPTERS if c != BEYOND and any(e.chapter == c for e in entries)]
    rest = {SMALLER: {"tested": SMALLER}} | columns([NOT_RUN])
    found = [Board("scoreboard", "At the thesis's scale", chapters, columns(OUTCOMES) | rest)]
    if present & {*HINTS}:
        found.append(Board("hints", "Hints from smaller runs", chapters, columns(HINTS)))
    if any(entry.chapter == BEYOND for entry in entries):
        own = [standing for standing in (*OWN, *OWN_HINTS) if standing in present]
        found.append(
            Board("own_questions", "Our own questions", [BEYOND], columns([*own, NOT_RUN]))
        )
    return found


def warning(entries: Sequence[Entry]) -> str:
    """Empty only if every claim that needs runs was judged at the thesis's scale."""
    tested = by_claim(entry for entry in entries if entry.protocol and entry.chapter != BEYOND)
    scales = Counter(map(tested_at, tested))
    if scales["thesis"] == len(tested):
        return ""
    opening = "This run is only partly" if scales["thesis"] else "This run is not"
    return (
        f"{opening} at the thesis's scale. Of the thesis's {len(tested)} claims that need runs, "
        f"{scales['thesis']} were tested at that scale, {scales['reduced']} at a reduced size and "
        f"{scales['stand-in']} on stand-in data, and {scales[NOT_RUN]} were not run. Smaller runs "
        "neither confirm nor refute the thesis, so they give only hints."
    )


def correction(entries: Sequence[Entry]) -> str:
    """What is left of the conclusive findings once their number is allowed for."""
    tested = by_claim(entry for entry in entries if entry.p >= 0 and not entry.is_hint)
    conclusive = [own for own in tested if any(entry.survives is not None for entry in own)]
    if not conclusive:
        return ""
    return (
        f"Of the {len(tested)} orderings and trends that were tested at the thesis's scale, "
        f"{len(conclusive)} have a verdict, and "
        f"{sum(any(entry.survives for entry in own) for own in conclusive)} keep one under Holm's "
        "correction."
    )


def headline(entries: Sequence[Entry]) -> str:
    settled = [own[0] for own in by_claim(entries) if own[0].outcome]
    counts = Counter(entry.outcome for entry in settled)
    listed = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES[:-1])
    computed = sum(not entry.protocol for entry in settled)
    return (
        f"Of the thesis's claims, {listed}. Of those, {len(settled) - computed} rest on runs at "
        f"the thesis's scale, and {computed} are mathematics that needs no run."
    )


def as_text(entries: Sequence[Entry]) -> str:
    tables = []
    for board in boards(entries):
        table = board.table(entries)
        headers = [board.title, *(textwrap.fill(column, 14) for column in board.columns)]
        tables.append(tabulate(table.to_numpy(), headers))
    first, *notes = (textwrap.fill(note(entries), 90) for note in (headline, correction, warning))
    return "\n\n".join(filter(None, [first, *tables, *notes]))
