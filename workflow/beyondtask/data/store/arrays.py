"""Write arrays to files."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from safetensors.numpy import save_file


@contextmanager
def row_writer(
    path: Path, dtype: DTypeLike, shape: tuple[int, ...]
) -> Iterator[Callable[[int, NDArray[Any]], None]]:
    """Yields `write(first row, values)`, which fills one row of a .npy file or several.

    A file that exists keeps its rows. A memory map would count all of it as the job's memory.
    """
    start = np.lib.format.open_memmap(path, "r+" if path.exists() else "w+", dtype, shape).offset
    row_bytes = np.dtype(dtype).itemsize * math.prod(shape[1:])
    with path.open("r+b") as file:

        def write(row: int, values: NDArray[Any]) -> None:
            file.seek(start + int(row) * row_bytes)
            file.write(values.astype(dtype, copy=False).tobytes())
            file.flush()  # a checkpoint may count on it

        yield write


def save_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    """As a safetensors file. Its own writer scrambles an array that is not in C order, silently."""
    save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, path)
