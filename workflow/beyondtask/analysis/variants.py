"""Name a method at one point of its sweep."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from beyondtask.own_code.plugins import is_plugin

COLUMNS = ("weight", "smoothing")  # which are always named, where a table has them
SYMBOLS = {"weight": "λ", "smoothing": "σ", "alpha": "α", "epsilon": "ε", "beta": "β"}


def variant_names(table: pd.DataFrame) -> pd.Series:
    return pd.Series(map(_name, table.to_dict("records")), table.index, object)


def symbol_of(parameter: str, criterion: str) -> str:
    """`criterion` may also be a role, which is `other` for the graphs that have no colour."""
    if is_plugin(criterion):
        return parameter
    is_of_pairs = parameter == "weight" and criterion in ("local_mixup", "other")
    return "W" if is_of_pairs else SYMBOLS.get(parameter, parameter)


def _name(row: Mapping[str, Any]) -> str:
    values = {key: row[key] for key in COLUMNS if pd.notna(row.get(key))}
    values |= {row["parameter"]: row["value"]} if row["parameter"] else {}
    criterion = row.get("criterion") or row["role"]
    given = (f"{symbol_of(key, criterion)} = {value:g}" for key, value in values.items())
    return ", ".join([row["method"], *given]) + (f" ({row['tuned']})" if row.get("tuned") else "")
