"""Put made-up runs where the planner expects real ones."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from beyondtask.claims.budget.claim_runs import arms_of
from beyondtask.store.records import publish
from tests.claims.records import Made, made_up
from tests.claims.truth import PUBLISHED, Truth, experiment_of, forms_by_experiment

PROVENANCE = {"finished": "2026", "seconds": 1, "hardware": "CPU", "commit": None, "versions": {}}


def store(task, made):
    staging = Path("staging")
    staging.mkdir()
    if made.epochs is not None:
        made.epochs.to_csv(staging / "epochs.csv", index_label="epoch")
    for name, arrays in made.arrays.items():
        kept = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        save_file(kept, staging / f"{name}.safetensors")
    record = {"settings": task.identity, "result": {"diverged": False} | made.result}
    record |= {"gflop": 0, "provenance": PROVENANCE, "code": task.code, "edits": task.edits}
    task.folder.parent.mkdir(parents=True, exist_ok=True)
    publish(staging, task.folder, record | {"corrections": list(task.corrections)}, replace=True)


def store_as_published(planned, wanted=lambda _: True, diverges=lambda _: False):
    """Each experiment has a name of the thesis preset. Runs with other settings show no effect."""
    for experiment in planned.experiments:
        forms = [form for _, form in forms_by_experiment()[experiment.study, experiment.name]]
        truth = Truth(experiment_of(experiment.study, experiment.name), forms, PUBLISHED)
        for arm in arms_of(experiment, {}):
            for run in filter(wanted, arm.runs):
                made = made_up(truth, arm, run.labels)
                store(run.task, Made({"diverged": True}) if diverges(run) else made)
