"""Judge claims whose runs are bought in rounds, and so are looked at more than once."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from beyondtask.claims.budget.looks import LEVEL
from beyondtask.claims.ranks import median_interval
from beyondtask.claims.verdicts import CONCLUSIVE, DEPENDS, Measurement

SETTLING = {*CONCLUSIVE, DEPENDS}


def at_level(found: Measurement, level: float) -> Measurement:
    """With the interval that errs only that often."""
    if level == LEVEL or not found.has_interval:
        return found
    if found.ranked:
        _, low, high = median_interval(found.ranked, level)
        return replace(found, low=low, high=high)
    if found.is_tie:
        is_rare = 2.0 ** (1 - found.runs) <= level
        return found if is_rare else replace(found, low=math.nan, high=math.nan)
    wider = found.quantile(level) / found.quantile(LEVEL)
    middle, *ends = map(found.scaled, (found.ours, found.low, found.high))
    low, high = (middle + wider * (end - middle) for end in ends)
    back = math.tanh if found.is_fishers else float
    return replace(found, low=back(low), high=back(high))


def look_at(
    asked: Mapping[str, Any], found: Measurement, verdict: str, shown: Measurement, p: float
) -> dict[str, Any]:
    """For budget.json. `found` has its 95% interval, and `shown` that of the verdict."""
    half = (found.scaled(found.high) - found.scaled(found.low)) / 2
    error = half / found.quantile(LEVEL) if found.has_interval else math.nan
    numbers = {key: value for key, value in asdict(shown).items() if key != "ranked"} | {"p": p}
    return {
        **{key: asked[key] for key in ("basis", "units", "level")},
        "verdict": verdict,
        "settles": verdict in SETTLING,
        "futile": verdict == "not comparable",
        "estimate": found.scaled(found.ours) if 0 < error < math.inf else None,
        "error": error if 0 < error < math.inf else None,
        # As text, since settings are hashed as strict JSON, which has no infinity.
        "shown": {key: repr(float(value)) for key, value in numbers.items()},
    }


def as_shown(look: Mapping[str, Any]) -> tuple[Measurement, float]:
    """The measurement and the p-value of an earlier look."""
    values: dict[str, Any] = {key: float(text) for key, text in look["shown"].items()}
    p = values.pop("p")
    values |= {key: int(values.get(key, 0)) for key in ("runs", "planned", "diverged")}
    return Measurement(**values), p
