"""Whether an experiment's runs were made on several devices, or in several precisions."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from beyondtask.pipeline.provenance import THEN


def mixed_in(runs: pd.DataFrame) -> dict[str, list[str]]:
    """From runs.csv: the `devices` and the `precisions`, each if there are several.

    Precisions count within one kind of run, since screening is always in float32.
    """
    devices, precisions = set(), defaultdict(set)
    for run in runs.to_dict("records"):
        if run["status"] == "done":
            devices.update(run["device"].split(THEN))
            kind = Path(run["folder"]).parent.name.partition("-")[0]
            precisions[kind].update(run["precision"].split(THEN))
    found = {"devices": devices, "precisions": max(precisions.values(), key=len, default=set())}
    return {name: sorted(values) for name, values in found.items() if len(values) > 1}


def mixing_note(mixed: dict[str, list[str]]) -> str:
    parts = [f"{name} ({'; '.join(values)})" for name, values in mixed.items()]
    return f"These runs mix {' and '.join(parts)}." if parts else ""
