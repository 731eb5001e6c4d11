"""The runs of the bound Q(D): one for each draw of samples."""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import Any

from beyondtask.data.declared.standardisation import released_standardisation
from beyondtask.data.planned import Dataset
from beyondtask.planner.tasks import Cost, ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.settings.seeds import listed
from beyondtask.studies.experiments import Kind
from beyondtask.studies.mixup.settings import (
    Lipschitz,
)

MOST_SEGMENT_PAIRS = 10**10
RECORD_MB = 0.05
TABLES = TableNames(("bounds",), ("runs", "seeds"))


def problems(experiment: Lipschitz, dataset: Dataset) -> Iterator[str]:
    if (pairs := _segment_pairs(experiment, dataset)) > MOST_SEGMENT_PAIRS:
        yield f"per_class: that is {pairs:.1e} segment pairs, above {MOST_SEGMENT_PAIRS:.0e}"
    if max(dataset.train) < 2:
        yield "dataset: no class has two training images to make a segment of"


def plan(experiment: Lipschitz, dataset: Dataset) -> ExperimentPlan:
    return ExperimentPlan(list(_runs(experiment, dataset)), TABLES, experiment.protocol_setting)


def _segment_pairs(experiment: Lipschitz, dataset: Dataset) -> int:
    segments = [comb(min(count, experiment.per_class) + 1, 2) for count in dataset.train]
    return sum(one * other for one, other in combinations(segments, 2))


def _runs(experiment: Lipschitz, dataset: Dataset) -> Iterator[PlannedRun]:
    gflop = 1e-6 * _segment_pairs(experiment, dataset) * (len(experiment.epsilons) or 11)
    shared: dict[str, Any] = {"epsilons": sorted(experiment.epsilons)}
    if experiment.is_released:
        shared |= released_standardisation(dataset.kind, among=["cifar10"])
    for seed in (experiment.seed + number for number in listed(experiment.seeds)):
        labels = {"per_class": experiment.per_class, "seed": seed}
        task = Task(
            "train",
            f"lipschitz-{dataset.kind}",
            f"{__package__}.job",
            labels | shared,
            {"data": dataset.prepared},
            cost=Cost(gflop, 4 * dataset.prepared.cost.disk_mb, RECORD_MB),
            step="mixup_lipschitz",
        )
        yield PlannedRun(task, labels)


KIND = Kind(Lipschitz, plan, __package__, problems)
