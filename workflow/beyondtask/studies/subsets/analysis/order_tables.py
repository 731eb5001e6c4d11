"""Tables of the order between heads (Section 5.2.1)."""

from collections.abc import Iterator
from math import comb
from typing import Any

import pandas as pd

from beyondtask.analysis.runs import COUNTS, count_runs
from beyondtask.methods.separation import Separation
from beyondtask.studies.subsets.analysis.results import Results

COVER_SECONDS = 10
MOST_CLASSES = 50  # for the order between all heads, which compares every two of them
HASSE_CLASSES = 4


def fundamental(results: Results) -> pd.DataFrame:
    """Per backbone and ε, the fundamental number between its two bounds."""
    columns = [
        *("backbone", "epsilon", "pairs", "separated", "equivalence_classes", "fundamental_heads"),
        *("minimum_cover", "maximal_heads", "fundamental_number", "note", *COUNTS),
    ]
    rows = [
        {"backbone": backbone, "epsilon": epsilon, "pairs": comb(len(results.classes), 2)}
        | _counts(results.separation(run, epsilon))
        | count_runs([run])
        for backbone, run in results.screenings.items()
        for epsilon in results.epsilon_sweep
    ]
    return pd.DataFrame(rows, columns=columns)


def _counts(found: Separation | None) -> dict[str, Any]:
    if found is None:
        return {"note": "not run"}
    row: dict[str, Any] = {"separated": found.separability(found.classes)}
    if len(found.classes) > MOST_CLASSES:
        return row | {"note": f"not computed for more than {MOST_CLASSES} classes"}
    groups = found.equivalence_classes()
    fundamental_pairs, maximal = set(found.fundamental_pairs()), set(found.maximal_heads())
    row["equivalence_classes"] = len(groups)
    row["fundamental_heads"] = sum(not fundamental_pairs.isdisjoint(group) for group in groups)
    row["maximal_heads"] = sum(group[0] in maximal for group in groups)
    try:
        row["minimum_cover"] = len(found.minimum_cover(COVER_SECONDS))
    except TimeoutError as error:
        return row | {"note": str(error)}
    if unseparated := len(found.pairs) - row["separated"]:
        return row | {"note": f"undefined: no head separates {unseparated} pair(s)"}
    return row | {"fundamental_number": row["minimum_cover"]}


def order(results: Results, screening: pd.DataFrame) -> pd.DataFrame:
    """A row per head, once among all classes and once among the few of the Hasse diagram."""
    columns = [
        *("backbone", "scope", "head", "group", "separability", "maximal", "fundamental"),
        *("covers", "separates", "epsilon", *COUNTS),
    ]
    rows = []
    for backbone, run in results.screenings.items():
        shared = {"backbone": backbone, "epsilon": results.epsilon, **count_runs([run])}
        if not (found := results.separation(run, results.epsilon)):
            rows.append(shared | {"scope": "hasse"})
            continue
        few = results.hasse or _best_few(results, screening[screening["backbone"] == backbone])
        scopes = {"hasse": found.restricted_to(few)}
        if len(results.classes) <= MOST_CLASSES:
            scopes["all"] = found
        for scope, within in scopes.items():
            rows += [shared | {"scope": scope} | row for row in _order_rows(results, within)]
    return pd.DataFrame(rows, columns=columns)


def _best_few(results: Results, screened: pd.DataFrame) -> list[int]:
    """The best subset of the screened size that is nearest to four, cut to four classes."""
    size = min(results.subsets, key=lambda size: abs(size - HASSE_CLASSES - 0.1))
    best = screened[screened["n"] == size]["separability"].argmax()
    return list(results.subsets[size][best][:HASSE_CLASSES])


def _order_rows(results: Results, found: Separation) -> Iterator[dict[str, Any]]:
    fundamental_pairs, maximal = found.fundamental_pairs(), found.maximal_heads()
    edges = found.hasse_edges()

    for group, heads in enumerate(found.equivalence_classes()):
        for head in heads:
            yield {
                "head": results.names(head),
                "group": group,
                "separability": found.separability(head),
                "maximal": head in maximal,
                "fundamental": head in fundamental_pairs,
                "covers": "|".join(str(below) for above, below in edges if above == group),
                "separates": "||".join(map(results.names, found.separated_pairs(head))),
            }
