"""The runs of each kind of experiment: every variant of every method, at every seed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from beyondtask.data.declared.standardisation import released_standardisation
from beyondtask.data.planned import Dataset, Scene
from beyondtask.data.store.selection import held_out_count
from beyondtask.errors import some_of, suggest
from beyondtask.models.plan import plan_network
from beyondtask.planner.tasks import (
    Cost,
    ExperimentPlan,
    PlannedRun,
    TableNames,
    Task,
)
from beyondtask.studies.experiments import Kind
from beyondtask.studies.fierce.measures import CHOSEN_BY
from beyondtask.studies.fierce.settings import Classes, Continuous, FierceExperiment, Unmixing
from beyondtask.studies.study import Study
from beyondtask.training.comparing import plan as comparing
from beyondtask.training.criteria.settings import RELEASED_FLOOR, Method, Variant
from beyondtask.training.plan import get_step_gflop, run_activations_mb, run_gflop

REPRODUCIBLE = ("table6", "table7", *(f"figure{n}" for n in range(20, 27)))

LAYERS = (200, 400, 100)  # of the network for spectra, up to its features
SAMPLE_TABLES = {
    "unmixing": ("embedding", "maps"),
    "continuous": ("samples",),
    "classes": ("embedding",),
}
FEWEST_TO_SPLIT = 6
RECORD_MB = 0.2
RELEASED_FIERCE: dict[str, dict[str, Any]] = {
    "unmixing": {
        "similarity": "dot",
        "scale": 1.0,
        "span": (0.0, 1.0),
        "temperature": 1.0,
        "floor": RELEASED_FLOOR,
    },
    "continuous": {"weight": 0.2, "scale": 1.0, "temperature": 1.0, "floor": 1e-6},
}


def _unmixing_problems(experiment: Unmixing, scene: Scene) -> Iterator[str]:
    yield from comparing.problems(experiment, scene)
    if any(method.criterion == "adamixup" for method in experiment.methods.values()):
        yield "methods: AdaMixup's policy cannot read a spectrum"
    if experiment.recipe.flip or experiment.recipe.crop_padding:
        yield "recipe: a spectrum cannot be cropped or flipped"


def _classes_problems(experiment: Classes, dataset: Dataset) -> Iterator[str]:
    yield from comparing.problems(experiment, dataset)
    if experiment.groups:
        yield from (f"groups: {p}" for p in _group_problems(experiment.groups, dataset.classes))
    elif dataset.groups and len(dataset.groups) < 2:
        yield "dataset: its `group` column has a single value"


def _continuous_problems(experiment: Continuous, dataset: Dataset) -> Iterator[str]:
    yield from comparing.problems(experiment, dataset)
    if not experiment.rotate and not dataset.has_targets:
        yield "dataset: it has no targets. Use `kind: regression`, or set `rotate` to make some"
    if experiment.rotate and dataset.has_targets:
        yield "rotate: the dataset has targets of its own, which the angles would replace"
    flips = [experiment.recipe.flip, *(m.recipe.get("flip") for m in experiment.methods.values())]
    if experiment.rotate and any(flips):
        yield "recipe.flip: mirroring an image would reverse its angle"
    if experiment.is_released and "validation_fraction" in experiment.model_fields_set:
        yield "validation_fraction: `protocol: released` sets no images aside"
    total = sum(dataset.train)
    if total - held_out_count(total, experiment.validation_fraction) < FEWEST_TO_SPLIT:
        yield f"validation_fraction: under {FEWEST_TO_SPLIT} of {total} images are left to train on"
    for name, method in experiment.methods.items():
        if method.similarity == "cosine":
            yield f"methods.{name}.similarity: the cosine of a single feature is only its sign"


def _group_problems(groups: Mapping[str, Sequence[str]], classes: Sequence[str]) -> Iterator[str]:
    listed = Counter(name for members in groups.values() for name in members)
    for name, count in listed.items():
        if name not in classes:
            yield f"unknown class {name!r}: {suggest(name, classes)}"
        elif count > 1:
            yield f"the class {name!r} is in {count} groups"
    if missing := [name for name in classes if name not in listed]:
        yield f"these classes are in no group: {some_of(missing)}"
    if len(groups) < 2:
        yield "list at least 2"


def plan(experiment: FierceExperiment, dataset: Dataset | Scene) -> ExperimentPlan:
    comparison, methods = (
        comparing.Comparison(experiment, dataset),
        comparing.methods_of(experiment),
    )
    dataset, tables = comparison.datasets[0], dict[str, Any](kind=experiment.kind)
    shared: dict[str, Any]
    if isinstance(dataset, Scene):
        shared, inputs, model = {"layers": LAYERS}, {}, ""
        forward = 2e-9 * sum(a * b for a, b in pairwise((dataset.bands, *LAYERS)))
        sizes, weights_mb = (dataset.pixels, 0), 2e3 * forward
    else:
        assert not isinstance(experiment, Unmixing)
        shared = experiment.model_dump(include={"width", "rotate"})
        network = plan_network(experiment, experiment.width, dataset)
        shared |= network.unusual_setting
        model = f"-{network.name}" if network.unusual_setting else ""
        forward, weights_mb = network.gflop, network.weights_mb
        sizes, inputs = dataset.sizes, network.inputs
        if isinstance(experiment, Classes):
            shared["coarse"], tables["names"] = _coarse_labels(experiment, dataset)
        elif experiment.rotate:
            tables["target"] = "angle (degrees)"
        elif dataset.kind == "imdb_wiki":
            tables["target"] = "age (years)"
    if not isinstance(experiment, Classes) and experiment.is_released:
        shared |= experiment.protocol_setting | _as_released(dataset)
        defaults = RELEASED_FIERCE[experiment.kind]
        methods = {name: one.with_fierce_defaults(defaults) for name, one in methods.items()}
    as_on_ages = isinstance(experiment, Continuous) and experiment.is_released
    if as_on_ages:  # which validates on the samples that it is scored on
        comparison.design = replace(comparison.design, is_validated=False, held_out=0)

    def task(method: Method, variant: Variant, repeat: comparing.Repeat) -> Task:
        settings = shared | variant.settings | {"seed": repeat.seed}
        if as_on_ages and method.criterion == "fierce":
            settings["criterion"] = variant.setting | {
                "options": _on_ages(variant.setting["options"])
            }
        cost = Cost(
            run_gflop(forward, variant.recipe, *sizes),
            2 * dataset.prepared.cost.disk_mb + 500,
            RECORD_MB,
            run_activations_mb(forward, variant.recipe),
            weights_mb,
            get_step_gflop(forward, variant.recipe),
        )
        return Task(
            "train",
            f"{experiment.kind}-{dataset.kind}{model}-{method.criterion}",
            f"{__package__}.{experiment.kind}",
            settings,
            {"data": repeat.dataset.prepared, **inputs},
            cost=cost,
            step=f"fierce_{experiment.kind}",
        )

    choices = CHOSEN_BY[experiment.kind]
    runs = comparison.runs(methods, task, lambda _, labels: dict(labels), choices)
    plain = "runs", "seeds", "epochs", "reliability", *SAMPLE_TABLES[experiment.kind]
    names = TableNames(("summary",), plain) + comparing.TABLES
    if comparison.design.is_validated and any(run.labels["swept"] for run in runs):
        names += TableNames(tuple(choices))
    return ExperimentPlan(runs, names, tables | comparison.table_settings)


def _as_released(dataset: Dataset | Scene) -> dict[str, Any]:
    if isinstance(dataset, Scene):  # another scene may be in raw counts, which he never met
        return {"unscaled": True} if dataset.kind == "houston" else {}
    return {"shift_first": True} | released_standardisation(dataset.kind, among=["imdb_wiki"])


def _on_ages(options: dict[str, Any]) -> dict[str, Any]:
    """FIERCE's options in his script, whose anchors are the whole numbers from 1."""
    span = options["span"] or (0.5, options["anchors"] + 0.5)
    return options | {"span": span, "rescaled": True, "of_each_sample": True}


def shown_in(item: str, runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Sweeps are in Figure 24, and wherever they are chosen from. Table 7 has λ = 4 as released."""
    return [
        run
        for run in runs
        if item == "figure24"
        or not run.labels["swept"]
        or ("validation_fraction" in run.task.settings and "protocol" not in run.task.settings)
        or (item, run.labels["weight"]) == ("table7", 4)
    ]


def _coarse_labels(experiment: Classes, dataset: Dataset) -> tuple[list[int], list[str]]:
    """Each class's group and the groups' names, numbered so that the names alter no run."""
    groups = experiment.groups or dataset.groups or {name: (name,) for name in dataset.classes}
    group_of = {name: group for group, members in groups.items() for name in members}
    names = list(dict.fromkeys(group_of[name] for name in dataset.classes))
    return [names.index(group_of[name]) for name in dataset.classes], names


KINDS = [
    Kind(Unmixing, plan, __package__, _unmixing_problems),
    Kind(Continuous, plan, __package__, _continuous_problems),
    Kind(Classes, plan, __package__, _classes_problems),
]
STUDY = Study(__package__, KINDS, REPRODUCIBLE, shown_in)
