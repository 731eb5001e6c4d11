"""Open a published pickle that holds nothing but containers and NumPy arrays."""

import codecs
import pickle
from typing import IO, Any

import numpy as np

# All that a pickled array refers to. Anything else in a pickle could run code.
_ARRAY_PARTS = {
    "_reconstruct": np.empty(0).__reduce__()[0],
    "scalar": np.int64(0).__reduce__()[0],
    "ndarray": np.ndarray,
    "dtype": np.dtype,
    "encode": codecs.encode,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not array data")
        return _ARRAY_PARTS[name]


def load_arrays(file: IO[bytes]) -> Any:
    return _ArrayUnpickler(file, encoding="latin1").load()
