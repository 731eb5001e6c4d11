"""Two records of one run: the first counts, and the second is only compared with it."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from beyondtask.analysis.quantities import ANY, quantity_of
from beyondtask.store.hashing import digest
from beyondtask.store.records import RUNS, Stored, read_json, write_json

REPEATS = RUNS / "repeats"
# Other hardware rounds otherwise, and training grows that to about the noise between seeds.
MARGINS, SHARE_OF_RANGE = 2, 0.005


def enter(kept: Stored, other: Stored) -> list[str]:
    """Note the comparison for the report. Gives the differences that are beyond noise."""
    differences, made = list(_differences(kept, other)), other.record["provenance"]
    entry = {"folder": kept.folder.as_posix(), "origin": made["origin"], "differences": differences}
    write_json(REPEATS / f"{digest([entry['folder'], made['finished']])}.json", entry)
    return differences


def of_runs(folders: Collection[Path]) -> list[dict[str, Any]]:
    entries = map(read_json, sorted(REPEATS.glob("*.json")))
    return [entry for entry in entries if Path(entry["folder"]) in folders]


def _differences(kept: Stored, other: Stored) -> Iterator[str]:
    if kept.result["diverged"] != other.result["diverged"]:
        yield f"it diverged only {'here' if kept.result['diverged'] else 'there'}"
    here, there = _measures(kept), _measures(other)
    for name in sorted(here.keys() & there.keys()):
        quantity, larger = quantity_of(name), max(abs(here[name]), abs(there[name]))
        floor = SHARE_OF_RANGE * quantity.most if math.isfinite(quantity.most) else 0
        if abs(here[name] - there[name]) > max(MARGINS * quantity.margin(larger), floor):
            yield f"{name} is {here[name]:.4g} here, and {there[name]:.4g} there"


def _measures(run: Stored) -> dict[str, float]:
    """Those whose noise we know. Of several values, such as a stack's, their mean."""
    from safetensors.numpy import load_file  # late: planning imports this module

    found = run.result | run.result.get("measures", {})
    if "outputs.safetensors" in run.record["files"]:
        errors = load_file(run.file("outputs.safetensors")).get("errors")
        found |= {} if errors is None else {"error": errors.ravel().tolist()}
    lists = {name: value if isinstance(value, list) else [value] for name, value in found.items()}
    return {
        name: fmean(values)
        for name, values in lists.items()
        if quantity_of(name) != ANY and values and all(isinstance(v, int | float) for v in values)
    }
