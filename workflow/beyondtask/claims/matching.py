"""How a claim finds its runs. The budget asks it of plans, and the ledger of tables."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from beyondtask.errors import some_of
from beyondtask.studies.story import Claim, Nearest, Pick

Labels = Mapping[str, Any]
Where = dict[str, Any]  # the value that each key of a pick came to


class Ambiguous(Exception):
    """An experiment has more runs for a claim than it can be about."""


class Substitute(NamedTuple):
    """A value that was taken in place of the thesis's."""

    name: str
    taken: Any
    wanted: Any


@dataclass(frozen=True)
class Match[Runs]:
    of_terms: Sequence[Runs]
    wheres: Sequence[Where]  # of each term too
    also_read: Sequence[Runs]
    substitutes: Sequence[Substitute]


def match[Runs](
    claim: Claim, find: Callable[[Pick], tuple[Runs, Where] | None]
) -> Match[Runs] | None:
    """None if one of its terms has no runs, or if two of them came to the same substitute."""
    picks = [pick for _, pick in claim.terms]
    more = [pick.at(**pick.also_reads) for pick in picks if pick.also_reads]
    found = list(filter(None, map(find, [*picks, *more])))
    if len(found) < len(picks) + len(more):
        return None
    runs, wheres = [one for one, _ in found], [where for _, where in found[: len(picks)]]
    sides = [(pick.measure, where) for pick, where in zip(picks, wheres, strict=True)]
    if any(side in sides[:number] for number, side in enumerate(sides)):
        return None
    substitutes = list(dict.fromkeys(_substitutes(picks, wheres)))
    return Match(runs[: len(picks)], wheres, runs[len(picks) :], substitutes)


def select(
    pick: Pick, groups: Sequence[Labels], shared: Sequence[Labels] = ()
) -> tuple[list[int], Where]:
    """The numbers of the groups of runs whose labels fit `pick`. Results have no say in that.

    A key that the groups lack is sought in the runs that they all share, such as a screening's
    backbone. If it is not there either, it only tells apart the measures of one run.
    """
    kept, where = _of_one_method(pick, groups), {}
    for key, wanted in sorted(pick.where.items(), key=lambda item: isinstance(item[1], Nearest)):
        values = [groups[n][key] for n in kept if key in groups[n]]
        values = values or [labels[key] for labels in shared if key in labels]
        where[key] = value = wanted.among(values) if isinstance(wanted, Nearest) else wanted
        if values and not any(same(other, value) for other in values):
            return [], where
        kept = [n for n in kept if same(groups[n].get(key, value), value)]
    return kept, where


def same(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, str):  # a table's column of empty texts is read as NaN
        return found == wanted or (not wanted and found != found)
    are_numbers = isinstance(found, int | float) and isinstance(wanted, int | float)
    return math.isclose(found, wanted, rel_tol=1e-5) if are_numbers else found == wanted


def _of_one_method(pick: Pick, groups: Sequence[Labels]) -> list[int]:
    """Settled before any other key, so that a sweep is never compared with another method."""
    if not pick.method:
        return list(range(len(groups)))
    kept = [n for n, labels in enumerate(groups) if labels["criterion"] == pick.where["criterion"]]
    names = list(dict.fromkeys(groups[n]["method"] for n in kept))
    if len(names) > 1 and pick.method not in names:
        raise Ambiguous(
            f"several of its methods fit this claim ({some_of(names)}). "
            f"Call the one to judge {pick.method!r}."
        )
    return [n for n in kept if len(names) == 1 or groups[n]["method"] == pick.method]


def _substitutes(picks: Sequence[Pick], wheres: Sequence[Where]) -> Iterator[Substitute]:
    for pick, where in zip(picks, wheres, strict=True):
        for key, wanted in pick.where.items():
            if isinstance(wanted, Nearest) and not same(where[key], wanted.value):
                yield Substitute(wanted.called or key, where[key], wanted.value)
