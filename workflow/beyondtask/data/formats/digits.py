"""The 1,797 handwritten 8x8 digits that come with scikit-learn (Alpaydin and Kaynak, UCI)."""

from collections.abc import Sequence

import numpy as np
from sklearn.datasets import load_digits

from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    digits = load_digits()
    images = np.rint(digits.images[:, None] * (255 / 16)).astype(np.uint8)
    classes, labels = [str(name) for name in digits.target_names], digits.target.astype(np.int64)
    return Samples(classes, labels, None, "bundled", lambda chosen: enumerate(images[chosen]))
