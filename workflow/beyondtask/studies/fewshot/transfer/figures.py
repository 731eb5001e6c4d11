"""For each number of shots, every variant's accuracy and its paired differences."""

import pandas as pd

from beyondtask.analysis.choice import is_trivial
from beyondtask.analysis.variants import variant_names
from beyondtask.drawing.marks import Figures, Frames, choice_rows, looks_of
from beyondtask.store.records import Stored
from beyondtask.training.criteria.settings import COLUMNS

PANELS = {
    "accuracy": "accuracy on novel classes (%)",
    "minus_cross_entropy": "minus cross-entropy",
    "minus_label_smoothing": "minus label smoothing",
}


def figures(tables: Frames, _: Stored) -> Figures:
    for shots, table in tables["accuracy"][~is_trivial(tables["accuracy"])].groupby("shots"):
        looks = looks_of(table.assign(name=table["method"]), "criterion")
        table = pd.concat(
            own.sort_values([*COLUMNS, "parameter", "value"])
            for _, own in table.groupby("method", sort=False)
        )
        table = table.assign(name=variant_names(table))
        own = {row.name: looks[row.method] for row in table.itertuples()}
        title = f"{table['ways'].iloc[0]}-way {shots}-shot, with differences paired by seed"
        shown = [(table, *panel) for panel in PANELS.items()]
        figure = choice_rows(title, shown, own, "not chosen on the validation classes")
        yield f"accuracy_{shots}_shot", figure
