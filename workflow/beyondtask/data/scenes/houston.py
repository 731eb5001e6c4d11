"""The Houston scene of the thesis: a pickle in its author's repository."""

import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.data.scenes.cube import Cube
from beyondtask.errors import InputError
from beyondtask.store.hashing import git_blob_digest


def load(entries: Sequence[Entry], options: Mapping[str, Any]) -> Cube:
    named = [e for e in entries if len(entries) == 1 or e.parts[-1] == options["file"]]
    if not named:
        raise InputError(f"the source holds no {options['file']}.")
    [(_, content)] = read_entries(named[:1])
    # Opening a pickle can run code, so only the very bytes that were pinned are opened.
    if git_blob_digest(content) != options["git_blob"]:
        raise InputError(
            f"{named[0]} is not the published Houston file, so it was not opened: "
            f"`git hash-object` of that file is {options['git_blob']}."
        )
    spectra, _, _, _, _, abundances, rows, columns, *_ = pickle.loads(content, encoding="latin1")
    spectra, abundances = np.asarray(spectra, float).T, np.asarray(abundances, float).T

    def roughness(height: int) -> float:
        return np.abs(abundances[height:] - abundances[:-height]).mean()

    # The file does not say which side its pixels run along. Neighbours are alike along that one.
    height = min(*(int(np.ravel(side)[0]) for side in (rows, columns)), key=roughness)
    return Cube(spectra, abundances, options["materials"], height)
