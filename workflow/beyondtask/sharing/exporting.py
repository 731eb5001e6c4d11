"""Write finished runs as an archive, without weights, samples of a dataset, or paths."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from beyondtask.errors import InputError, some_of
from beyondtask.sharing import archive
from beyondtask.store.hashing import digest
from beyondtask.store.records import FORMAT, RECORD, Stored, read_json

# By file, the arrays that show a dataset's own samples; None for all of them.
OF_THE_DATA = {
    "maps.safetensors": None,
    "plane.safetensors": None,
    "ranking.safetensors": {"pictures"},
    "translations.safetensors": {"image"},
}
_ABSOLUTE_PATH = re.compile(r"~?/[^/\s]+/|~/")


def export(path: Path, runs: Iterable[Stored], cards: Iterable[Path], by: str) -> str:
    """Gives what to tell the user."""
    if path.exists():
        raise InputError(f"{path} exists. Delete it, or give another name.")
    members, kept, private = dict[str, bytes](), 0, []
    for run in {run.folder: run for run in runs}.values():
        if any(map(_ABSOLUTE_PATH.match, _texts(run.record["settings"]))):
            private.append(run.record["name"])
        else:
            place, kept = "/".join(run.folder.parts[-2:]), kept + 1
            members |= {f"runs/{place}/{name}": content for name, content in _files(run).items()}
    left_out = (
        f" {len(private)} run(s) of {some_of(sorted(set(private)), 3)} are left out, since their "
        "options hold an absolute path."
    ) * bool(private)
    if not kept:
        raise InputError(f"this configuration has no finished run to export.{left_out}")
    members |= {f"cards/{card.name}": _card(card) for card in cards if card.exists()}
    archive.write(path, members, by)
    return f"Wrote {kept:,} run(s) to {path}, in {path.stat().st_size / 1e6:.2f} MB.{left_out}"


def _files(run: Stored) -> dict[str, bytes]:
    """Its weights stay listed, as in any run that is copied without them."""
    files, listed = {}, dict(run.record["files"])
    for name in [name for name in listed if not name.startswith("weights")]:
        if name not in OF_THE_DATA:
            files[name] = run.file(name).read_bytes()
        elif dropped := OF_THE_DATA[name]:
            arrays = load_file(run.file(name))
            files[name] = content = save({key: arrays[key] for key in arrays.keys() - dropped})
            listed[name] = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        else:
            del listed[name]
    record = run.record | {"files": listed}
    record["provenance"] = {k: v for k, v in record["provenance"].items() if k != "spec"}
    if own := record.get("own_files"):
        record["own_files"] = {_without_folders(name): found for name, found in own.items()}
    text = json.dumps({"format": FORMAT, **record, "checksum": digest(record)})
    return files | {RECORD: text.encode()}


def _without_folders(name: str) -> str:
    return Path(name).name if Path(name).is_absolute() else name


def _card(path: Path) -> bytes:
    """Its notes may name files. Whoever has those will survey them again."""
    card = read_json(path)
    blank = {key: type(card[key])() for key in ("notes", "surveyed") if key in card}
    return json.dumps({"format": FORMAT, **card, **blank}).encode()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
