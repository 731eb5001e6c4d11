"""`make full-size`: the thesis's tables, figures and report, from made-up runs at their real size.

It prints what each job took beside what it asks a cluster for, and fails if a request is too small.
"""

import os
import subprocess
import sys
from contextlib import chdir
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import ndtr
from tabulate import tabulate

from beyondtask.claims.budget.claim_runs import arms_of
from beyondtask.data.plan import plan_dataset
from beyondtask.project import Project
from beyondtask.studies.robustness.shapes import RIVALS
from tests.claims.records import Made, made_up
from tests.claims.store import store
from tests.claims.truth import PUBLISHED, Truth, forms_by_experiment
from tests.support import CHECKOUT, command

RANDOM = np.random.default_rng(0)
MARGIN = 2  # for a slower node, and for results that are harder to summarise
DIMENSIONS, SPREAD = 20, 1.2  # a head then separates about a tenth of the pairs, and its own


@cache
def centres(classes):
    return SPREAD * RANDOM.normal(size=(classes, DIMENSIONS))


def rates(classes, held_out, subset=None):
    """Those of heads that lie halfway between Gaussian classes."""
    own = centres(classes) + RANDOM.normal(0, 0.2, (classes, DIMENSIONS))
    first, second = own[np.transpose(list(combinations(subset or range(classes), 2)))]
    normals = (second - first) / np.linalg.norm(second - first, axis=1, keepdims=True)
    sides = normals @ own.T - (normals * (first + second) / 2).sum(1, keepdims=True)
    whole = np.min_scalar_type(held_out)
    positives = RANDOM.binomial(held_out, ndtr(sides)).astype(whole)
    return Made(
        {}, arrays={"rates": {"positives": positives, "totals": np.full(classes, held_out, whole)}}
    )


def of_pairs(run, settings):
    count = len(list(combinations(settings["novel"], 2)))
    error = RANDOM.uniform(0, 0.3, count)
    if run.labels["step"] == "ranking":
        ranking = {"order": error.argsort(), "error": error, "mean_error": error}
        ranking["head"] = np.zeros(count, int)
        return Made({"titles": settings["novel"]}, arrays={"ranking": ranking})
    return Made({}, arrays={"pairs": {"mean": 100 - 100 * error, "variance": np.ones(count)}})


def made_up_run(planned, one, truth, arm, run):
    settings = one.plan.table_settings
    if one.kind == "subsets":
        held_out = planned.datasets[one.data].test[0]
        return rates(len(settings["classes"]), held_out, run.labels.get("subset"))
    if one.kind == "pairs":
        return of_pairs(run, settings)
    if run.labels.get("item") == "predictors":
        scores = RANDOM.normal(size=(len(run.task.settings["subsets"]), len(RIVALS)))
        return Made({"scores": [dict(zip(RIVALS, row, strict=True)) for row in scores]})
    if one.kind == "line":
        return None
    made = made_up(truth, arm, run.labels)
    if made.epochs is not None:  # a row for every epoch
        epochs = range(1, 1 + run.task.settings["recipe"]["epochs"])
        made.epochs = made.epochs.reindex(epochs).bfill().ffill()
    return made


def whole_thesis(**options):
    """With the datasets that must be supplied by hand, as if they had been."""
    with patch("beyondtask.project.plan_dataset", partial(plan_dataset, whole=True)):
        return Project(CHECKOUT / "config/thesis.yaml", **options)


def store_runs(planned):
    forms = forms_by_experiment()
    for one in planned.experiments:
        own = [form for _, form in forms.get((one.study, one.name), ())]
        truth = None if one.kind in ("subsets", "pairs") else Truth(one, own, PUBLISHED)
        for arm in arms_of(one, {}):
            for run in (run for run in arm.runs if not run.task.folder.exists()):
                if made := made_up_run(planned, one, truth, arm, run):
                    store(run.task, made)


def measured(job):
    """Its minutes on one core, and its peak MB."""
    job.spec.write()
    started = command(OMP_NUM_THREADS="1")
    started["args"] = [sys.executable, "-m", "beyondtask.pipeline.execute", job.spec.path]
    _, status, usage = os.wait4(subprocess.Popen(**started).pid, 0)
    if status:
        sys.exit(f"{job.spec.label} failed.")
    return (usage.ru_utime + usage.ru_stime) / 60, usage.ru_maxrss / 1000


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        print(whole_thesis(on_cluster=True).forecast(["all"]), flush=True)
        store_runs(whole_thesis())
        order = ("tables", "figures", "ledger")
        jobs = whole_thesis(records_only=True).jobs("all")
        rows = []
        for job in sorted(
            jobs, key=lambda job: (order.index(job.spec.rule), "robustness" in job.key)
        ):
            (minutes, megabytes), asked = measured(job), job.spec.resources
            rows.append([job.key, minutes, asked["runtime"], megabytes, asked["mem_mb"]])
            print(f"{job.key}: {minutes:.1f} min, {megabytes:,.0f} MB", flush=True)
    print(tabulate(rows, ["", "minutes", "asked", "MB", "asked"], floatfmt=("", ".1f", "", ".0f")))
    if short := [row[0] for row in rows if MARGIN * row[1] > row[2] or MARGIN * row[3] > row[4]]:
        sys.exit(f"These ask for less than {MARGIN} times what they took: {', '.join(short)}")
