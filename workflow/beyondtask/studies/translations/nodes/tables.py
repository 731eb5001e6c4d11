"""Each method's accuracy on each graph, with differences that are paired by split."""

import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, runs_table, seed_row
from beyondtask.analysis.summary import Minus, summarise
from beyondtask.pipeline.work import Work

DIAGNOSTICS = (
    "epoch",
    "last_accuracy",
    "identity",
    "last_training_accuracy",
    "last_training_identity",
)
HEADINGS = {"accuracy": "test accuracy (%)", "minus_gcn": "minus GCN", "minus_mlp": "minus MLP"}
NAMES = {
    "pull": "translations, pull",
    "push": "translations, push",
    "one_fixed": "pull, one slice the identity",
    "all_fixed": "pull, every slice the identity",
    "gcn": "GCN",
    "mlp": "MLP, no graph",
}


def tables(runs: list[Run], _: Work) -> Tables:
    seeds = pd.DataFrame(  # a split is also its run's seed
        seed_row(
            one,
            one.pick(["graph", "method"]) | {"seed": one.labels["split"]},
            accuracy=one.result.get("accuracy"),
        )
        for one in runs
    )
    beside = {
        f"minus_{rival}": Minus(seeds["method"] == rival, ["graph"]) for rival in ("gcn", "mlp")
    }
    beside |= dict(pd.DataFrame([one.result for one in runs], columns=DIAGNOSTICS))
    table = summarise(seeds, ["graph", "method"], "accuracy", beside)
    return {
        "accuracy": Paper(
            table, {"graph": "graph", "method": table["method"].map(NAMES)}, HEADINGS, ["graph"]
        ),
        "seeds": seeds,
        "runs": runs_table(runs, ["graph", "method", "split"]),
    }
