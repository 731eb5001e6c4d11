"""Parquet. A column of lists of one length, such as embeddings, is as many features."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from beyondtask.data.reading.tables.frame import (
    Asked,
    Frame,
    Layout,
    as_text,
    check_size,
    not_a_feature,
)
from beyondtask.errors import InputError


def read(path: Path, asked: Asked) -> Frame:
    try:
        with ParquetFile(path) as file:
            header = file.schema_arrow.names
            layout = Layout.of(path, header, asked)
            described = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
            index = [name for name in described if isinstance(name, str)]
            check_size(path, file.metadata.num_rows, len(layout.numbers))
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}).") from None
    columns, blocks = [], []
    for at in layout.numbers:
        name, column = header[at], table.column(at)
        if name in index and not _is_numeric(column.type) and name != asked.target:
            continue  # row names, or dates
        block = _numbers(path, name, column)
        columns += [name] if block.ndim == 1 else [f"{name}[{n}]" for n in range(block.shape[1])]
        blocks.append(block)
    if not blocks:
        raise InputError(f"{path} has no column of features.")
    check_size(path, len(table), len(columns))
    texts = {p: list(map(as_text, table.column(at).to_pylist())) for p, at in layout.texts.items()}
    values = np.column_stack(blocks)
    return Frame(
        columns, values, texts, lambda row: f"{path}, row {row}", len(layout.unnamed), index
    )


def _numbers(path: Path, name: str, column: Any) -> np.ndarray:
    """What is missing becomes NaN."""
    shape: tuple[int, ...] = (len(column),)
    has_lists = isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if has_lists and len(column):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if (odd := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))).size:
            raise InputError(
                f"{path}, row {odd[0]}: the lists in the column {name!r} must have one length, and "
                f"this has {lengths[odd[0]]} values."
            )
        column, shape = pc.list_flatten(column), (len(column), lengths[0])
    if not _is_numeric(column.type):
        raise not_a_feature(path, name, column.type)
    return column.cast(pa.float64(), safe=False).to_numpy().reshape(shape)


def _is_numeric(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)
