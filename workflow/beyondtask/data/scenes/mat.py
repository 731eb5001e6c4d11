"""A scene in MATLAB files, as Jasper Ridge, Samson and Urban are passed around."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.reading.matlab import variables
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.data.scenes.cube import Cube
from beyondtask.errors import InputError, some_of

NO_DATA = (-999, -9999, -99999, -32767, -32768)  # as are NaN, and float32's largest
FULL_SCALE = (32767, 65535)  # no data in every band; in a few, only saturation


def load(entries: Sequence[Entry], options: Mapping[str, Any]) -> Cube:
    files = [entry for entry in entries if entry.parts[-1].lower().endswith(".mat")]
    if not files:
        raise InputError("the source holds no .mat file.")
    contents = {files[n]: variables(files[n], content) for n, content in read_entries(files)}

    def variable(name: str) -> Any:
        found = {entry: held[name] for entry, held in contents.items() if name in held}
        first: Any = next(iter(found.values()), None)
        if not all(np.array_equal(value, first) for value in list(found.values())[1:]):
            raise InputError(f"{name} differs between {some_of(found)}; give one scene's files.")
        return first

    def array(key: str) -> NDArray[np.float64]:
        value = np.asarray(variable(options[key]))
        if value.dtype.kind not in "iuf" or value.ndim not in (2, 3):
            names = sorted({name for held in contents.values() for name in held})
            raise InputError(
                f"there is no array {options[key]!r} with 2 or 3 axes. "
                f"Set `{key}` to one of {some_of(names, 20)}."
            )
        return value.astype(np.float64)

    if options["spectra"] == "Y" and variable("Y") is None and variable("V") is not None:
        options = {**options, "spectra": "V"}  # as in Samson
    spectra, abundances = array("spectra"), array("abundances")
    grids = {cube.shape[:2] for cube in (spectra, abundances) if cube.ndim == 3}
    shapes = f"{spectra.shape} and {abundances.shape}"
    abundances = _by_pixel(abundances, max(abundances.shape))
    spectra = _by_pixel(spectra, len(abundances))
    if len(spectra) != len(abundances) or len(grids) > 1:
        raise InputError(
            f"the spectra and the abundances have the shapes {shapes}. Each should be "
            "(rows, columns, values), (values, pixels) or (pixels, values), of the same pixels."
        )
    rows = grids.pop()[0] if grids else options["rows"] or variable("nRow")
    if rows is not None and (np.ndim(rows) or isinstance(rows, str)):
        raise InputError("nRow is not a number. Set `rows`.")
    materials = options["materials"] or _names(variable("cood"), abundances.shape[1])
    absent = np.isin(spectra, NO_DATA) | ~(np.abs(spectra) < 1e30)
    absent |= np.isin(spectra, FULL_SCALE).all(1, keepdims=True)
    bands = ~absent.all(0)
    pixels = ~absent[:, bands].any(1)
    if not absent.any():
        return Cube(spectra, abundances, materials, None if rows is None else int(rows))
    if not bands.any():
        raise InputError(f"the spectra hold no data, only values such as {spectra[0, 0]:g}.")
    note = (
        f"WARNING: {(~pixels).sum():,} pixel(s) and {(~bands).sum()} band(s) hold no-data values, "
        f"such as {spectra[absent][0]:g}, and are left out"
    )
    rows = int(rows) if rows is not None and pixels.all() else None
    note += "" if pixels.all() else ". So the scene gets no maps"
    return Cube(spectra[pixels][:, bands], abundances[pixels], materials, rows, note)


def _by_pixel(array: NDArray[np.float64], pixels: int) -> NDArray[np.float64]:
    if array.ndim == 3:
        return array.reshape(-1, array.shape[2], order="F")
    return array.T if array.shape[1] == pixels else array


def _names(stored: Any, count: int) -> list[str]:
    """The files number their names, as in "1-tree"."""
    if stored is None:
        return [f"material {number + 1}" for number in range(count)]
    return [re.sub(r"^\d+-", "", str(name).strip()) for name in np.ravel(stored)]
