"""The runs on graphs: each method on each split of each graph."""

from collections.abc import Iterator
from itertools import pairwise, product

from beyondtask.data.planned import Graphs
from beyondtask.planner.tasks import Cost, ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.studies.experiments import Kind
from beyondtask.studies.translations.settings import Nodes
from beyondtask.training.plan import PASSES_PER_STEP

JOB = f"{__package__}.job"
TABLES = TableNames(("accuracy",), ("runs", "seeds"))
TRANSLATIONS = ("pull", "push", "one_fixed", "all_fixed")
METHODS = (*TRANSLATIONS, "gcn", "mlp")
RECORD_MB = 0.02


def problems(experiment: Nodes, _: Graphs) -> Iterator[str]:
    for key in sorted(experiment.recipe.model_fields_set & {"batch_size", "crop_padding", "flip"}):
        yield f"recipe.{key}: each step takes the whole graph as it is"
    initial, final = experiment.initial_temperature, experiment.final_temperature
    if final > initial:
        yield f"final_temperature: the temperature would rise from {initial:g} to {final:g}"


def plan(experiment: Nodes, dataset: Graphs) -> ExperimentPlan:
    shared = experiment.model_dump(include={"widths", "dropout"})
    shared["recipe"] = experiment.recipe.model_dump(exclude={"batch_size", "crop_padding", "flip"})
    temperatures = [experiment.initial_temperature, experiment.final_temperature]
    methods, planned = sorted(experiment.methods, key=METHODS.index), []
    for graph, method, split in product(sorted(dataset.shapes), methods, range(experiment.splits)):
        own = {"k": experiment.k, "temperatures": temperatures} if method in TRANSLATIONS else {}
        nodes, features = dataset.shapes[graph]
        products = sum(a * b for a, b in pairwise((features, *experiment.widths)))
        forward = 2e-9 * nodes * products * (experiment.k if own else 1)
        labels = {"graph": graph, "method": method, "split": split}
        task = Task(
            "train",
            f"nodes-{dataset.kind}-{method}",
            JOB,
            shared | own | labels,
            {"data": dataset.prepared},
            cost=Cost(forward * (PASSES_PER_STEP + 1) * experiment.recipe.epochs, 500, RECORD_MB),
            step="translations_nodes",
        )
        planned.append(PlannedRun(task, labels))
    return ExperimentPlan(planned, TABLES)


KIND = Kind(Nodes, plan, __package__, problems)
