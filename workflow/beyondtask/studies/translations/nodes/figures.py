"""Each method's accuracy, with a panel per graph."""

from beyondtask.drawing.marks import Figures, Frames, dot_rows, looks_of
from beyondtask.store.records import Stored
from beyondtask.studies.translations.nodes.tables import NAMES


def figures(tables: Frames, _: Stored) -> Figures:
    table = tables["accuracy"].assign(name=tables["accuracy"]["method"].map(NAMES))
    shown = [
        (rows, "accuracy", f"test accuracy on {graph} (%)")
        for graph, rows in table.groupby("graph", sort=False)
    ]
    title = "Classifying vertices, over splits"
    yield "accuracy", dot_rows(title, shown, looks_of(table, "method"))
