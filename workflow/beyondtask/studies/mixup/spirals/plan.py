"""The runs on two spirals: a stack of seeds for each noise and threshold."""

from collections.abc import Iterator
from itertools import product

from beyondtask.planner.tasks import Cost, ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.settings.seeds import listed
from beyondtask.studies.experiments import Kind
from beyondtask.studies.mixup.settings import (
    Spirals,
)
from beyondtask.studies.mixup.spirals.points import TRAINING
from beyondtask.training.plan import (
    MOST_RUNS,
    SMALL_NETWORK_GFLOP,
)

RECORD_MB = 0.05
TABLES = TableNames(("errors",), ("runs", "seeds", "distances", "points", "boundaries"))


def problems(experiment: Spirals, _: None) -> Iterator[str]:
    blocks = _blocks(experiment)
    if sum(stop - start for start, stop in blocks) != len(listed(experiment.seeds)):
        size = experiment.stack
        yield f"seeds: take whole stacks of {size}, such as {size}-{2 * size - 1}"
    stacks = len(blocks)
    if (runs := stacks * len(experiment.noise) * (len(experiment.epsilons) + 2)) > MOST_RUNS:
        yield f"stack: that is {runs:,} stacks, and the limit is {MOST_RUNS:,}"


def plan(experiment: Spirals, _: None) -> ExperimentPlan:
    return ExperimentPlan(list(_runs(experiment)), TABLES, experiment.protocol_setting)


def _blocks(experiment: Spirals) -> list[tuple[int, int]]:
    """Each stack starts at a multiple of its size, so that those of two folders add up."""
    last = {seed - seed % experiment.stack: seed for seed in listed(experiment.seeds)}
    return [(start, seed + 1) for start, seed in last.items()]


def _runs(experiment: Spirals) -> Iterator[PlannedRun]:
    """ε = 0 is plain training, and None is Mixup."""
    thresholds = [0.0, *sorted(experiment.epsilons), None]
    for noise, epsilon, (start, stop) in product(
        sorted(experiment.noise), thresholds, _blocks(experiment)
    ):
        labels = {"noise": noise, "epsilon": epsilon, "seeds": [start, stop]}
        gflop = SMALL_NETWORK_GFLOP * (stop - start) * experiment.epochs * TRAINING
        task = Task(
            "train",
            "spirals",
            f"{__package__}.job",
            labels | {"epochs": experiment.epochs} | experiment.protocol_setting,
            cost=Cost(gflop, 0, RECORD_MB, activations_mb=10 * (stop - start)),
            step="mixup_spirals",
        )
        role = {0.0: "plain", None: "mixup"}.get(epsilon, "local")
        yield PlannedRun(task, labels | {"role": role})


KIND = Kind(Spirals, plan, __package__, problems)
