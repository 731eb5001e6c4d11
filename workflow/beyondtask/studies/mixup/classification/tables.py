"""Errors with intervals and paired differences, under noise, and epoch by epoch."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from beyondtask.analysis.choice import (
    RUN,
    compared,
    is_trivial,
    resolved,
    with_choices,
    with_trivial,
    written,
)
from beyondtask.analysis.comparison import Comparisons
from beyondtask.analysis.design import FINAL, Design
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, compared_runs_table, epoch_rows, seed_row
from beyondtask.analysis.summary import Minus, summarise
from beyondtask.analysis.variants import variant_names
from beyondtask.pipeline.work import Work
from beyondtask.studies.mixup.classification.noise import NOISE_LEVELS, READINGS
from beyondtask.studies.mixup.classification.plane_tables import plane_tables
from beyondtask.training.criteria.settings import order_of

VARIANT = ["method", "role", "parameter", "value"]
ROLES = ("plain", "mixup", "local", "other")
UNVALIDATED = ["chosen", "validation_error"]
HEADINGS = {"error": "error (%)", "minus_plain": "minus plain", "minus_mixup": "minus Mixup"}


def tables(runs: list[Run], work: Work) -> Tables:
    design, runs = Design(**work.task.settings["design"]), resolved(runs)
    ordered = sorted(runs, key=lambda one: _place(one.labels["role"]))
    seeds = pd.DataFrame(row for one in ordered for row in _seed_rows(one, design))
    seeds = with_choices(seeds, design, {"chosen": "error"})
    clean = with_trivial(seeds[seeds["level"] == 0], "majority class", ["error", "mean_error"])
    noisy = seeds[seeds["level"] > 0]
    keys = [*VARIANT, *design.keys, *(["chosen"] if design.is_validated else [])]

    def summary(rows: pd.DataFrame, cases: list[str], **more: pd.Series) -> pd.DataFrame:
        beside: dict[str, Minus | pd.Series] = {
            f"minus_{role}": Minus(rows["chosen"] & (rows["role"] == role), cases)
            for role in ROLES[:2]
        }
        return summarise(rows, [*keys, *cases], "error", beside | more, design)

    more = {"validation_error": clean["validation_error"]} if design.is_validated else {}
    # The first release did not record it.
    pairs = clean[RUN].map(lambda run: run.result.get("effective_pairs")).mask(is_trivial(clean))
    errors = summary(clean, [], **more, effective_pairs=pairs)
    errors["model"] = work.task.settings["model"]
    noise = summary(noisy, ["reading", "level"]).sort_values(["reading", "level"], kind="stable")
    cases, rows = {"noise as": "reading", "level": "level"}, {"method": variant_names(errors)}
    headings = HEADINGS | dict.fromkeys(more, "on validation")
    comparisons = Comparisons(clean[clean["chosen"]], "error", "error (%)", design)
    found: Tables = {}
    if design.is_validated:
        found["chosen"] = Paper(errors[errors["chosen"]], rows, headings, design=design)
    shown = [one for one in ordered if one.labels.get("stage", FINAL) == FINAL]
    return found | {
        "runs": compared_runs_table(runs, VARIANT, _errors, comparisons.model),
        "errors": Paper(errors, rows, headings, design=design),
        **comparisons.tables(),
        "seeds": written(seeds).drop(columns=[] if design.is_validated else UNVALIDATED),
        "noise": Paper(
            noise, cases | {"method": variant_names(noise)}, HEADINGS, [*cases.values()], design
        ),
        "epochs": _curves(ordered, shown),
        **plane_tables(shown, VARIANT),
    }


def _errors(run: Run) -> dict[str, float | None]:
    return {key: run.result.get(key) for key in ("error", "validation_error")}


def _curves(every: list[Run], shown: list[Run]) -> pd.DataFrame:
    """With the validation error too, where runs have it: it is the one to decide on the
    epochs by.
    """
    validated = [run for run in every if "validation_error" in run.epochs]
    rows = epoch_rows(validated or shown, VARIANT, ["error", "validation_error"])
    keys = [*VARIANT, "epoch"]
    table = summarise(rows, keys, "error")
    if not validated:
        return table
    other = summarise(rows, keys, "validation_error")[["validation_error", "low", "high"]]
    return table.join(other.rename(columns={end: f"validation_{end}" for end in ("low", "high")}))


def _place(role: str) -> tuple[int, int]:
    return [*ROLES, role].index(role), order_of(role)


def _seed_rows(one: Run, design: Design) -> Iterator[dict[str, Any]]:
    """Without noise, and then under each noise."""
    labels = one.pick([*VARIANT, "mix", "classes"])
    found = {
        (case["reading"], case["level"]): case["error"] for case in one.result.get("noisy", ())
    }
    validation = one.result.get("validation_error")
    mean_error = one.epochs["error"].mean() if one.result else None
    yield seed_row(
        one,
        labels | {"reading": "none", "level": 0},
        error=one.result.get("error"),
        mean_error=mean_error,
        validation_error=validation,
    ) | compared(one, design, ["error"])
    for reading, level in product(READINGS, NOISE_LEVELS):
        case = {"reading": reading, "level": level}
        error = found.get((reading, level))
        row = seed_row(one, labels | case, error=error, validation_error=validation)
        yield row | compared(one, design)
