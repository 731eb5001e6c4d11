"""The runs of Table 8: a network for each variant and seed, and its episodes."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import product

from beyondtask.analysis.design import Design
from beyondtask.data.planned import Dataset
from beyondtask.planner.tasks import ExperimentPlan, PlannedRun, TableNames
from beyondtask.studies.experiments import Kind
from beyondtask.studies.fewshot.base_tasks import (
    Roles,
    base_problems,
    class_sizes,
    episode_problems,
    plan_episodes,
    plan_training,
)
from beyondtask.studies.fewshot.roles import is_drawn, roles_of, split_problems
from beyondtask.studies.fewshot.settings import Transfer
from beyondtask.training.comparing import plan as comparing
from beyondtask.training.criteria.settings import RELEASED_FLOOR

RELEASED_FIERCE = {"scale": 1.0, "temperature": 1.0, "floor": RELEASED_FLOOR}
TABLES = TableNames(("table8",), ("runs", "seeds", "accuracy")) + comparing.TABLES


def problems(experiment: Transfer, dataset: Dataset) -> Iterator[str]:
    wrong = [*split_problems(experiment, dataset)]
    wrong += comparing.problems(experiment, dataset, is_drawn=is_drawn(experiment, dataset))
    if wrong:
        yield from wrong
        return
    roles, *others = _splits(experiment, dataset)
    yield from base_problems(roles)
    sweeps = any(len(one.variants(experiment.recipe)) > 1 for one in experiment.methods.values())
    if sweeps and not roles["validation"]:
        yield "split: a sweep is decided on validation classes, and there are none"
    if experiment.is_released and not roles["validation"]:
        yield "split: `protocol: released` picks an epoch on validation classes, and there are none"
    for role in ("validation", "novel") if roles["validation"] else ("novel",):
        if len(roles[role]) < experiment.ways:
            yield f"ways: there are only {len(roles[role])} {role} classes. Lower it or set `split`"
    tested = sorted({n for one in (roles, *others) for n in (*one["validation"], *one["novel"])})
    yield from episode_problems(experiment, dataset, tested, experiment.ways, max(experiment.shots))


def plan(experiment: Transfer, dataset: Dataset) -> ExperimentPlan:
    dataset = comparing.as_large_as_needed(experiment, dataset)
    roles, *others = splits = _splits(experiment, dataset)
    sizes = class_sizes(dataset, roles["novel"])
    design = Design(
        len(splits),
        overlap=len(roles["novel"]) / (len(dataset.classes) - len(roles["novel"])) if others else 0,
        held_out=0 if others or experiment.reproduces else sum(sizes),
        is_validated=bool(roles["validation"]),
        keeps_weights=True,
    )
    settings = {
        "shots": sorted(experiment.shots),
        "ways": experiment.ways,
        "queries": experiment.queries,
        "smallest_class": min(sizes),
        "design": asdict(design),
    }
    return ExperimentPlan(list(_runs(experiment, dataset, splits, design)), TABLES, settings)


def _splits(experiment: Transfer, dataset: Dataset) -> list[Roles]:
    """Here it is the classes that are split."""
    count = comparing.splits_of(experiment, dataset, is_drawn=is_drawn(experiment, dataset))
    return [roles_of(experiment, dataset, draw) for draw in range(count)]


def _runs(
    experiment: Transfer, dataset: Dataset, splits: list[Roles], design: Design
) -> Iterator[PlannedRun]:
    episodes = experiment.model_dump(include={"ways", "queries", "episodes", "center", "normalize"})
    episodes["shots"] = sorted(experiment.shots)
    draws = 2 * len(experiment.shots) * experiment.episodes * experiment.ways * experiment.queries
    repeats = comparing.repeats_of(experiment, [dataset] * len(splits))
    for name, method in comparing.methods_of(experiment).items():
        if experiment.is_released:
            weight = 2.0 if dataset.kind == "cub" else 1.5
            method = method.with_fierce_defaults(RELEASED_FIERCE | {"weight": weight})
        for variant, repeat in product(method.variants(experiment.recipe), repeats):
            roles = splits[repeat.split]
            network = plan_training(experiment, dataset, roles, variant, repeat.seed)
            labels = {"method": name, **variant.labels, **comparing.repeat_labels(repeat, design)}
            yield PlannedRun(network, labels | {"step": "training"})
            task = plan_episodes(experiment, dataset, network, episodes | {"roles": roles}, draws)
            yield PlannedRun(task, labels | {"step": "episodes"})


KIND = Kind(Transfer, plan, __package__, problems)
