"""How a study declares what the thesis claims, and how the report presents the study."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, Self

from beyondtask.analysis.quantities import quantity_of

ABOVE_ZERO, BELOW_ZERO = (0, math.inf), (-math.inf, 0)
PREDICTS = (0.3, math.inf)  # of a correlation. The weakest that the thesis calls a link is 0.44.
BEYOND = "beyond"  # the chapter of claims that are not the thesis's
AS_RELEASED = ", as released"  # ends the key of a claim under that protocol


@dataclass(frozen=True)
class Nearest:
    """The thesis's value or, failing that, the nearest number or first name that was run."""

    value: float | str
    never: tuple[str, ...] = ()  # names that may not stand in
    called: str = ""  # in notes, if not by its column
    unstated: bool = False  # the value is our guess, so the claim is judged at every other too

    def among(self, found: Iterable[Any]) -> Any:
        values = [value for value in found if value is not None and value not in self.never]
        if isinstance(target := self.value, str):
            return target if target in values else next(iter(values), target)
        usable = [value for value in values if 0 < value < math.inf]
        return min(usable, key=lambda value: abs(math.log(value / target)), default=target)


@dataclass(frozen=True)
class Pick:
    """A column of one of an experiment's tables, in the rows that match `where`."""

    measure: str
    where: Mapping[str, Any] = field(default_factory=dict)
    table: str = "seeds"  # which has a row per seed
    # Any other table gives one row. These name its interval, and the table that lists its runs.
    interval: tuple[str, str] | None = None
    runs: str = "seeds"
    freedom: str = "freedom"  # the column of that interval's degrees of freedom, if it has one
    factor: float = 1  # to the unit of the claim
    figure: str = ""  # the start of its name, with keys of `where` in braces; or see the captions
    method: str = ""  # its name in config/thesis.yaml, which decides if several have the criterion
    released: Mapping[str, Any] = field(default_factory=dict)  # to change `where`; None drops a key
    also_reads: Mapping[str, Any] = field(default_factory=dict)  # likewise, to find more runs

    def at(self, **where: Any) -> Self:
        return replace(self, where={**self.where, **where})

    def of(self, measure: str) -> Self:
        return replace(self, measure=measure)

    def as_released(self) -> Self:
        where = {**self.where, **self.released}
        return replace(self, where={key: where[key] for key in where if where[key] is not None})


@dataclass(frozen=True)
class Claim:
    source: str  # in the thesis
    experiment: str  # in config/thesis.yaml: the one that tests it at full size
    text: str
    remark: str = field(default="", kw_only=True)  # for its note, wherever it has runs
    headline: bool = field(default=False, kw_only=True)  # a main result, which a budget buys first

    @property
    def terms(self) -> list[tuple[int, Pick]]:
        """What it sums, with signs. Empty if no measure of ours corresponds."""
        return []

    @property
    def item(self) -> str:
        """Its source, as a target."""
        return self.source.lower().replace(" ", "")

    def key(self, protocol: str) -> str:
        return f"{self.source}: {self.text}{AS_RELEASED if protocol == 'released' else ''}"

    def as_released(self) -> Self:
        """The same claim, of the experiment that follows the author's code."""
        return replace(self, experiment=f"{self.experiment}_released")


@dataclass(frozen=True)
class Number(Claim):
    published: str  # with its digits as printed
    pick: Pick | None  # None where no measure of ours corresponds
    spread: float = 0  # as published, where that can be read as an interval
    better: Literal["lower", "higher"] | None = None
    incomparable: str = ""  # what is missing, if not even a run at full size can be compared
    cell: tuple[str, str] | None = field(default=None, kw_only=True)  # its method and its dataset

    @property
    def terms(self) -> list[tuple[int, Pick]]:
        return [(1, self.pick)] if self.pick else []

    @property
    def between(self) -> tuple[float, float]:
        """What counts as a match: our margin for its kind, beyond its own spread or rounding."""
        assert self.pick
        printed, factor = Decimal(self.published), self.pick.factor
        own = max(self.spread, 0.5 * 10 ** int(printed.as_tuple().exponent))
        margin = own + factor * quantity_of(self.pick.measure).margin(float(printed) / factor)
        return float(printed) - margin, float(printed) + margin

    def as_released(self) -> Self:
        return replace(super().as_released(), pick=self.pick and self.pick.as_released())


@dataclass(frozen=True)
class Finding(Claim):
    """An ordering or a trend: the sum of `plus`, less that of `minus`, is `between` two values."""

    between: tuple[float, float] = ABOVE_ZERO
    plus: Sequence[Pick] = ()  # empty for what only a picture shows
    minus: Sequence[Pick] = ()

    @property
    def terms(self) -> list[tuple[int, Pick]]:
        return [*((1, pick) for pick in self.plus), *((-1, pick) for pick in self.minus)]

    def as_released(self) -> Self:
        plus, minus = ([pick.as_released() for pick in side] for side in (self.plus, self.minus))
        return replace(super().as_released(), plus=plus, minus=minus)


@dataclass(frozen=True)
class Checked:
    holds: bool
    evidence: str  # what was computed, or the counterexample
    value: float = math.nan


@dataclass(frozen=True)
class Theorem:
    source: str
    text: str
    check: Callable[[], Checked]
    published: str = ""  # where it states a number


@dataclass(frozen=True)
class Story:
    """A study in the report. Keys are `<kind of experiment>/<name>`, and may have wildcards."""

    title: str
    question: str
    claims: Mapping[int | str, Sequence[Claim]]  # by chapter
    captions: Mapping[str, str]  # of every figure
    leading: Sequence[str]  # the figures that are shown without a click
    faults: Mapping[str, str] = field(default_factory=dict)  # by kind: how the protocols differ
    theorems: Callable[[], Sequence[Theorem]] = tuple  # of its first chapter


def below(
    source: str, experiment: str, text: str, lower: Pick, higher: Pick, *, headline: bool = False
) -> Finding:
    return Finding(source, experiment, text, BELOW_ZERO, [lower], [higher], headline=headline)


def above(
    source: str, experiment: str, text: str, higher: Pick, lower: Pick, *, headline: bool = False
) -> Finding:
    return Finding(source, experiment, text, ABOVE_ZERO, [higher], [lower], headline=headline)
