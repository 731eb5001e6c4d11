import csv
from pathlib import Path

import pandas as pd

from beyondtask.analysis.tables import read_tables, write_tables
from beyondtask.store.records import Stored, publish

NAMES = ["007", "NA", "no", "", "=1+1", "-", "+x", "@home", " =x", "'quoted", 'a,"b"', "é"]


def test_text_stays_text_in_a_spreadsheet_and_on_the_way_back():
    table = pd.DataFrame({"classes": NAMES, "value": [-1.5] * 11 + [None]})
    Path("new").mkdir()
    result = write_tables(Path("new"), {"t": table})
    publish(Path("new"), Path("tables"), {"result": result}, replace=True)
    with Path("tables/t.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert not any(row["classes"].strip().startswith(tuple("=+-@")) for row in rows)
    assert rows[0] == {"classes": "007", "value": "-1.5"}
    pd.testing.assert_frame_equal(read_tables(Stored.open("tables"))["t"], table)
