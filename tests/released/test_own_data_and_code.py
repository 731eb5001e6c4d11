"""What release 0.2.0 stored of a user's own data and code counts, but for stated corrections."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import beyondtask
from beyondtask.project import Project
from tests.data.test_leaks import noise
from tests.data.test_misreadings import communities
from tests.own_code import MINE
from tests.released.history import under_release
from tests.support import run_jobs, tinted_photos, write_files

CONFIGURATION = """
name: own
compute: {device: cpu, threads: 1}
datasets:
  clean: {kind: table, source: clean.csv, label: label}
  copied: {kind: table, source: copied.csv, label: label}
  photos: {kind: images, source: photos, size: 8}
  graph: {kind: graph, source: nodes.csv, label: label, edges: edges.csv}
mixup:
  clean: &one
    {kind: classification, dataset: clean, seeds: 1, recipe: {epochs: 2}, validation_fraction: 0.2,
     model: "mine:rows", methods: {ours: "mine:Penalty"}}
  copied: {<<: *one, dataset: copied}
  photos: {<<: *one, dataset: photos, model: "mine:small"}
translations:
  graph: {kind: nodes, dataset: graph, methods: gcn, splits: 1, keep_weights: true}
"""
TRAIN = """
from pathlib import Path
from beyondtask.project import Project
from tests.support import run_jobs
planned = Project(Path("config.yaml"))
run_jobs(planned.planner.jobs_for(planned.runs("all")))
"""


@pytest.mark.slow
def test_only_the_table_with_copies_trains_again_and_the_rest_would_give_the_same(mine):
    mine(MINE)
    frame, (nodes, edges) = noise(np.arange(60) % 2), communities()
    files = {"clean": frame, "copied": pd.concat([frame] * 2), "nodes": nodes, "edges": edges}
    for name, rows in files.items():
        rows.to_csv(f"{name}.csv", index=False)
    write_files("photos", tinted_photos())
    Path("config.yaml").write_text(CONFIGURATION)
    under_release("0c22339", TRAIN)

    once = {f"mixup.{name}.splits": 1 for name in ("clean", "copied", "photos")}
    planned = Project(Path("config.yaml"), once)
    # What that release reported is now the trial that comes before a final fit.
    then = [
        *(task for task in planned.runs("mixup") if task.is_trial),
        *planned.runs("translations"),
    ]
    [again] = [task for task in then if not planned.planner.stored(task)]
    assert again in planned.runs("mixup/copied")
    assert "release 0.3.0 corrects them: copies of one sample" in planned.announcement("all")
    model = beyondtask.load_model(planned.runs("translations")[0].folder)
    assert (model(nodes.filter(like="x")).argmax(1).numpy() == nodes["label"]).mean() > 0.9

    kept = [task for task in then if task is not again]
    curves = [pd.read_csv(task.folder / "epochs.csv") for task in kept]
    Path("results").rename("then")
    run_jobs(Project(Path("config.yaml"), once).planner.jobs_for(kept))
    for task, curve in zip(kept, curves, strict=True):
        assert pd.read_csv(task.folder / "epochs.csv")[curve.columns].equals(curve)
