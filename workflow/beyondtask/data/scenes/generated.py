"""A small made-up scene: smooth spectra, mixed linearly in smooth patches, with noise."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from beyondtask.data.reading.sources import Entry
from beyondtask.data.scenes.cube import Cube


def load(entries: Sequence[Entry], options: Mapping[str, Any]) -> Cube:
    side, materials, random = options["side"], options["materials"], np.random.RandomState(0)
    fields = gaussian_filter(random.randn(side, side, len(materials)), side / 10, axes=(0, 1))
    fields = fields.reshape(-1, len(materials))
    abundances = softmax(2 * (fields - fields.mean(0)) / fields.std(0), axis=1)
    pure = gaussian_filter(random.rand(len(materials), options["bands"]), 1, axes=1) ** 2
    spectra = abundances @ pure + 0.01 * random.randn(side**2, options["bands"])
    return Cube(spectra, abundances, materials, side)
