"""The runs on a line: a stack of seeds for each threshold."""

from collections.abc import Iterator

from beyondtask.planner.tasks import Cost, ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.studies.experiments import Kind
from beyondtask.studies.mixup.settings import (
    Line,
)
from beyondtask.training.plan import SMALL_NETWORK_GFLOP

RECORD_MB = 0.05
TABLES = TableNames(("distances",), ("runs", "points", "functions", "bias_variance"))


def plan(experiment: Line, _: None) -> ExperimentPlan:
    return ExperimentPlan(list(_runs(experiment)), TABLES, {"x": experiment.x, "y": experiment.y})


def _runs(experiment: Line) -> Iterator[PlannedRun]:
    shared = experiment.model_dump(include={"x", "y", "steps", "seeds"})
    cost = Cost(SMALL_NETWORK_GFLOP * 100 * experiment.seeds * experiment.steps, 0, RECORD_MB)
    for epsilon in [*sorted(experiment.epsilons), None]:
        settings = shared | {"epsilon": epsilon}
        task = Task("train", "line", f"{__package__}.job", settings, cost=cost, step="mixup_line")
        yield PlannedRun(task, {"epsilon": epsilon, "seeds": [0, experiment.seeds]})


KIND = Kind(Line, plan, __package__)
