"""What a short experiment spends on its tables, its figures and the report, beside the rest."""

import shutil
from pathlib import Path

import yaml

from benchmarks.timing import Measured, command
from beyondtask.planner.packs import with_upstream
from beyondtask.project import Project
from beyondtask.store.records import RESULTS

EXPERIMENT = {"kind": "classification", "dataset": "digits", "width": 8, "recipe": {"epochs": 1}}
METHODS = {"plain": "none", "Mixup": "mixup", "Local": {"criterion": "local_mixup", "alpha": 0.3}}


def one_epoch(seeds: int, rounds: int) -> Measured:
    """Each job has its own process, as in a run."""
    values = {"name": "one", "compute": {"device": "cpu", "threads": 1}}
    values |= {"datasets": {"digits": {"kind": "digits"}}}
    values |= {"mixup": {"a": EXPERIMENT | {"seeds": seeds, "methods": METHODS}}}
    Path("config.yaml").write_text(yaml.safe_dump(values))
    order, summaries, others = ("prepare", "train", "tables", "figures", "ledger"), [], []
    for _ in range(rounds):
        shutil.rmtree(RESULTS, ignore_errors=True)
        seconds, peak = dict.fromkeys(order, 0.0), 0.0
        specs = [job.spec for job in with_upstream(Project(Path("config.yaml")).jobs("all"))]
        for spec in sorted(specs, key=lambda spec: order.index(spec.rule)):
            spec.write()
            found, _ = command("beyondtask.pipeline.execute", spec.path)
            seconds[spec.rule], peak = seconds[spec.rule] + found.ours, max(peak, found.peak_mb)
        others.append(seconds.pop("prepare") + seconds.pop("train"))
        summaries.append(sum(seconds.values()))
    return Measured.of(summaries, others, peak)
