"""What the `load` of every format of scene returns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beyondtask.errors import InputError
from beyondtask.store.hashing import digest

MOST_MATERIALS = 16
FEWEST_PIXELS = 20
_SUM_TOLERANCE = 0.02


@dataclass(frozen=True)
class Cube:
    spectra: NDArray[np.floating]  # (pixels, bands)
    abundances: NDArray[np.floating]  # (pixels, materials)
    materials: Sequence[str]
    rows: int | None  # pixels run down each column in turn, as in MATLAB; None if not known
    left_out: str = ""  # a note on any no-data values

    @property
    def content(self) -> str:
        """A digest of the values, whatever files they came from."""
        arrays = (np.ascontiguousarray(array, "<f8") for array in (self.spectra, self.abundances))
        return digest(
            [[hashlib.sha256(a.data).hexdigest() for a in arrays], self.materials, self.rows]
        )

    @property
    def card(self) -> dict[str, object]:
        shape = dict(zip(("pixels", "bands"), self.spectra.shape, strict=True))
        return {**shape, "rows": self.rows, "content": self.content, "left_out": self.left_out}

    def __post_init__(self) -> None:
        pixels, materials = self.abundances.shape
        if not 2 <= materials <= MOST_MATERIALS or pixels < FEWEST_PIXELS:
            raise InputError(
                f"the abundances have {materials} material(s) and {pixels} pixels; a scene has 2 "
                f"to {MOST_MATERIALS} materials and at least {FEWEST_PIXELS} pixels."
            )
        if len(set(self.materials)) != materials or len(self.materials) != materials:
            raise InputError(
                f"{list(self.materials)} are not {materials} different names. Set `materials`."
            )
        if self.rows is not None and (self.rows < 1 or pixels % self.rows):
            raise InputError(f"{pixels} pixels do not make {self.rows} rows. Set `rows`.")
        if len(bad := np.flatnonzero(~np.isfinite(self.spectra).all(1))):
            raise InputError(f"the spectrum of pixel {bad[0] + 1} is not finite.")
        if not np.ptp(self.spectra, axis=0).any():
            raise InputError("every pixel has the same spectrum.")
        sums, least = self.abundances.sum(1), self.abundances.min(1)
        if len(bad := np.flatnonzero(~((abs(sums - 1) <= _SUM_TOLERANCE) & (least >= -1e-4)))):
            raise InputError(
                f"abundances are shares that sum to 1, and those of pixel {bad[0] + 1} are "
                f"{self.abundances[bad[0]].round(3).tolist()}."
            )
