"""The runs of Table 12: a ranking of the novel pairs, and episodes on each pair."""

from collections.abc import Iterator
from math import comb
from typing import Any

from beyondtask.data.planned import Dataset
from beyondtask.planner.tasks import Cost, ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.settings.seeds import listed
from beyondtask.store import cards
from beyondtask.studies.experiments import Kind
from beyondtask.studies.fewshot.base_tasks import (
    EPISODE_SLOWDOWN,
    RECORD_MB,
    Roles,
    base_problems,
    class_sizes,
    episode_problems,
    plan_episodes,
    plan_training,
)
from beyondtask.studies.fewshot.roles import roles_of, split_problems
from beyondtask.studies.fewshot.settings import Pairs
from beyondtask.training.criteria.settings import Method
from beyondtask.training.plan import (
    feature_count,
    head_cost,
    plan_features,
)

MOST_BASE, MOST_NOVEL = 512, 256  # classes, where every base head meets every novel pair
TRAINING_KEYS = {"model", "model_options", "width", "recipe", "seeds"}
UNCHECKED_ORDER = (
    "WARNING: nothing in `features` shows that `feature_classes` has its order, and a wrong one "
    "scrambles every pair. EASY orders CIFAR-FS, FC100 and tieredImageNet as the disk listed them "
    "where the features were made, so that order cannot be guessed"
)
UNSEEN_PADDING = (
    "WARNING: EASY pads short classes with their last image. In its files that average random "
    "crops (AS in the name) we cannot see that, and accuracy is then too high: take the plain file"
)
PADDED_KINDS = ("tiered_imagenet", "cub")
TABLES = TableNames(("table12",), ("runs", "seeds", "pairs", "against_chance", "correlation"))


def problems(experiment: Pairs, dataset: Dataset) -> Iterator[str]:
    if wrong := list(split_problems(experiment, dataset)):
        yield from wrong
        return
    roles = roles_of(experiment, dataset)
    yield from base_problems(roles)
    base, novel = len(roles["base"]), len(roles["novel"])
    if base > MOST_BASE or not 3 <= novel <= MOST_NOVEL:
        yield (
            f"split: expected at most {MOST_BASE} base and 3 to {MOST_NOVEL} novel classes, "
            f"not {base} and {novel}"
        )
    if experiment.features and (idle := experiment.model_fields_set & TRAINING_KEYS):
        yield f"{min(idle)}: with `features`, no network is trained"
    if experiment.feature_classes and not experiment.features:
        yield "feature_classes: it needs `features`"
    tested = () if experiment.features else roles["novel"]
    yield from episode_problems(experiment, dataset, tested, ways=2, shots=1)


def plan(experiment: Pairs, dataset: Dataset) -> ExperimentPlan:
    roles = roles_of(experiment, dataset)
    settings: dict[str, Any] = {"share": experiment.share, "backbone": experiment.backbone.label}
    settings |= {role: [dataset.classes[n] for n in roles[role]] for role in ("base", "novel")}
    notes = [UNCHECKED_ORDER] if experiment.feature_classes else []
    if experiment.feature_classes and dataset.kind in PADDED_KINDS:
        notes.append(UNSEEN_PADDING)
    return ExperimentPlan(list(_runs(experiment, dataset, roles)), TABLES, settings, notes=notes)


def _runs(experiment: Pairs, dataset: Dataset, roles: Roles) -> Iterator[PlannedRun]:
    roles = {role: roles[role] for role in ("base", "novel")}
    yield PlannedRun(_ranking(experiment, dataset, roles), {"step": "ranking"})
    episodes = experiment.model_dump(include={"queries", "episodes", "center", "normalize"})
    draws = comb(len(roles["novel"]), 2) * experiment.episodes * 2 * experiment.queries
    if experiment.features:
        files = {"features": experiment.features, "feature_classes": experiment.feature_classes}
        digests = {k: cards.file_sha256(v) for k, v in files.items() if v}
        names = {role: [dataset.classes[n] for n in numbers] for role, numbers in roles.items()}
        task = Task(
            "train",
            "pairs-own-features",
            f"{__package__}.own_features",
            episodes | {"roles": names, "sha256": digests},
            context=files,
            step="fewshot_episodes",
            cost=Cost(EPISODE_SLOWDOWN * 2e-9 * draws * 640, 4000, RECORD_MB),
        )
        yield PlannedRun(task, {"step": "episodes", "seed": 0})
        return
    for seed in listed(experiment.seeds):
        [plain] = Method(criterion="cross_entropy").variants(experiment.recipe)
        network = plan_training(experiment, dataset, roles, plain, seed)
        yield PlannedRun(network, {"step": "training", "seed": seed})
        task = plan_episodes(experiment, dataset, network, episodes | {"roles": roles}, draws)
        yield PlannedRun(task, {"step": "episodes", "seed": seed})


def _ranking(experiment: Pairs, dataset: Dataset, roles: Roles) -> Task:
    backbone = experiment.backbone
    features = plan_features(dataset, backbone, experiment.input_size, step="fewshot_features")
    sizes = class_sizes(dataset, roles["base"])
    return Task(
        "train",
        f"ranking-{dataset.kind}-{backbone.model}",
        f"{__package__}.ranking",
        {"C": experiment.C, "roles": roles},
        {"features": features, "data": dataset.prepared},
        cost=head_cost(sizes, feature_count(dataset, backbone), features.cost.disk_mb),
        step="fewshot_ranking",
    )


KIND = Kind(Pairs, plan, __package__, problems)
