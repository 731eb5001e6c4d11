"""Write tables as CSV in which text stays text, and read them back."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from beyondtask.analysis.mixing import mixed_in, mixing_note
from beyondtask.analysis.paper import Paper
from beyondtask.analysis.summary import BY_SEED
from beyondtask.store.records import Stored

# A spreadsheet would run a cell that starts with one of these. The apostrophe marks it as text.
_NEEDS_APOSTROPHE = re.compile(r"^(?=\s*[=+\-@'])")

MOST_TYPESET_ROWS = 200  # longer tables are data for figures, and not for reading
MIXED = "mixed"  # a last column, in every table of runs that mix devices or precisions
NEVER_TYPESET = ("runs", "seeds", "cell_runs", "answers", "standings")


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame | Paper]) -> dict[str, Any]:
    """Write `<name>.csv` for each, and `.tex` and `.md` for the short ones.

    The result, once in the job's record, lets them be read back.
    """
    mixed = mixed_in(tables.get("runs", pd.DataFrame()))
    note, text_columns, for_reading = mixing_note(mixed), {}, {}
    for name, given in tables.items():
        table = given.table if isinstance(given, Paper) else given
        if isinstance(given, Paper):
            (typeset := given.typeset(note)).write(folder / name)
            for_reading[name] = asdict(typeset)
        elif 0 < len(table) <= MOST_TYPESET_ROWS and name not in NEVER_TYPESET:
            Paper.whole(table).typeset(note).write(folder / name)
        table = table[sorted(table, key=BY_SEED.__eq__)]
        marked = table.assign(**{MIXED: " and ".join(mixed)}) if mixed else table
        text_columns[name] = [c for c in write_csv(folder / f"{name}.csv", marked) if c != MIXED]
    return {"text_columns": text_columns, "mixing": note, "typeset": for_reading}


def write_csv(path: Path, table: pd.DataFrame) -> list[str]:
    """Returns the columns that hold text."""
    others = table.select_dtypes(exclude=["number", "bool"])
    text = [column for column in others if any(isinstance(v, str) for v in others[column])]
    escaped = {c: table[c].fillna("").replace(_NEEDS_APOSTROPHE, "'", regex=True) for c in text}
    table.assign(**escaped).to_csv(path, index=False, float_format="%.6g", lineterminator="\n")
    return text


def read_tables(stored: Stored) -> dict[str, pd.DataFrame]:
    return {name: read_table(stored, name) for name in stored.result["text_columns"]}


def read_table(stored: Stored, name: str) -> pd.DataFrame:
    text, path = stored.result["text_columns"][name], stored.file(f"{name}.csv")
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    table = table.drop(columns=MIXED, errors="ignore")
    return table.assign(**{c: table[c].fillna("").str.removeprefix("'") for c in text})
