"""Open what earlier releases stored. No other module needs to know how that differed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from beyondtask.store.hashing import Edits, digest, fingerprint

FIRST_RELEASE = "0.1.0"
PLANNED_LEVEL_OF_0_2 = 0.045


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """Records of 0.1.0 list all their code, and name no edits, corrections or release."""
    if (made := record.get("provenance")) and "earlier" not in made:
        record["provenance"] = _maker_of_0_1(made["hardware"]) | {"earlier": []} | made
    if "edits" not in record:
        first = _modules_of_0_1()
        record["edits"] = {
            module: found
            for module, found in record.get("code", {}).items()
            if module not in first or first[module][0] != found
        }
    return {"corrections": []} | record


def upgraded_checkpoint(values: dict[str, Any], hardware: str) -> dict[str, Any]:
    """Those of 0.1.0 name only the kind of device, which is that of `hardware`."""
    return {"makers": [_maker_of_0_1(hardware)], "own_files": {}} | values


def upgraded_graph_card(card: dict[str, Any]) -> dict[str, Any]:
    """Cards of 0.2.0 tell of its correction only in the words that it gave their note."""
    has_row_numbers = any("row numbers, so" in note for note in card.get("notes", ()))
    return {"corrected": ["row-numbers"] if has_row_numbers else []} | card


class _Task(Protocol):
    @property
    def folder(self) -> Path: ...
    @property
    def code(self) -> dict[str, str]: ...
    @property
    def marks(self) -> list[str]: ...


def upgraded_claim(
    entry: dict[str, Any],
    basis: str,
    tasks: Sequence[_Task],
    table_settings: Mapping[str, Any],
    equivalent_edits: Iterable[Edits],
) -> dict[str, Any]:
    """In a budget.json of 0.2.0, a claim's `basis` is a digest of the folders of its runs.

    An entry that is about other runs than `tasks` is left as it is.
    """
    read = {key: table_settings[key] for key in table_settings.keys() - {"sample", "design"}}
    for edits in equivalent_edits:
        folders = (
            task.folder.with_name(
                fingerprint({m: edits[m] for m in edits.keys() & task.code.keys()}, task.marks)
            )
            for task in tasks
        )
        if entry["basis"] == digest([sorted(folder.as_posix() for folder in folders), read]):
            today = {"basis": basis, "edits": dict(edits), "at_planned": PLANNED_LEVEL_OF_0_2}
            return entry | today
    return entry


def fingerprint_of_0_1(identifiers: Iterable[str], edits: Edits) -> str:
    """What 0.1.0 called the folder of a task that names these modules: a digest of all its code."""
    first, code, waiting = _modules_of_0_1(), {}, list(identifiers)
    while waiting:
        if (module := waiting.pop()) in first and module not in code:
            code[module], imported = first[module]
            waiting += imported
    return digest(code | dict(edits))


def is_timed_as_today(provenance: Mapping[str, Any]) -> bool:
    """0.1.0 replayed nothing, so its times on a GPU say little."""
    return provenance["release"] != FIRST_RELEASE or not provenance["hardware"].startswith("GPU")


def _maker_of_0_1(hardware: str) -> dict[str, str]:
    """It did not record its precision, which on a GPU followed the card."""
    precision = "float32" if hardware.startswith("CPU") else "not recorded"
    return {"release": FIRST_RELEASE, "hardware": hardware, "precision": precision}


@cache
def _modules_of_0_1() -> dict[str, Any]:
    """Each module's digest, and the modules that it imported."""
    path = Path(__file__).with_name("digests") / f"{FIRST_RELEASE}.json"
    return json.loads(path.read_bytes())["modules"]
