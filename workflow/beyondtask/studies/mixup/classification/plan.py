"""The runs of a comparison: every variant of every method, at every seed."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from beyondtask.data.planned import Dataset
from beyondtask.models.plan import Network, plan_network
from beyondtask.planner.tasks import Cost, ExperimentPlan, TableNames, Task
from beyondtask.studies.experiments import Kind
from beyondtask.studies.mixup.classification import released
from beyondtask.studies.mixup.settings import Classification
from beyondtask.training.comparing import plan as comparing
from beyondtask.training.criteria.settings import COMBINED, GRAPH_OPTIONS, Method, Variant
from beyondtask.training.plan import get_step_gflop, run_activations_mb, run_gflop

ROLE_OF = {"none": "plain", "complete": "mixup", "exponential": "local"}
RECORD_MB = 0.05


def plan(experiment: Classification, dataset: Dataset) -> ExperimentPlan:
    comparison, methods = (
        comparing.Comparison(experiment, dataset),
        comparing.methods_of(experiment),
    )
    if comparing.is_own(experiment, dataset) and "methods" not in experiment.model_fields_set:
        methods["Local Mixup"] = Method(criterion="local_mixup")
    network = plan_network(experiment, experiment.width, comparison.datasets[0])
    runs = comparison.runs(
        methods, partial(_task, experiment, network), _labels, {"chosen": "error"}
    )
    tables = TableNames(("errors", "noise"), ("runs", "seeds", "epochs")) + comparing.TABLES
    if comparison.design.is_validated:
        tables += TableNames(("chosen",))
    if dataset.is_table and dataset.channels == 2:
        tables += TableNames(plain=("points", "distances", "boundaries"))
    return ExperimentPlan(runs, tables, {"model": network.name} | comparison.table_settings)


def _task(
    experiment: Classification,
    network: Network,
    method: Method,
    variant: Variant,
    repeat: comparing.Repeat,
) -> Task:
    dataset, recipe = repeat.dataset, variant.recipe
    settings = network.settings | variant.settings | {"seed": repeat.seed}
    if experiment.is_released:
        settings |= released.handling_of(dataset, recipe, network.setting)
        if method.graph:
            options = released.weighing_on(dataset, variant.setting["options"])
            settings["criterion"] = variant.setting | {"options": options}
    copies = 2 if method.criterion == "adamixup" else 1
    training, held_out = dataset.sizes
    cost = Cost(
        run_gflop(network.gflop, recipe, copies * training, held_out),
        dataset.prepared.cost.disk_mb,
        RECORD_MB,
        copies * run_activations_mb(network.gflop, recipe),
        network.weights_mb,
        get_step_gflop(network.gflop, recipe),
    )
    called = method.module.removeprefix("beyondtask.training.criteria.")
    return Task(
        "train",
        f"classify-{dataset.kind}-{network.name}-{called}",
        f"{__package__}.job",
        settings,
        {"data": dataset.prepared, **network.inputs},
        cost=cost,
        step="mixup_classification",
    )


def _labels(method: Method, point: Mapping[str, Any]) -> dict[str, Any]:
    labels = {"role": _role(method)} | {key: point[key] for key in ("parameter", "value")}
    return labels | {"mix": "" if method.is_combined else method.graph, "classes": method.classes}


def _role(method: Method) -> str:
    """The three methods of Table 2 keep their colours, and two of them are the references."""
    if method.is_combined:
        return COMBINED
    changed = (
        key for key in GRAPH_OPTIONS if getattr(method, key) != Method.model_fields[key].default
    )
    if method.graph and (any(changed) or method.sweep.keys() & GRAPH_OPTIONS):
        return "other"
    return ROLE_OF.get(method.graph, "other" if method.graph else method.criterion)


KIND = Kind(Classification, plan, __package__, comparing.problems)
