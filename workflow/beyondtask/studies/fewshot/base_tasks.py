"""What both kinds plan: a network that is trained on base classes, and its episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beyondtask.data.declared.standardisation import released_standardisation
from beyondtask.data.planned import Dataset
from beyondtask.errors import some_of
from beyondtask.models.plan import plan_network
from beyondtask.planner.tasks import (
    Cost,
    Task,
)
from beyondtask.studies.fewshot.settings import FewshotExperiment, Transfer
from beyondtask.training.criteria.settings import Variant
from beyondtask.training.plan import (
    PASSES_PER_STEP,
    get_step_gflop,
    run_activations_mb,
)

MOST_DRAWS = 10**8  # of samples, over the episodes that are drawn together
EPISODE_SLOWDOWN = 30  # episodes wait on memory
RESIDENT_MB = 2200  # larger sets of images stay on disk
RECORD_MB = 0.02

Roles = Mapping[str, Sequence[int]]


def base_problems(roles: Roles) -> Iterator[str]:
    if len(roles["base"]) < 2:
        yield f"split: that leaves {len(roles['base'])} base class(es), and 2 are needed"


def episode_problems(
    experiment: FewshotExperiment, dataset: Dataset, tested: Sequence[int], ways: int, shots: int
) -> Iterator[str]:
    needed = shots + experiment.queries
    if small := [
        f"{dataset.classes[label]} has {size}"
        for label, size in zip(tested, class_sizes(dataset, tested), strict=True)
        if size < needed
    ]:
        yield f"queries: with {shots} shot(s) a class needs {needed} samples; {some_of(small, 3)}"
    if (draws := experiment.episodes * ways * needed) > MOST_DRAWS:
        yield f"episodes: they would draw {draws:,} samples, and the limit is {MOST_DRAWS:,}"


def plan_training(
    experiment: FewshotExperiment, dataset: Dataset, roles: Roles, variant: Variant, seed: int
) -> Task:
    recipe, model = variant.recipe, plan_network(experiment, experiment.width, dataset)
    images = sum(class_sizes(dataset, roles["base"]))
    settings = model.settings | variant.settings | {"base": roles["base"], "seed": seed}
    passes = PASSES_PER_STEP * recipe.epochs * images
    if isinstance(experiment, Transfer) and experiment.is_released:
        first = 1 if dataset.kind == "cub" else 1 + recipe.epochs * 300 // 350
        episodes = experiment.model_dump(include={"ways", "queries", "episodes"})
        settings["best_epoch"] = {
            "from": first,
            "classes": roles["validation"],
            "episodes": episodes,
        }
        settings["sgd"] = {"nesterov": True, "decays_biases": False}
        settings["one_move"] = dataset.kind != "cub"  # whose images he loads one at a time
        settings |= released_standardisation(dataset.kind, among=("cifar100", "cub"))
        passes += (recipe.epochs + 1 - first) * sum(class_sizes(dataset, roles["validation"]))
    cost = Cost(
        model.gflop * passes,
        min(dataset.prepared.cost.disk_mb, RESIDENT_MB) + 500,
        model.weights_mb,
        run_activations_mb(model.gflop, recipe),
        model.weights_mb,
        get_step_gflop(model.gflop, recipe),
    )
    return Task(
        "train",
        f"base-{dataset.kind}-{model.name}-{variant.labels['criterion']}",
        f"{__package__}.base_training",
        settings,
        {"data": dataset.prepared, **model.inputs},
        cost=cost,
        step="fewshot_base",
    )


def plan_episodes(
    experiment: FewshotExperiment,
    dataset: Dataset,
    network: Task,
    settings: Mapping[str, Any],
    draws: int,
) -> Task:
    """Apart from training, so that other episodes retrain nothing."""
    dim, model = 10 * experiment.width, plan_network(experiment, experiment.width, dataset)
    gflop = dataset.images * model.gflop
    gflop += EPISODE_SLOWDOWN * 2e-9 * draws * dim
    memory_mb = 500 + 12e-6 * dataset.images * dim
    return Task(
        "train",
        f"{experiment.kind}-{dataset.kind}-{model.name}",
        f"{__package__}.{experiment.kind}.episodes",
        settings,
        {"network": network, "data": dataset.prepared, **model.inputs},
        cost=replace(
            network.cost, gflop=gflop, memory_mb=memory_mb, disk_mb=RECORD_MB, weights_mb=0
        ),
        step="fewshot_episodes",
    )


def class_sizes(dataset: Dataset, labels: Sequence[int]) -> list[int]:
    return [dataset.train[label] + dataset.test[label] for label in labels]
