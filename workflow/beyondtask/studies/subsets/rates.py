"""What a run keeps: how many held-out samples of each class are on each head's positive side.

These counts give every error at every ε, so changing ε retrains nothing.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from beyondtask.data.store.arrays import save_arrays
from beyondtask.store.records import Stored

FILE = "rates.safetensors"


def save_rates(folder: Path, positives: np.ndarray, totals: np.ndarray) -> None:
    """`positives` is (heads, classes) and `totals` is (classes,)."""
    arrays, whole = {"positives": positives, "totals": totals}, np.min_scalar_type(totals.max())
    save_arrays({k: v.astype(whole) for k, v in arrays.items()}, folder / FILE)


def load_rates(run: Stored) -> tuple[np.ndarray, np.ndarray]:
    arrays = load_file(run.file(FILE))
    return arrays["positives"].astype(np.int32), arrays["totals"].astype(np.int32)
