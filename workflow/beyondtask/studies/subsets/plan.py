"""The runs of an experiment: a screening per backbone, and a training per subset and method."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from math import comb
from statistics import fmean
from typing import Any

from beyondtask.data.planned import Dataset
from beyondtask.models.plan import plan_network, size_of
from beyondtask.models.settings import BackboneSettings
from beyondtask.own_code.plugins import is_plugin
from beyondtask.planner.tasks import (
    Cost,
    ExperimentPlan,
    PlannedRun,
    TableNames,
    Task,
)
from beyondtask.settings.seeds import listed
from beyondtask.studies.experiments import Kind
from beyondtask.studies.study import Study
from beyondtask.studies.subsets.checks import (
    finetuned,
    numbered,
    problems,
    sizes_of,
    splits_of,
    too_few_held_out,
    trained_sizes,
)
from beyondtask.studies.subsets.sampling import MOST_SCREENED, sampled_subsets
from beyondtask.studies.subsets.settings import SubsetsExperiment
from beyondtask.training.plan import (
    PASSES_PER_STEP,
    feature_count,
    get_step_gflop,
    head_cost,
    plan_features,
    run_activations_mb,
)
from beyondtask.training.settings import Recipe

REPRODUCIBLE = ("table9", "table10", "table11", *(f"figure{n}" for n in (27, *range(29, 41))))
PUBLISHED_SIZES = (4, 6, 60)
FINETUNED_IN = {  # with its backbone, if it shows only one
    **dict.fromkeys(("table9", "table10")),
    **dict.fromkeys(("figure29", "figure31"), "resnet50.a1_in1k"),
    **dict.fromkeys(("figure30", "figure32"), "vit_small_patch8_224.dino"),
}

OF_SCREENING = TableNames(
    ("best", "search"), ("runs", "answers", "ranking", "screening", "epsilon_sweep", "extremes")
) + TableNames(plain=("heads", "order", "fundamental"))
OF_TRAINING = TableNames(
    plain=("separability", "class_separability", "pair_separability", "own_error")
) + TableNames(plain=("correlation_sweep", "cell_runs"))

RECORD_MB = 0.02
ERRORS_PER_SECOND = 3e8  # of a head on a pair, in a tables job
SUBSETS_PER_SECOND = 3e4  # likewise
SCORE_GFLOP = 2  # for one subset, as the arithmetic that would take as long


@dataclass(frozen=True)
class Choice:
    """A subset to train on. One that a score picks is known only once that has been computed."""

    size: int
    settings: Mapping[str, Any]
    labels: Mapping[str, Any]
    inputs: Mapping[str, Task] = field(default_factory=dict)


def plan(experiment: SubsetsExperiment, dataset: Dataset) -> ExperimentPlan:
    sizes = sizes_of(experiment, dataset)
    extraction = partial(plan_features, step="subsets_features")
    features = {b: extraction(dataset, b, experiment.input_size) for b in experiment.backbones}
    splits = splits_of(experiment, dataset)
    runs = [
        _screening(experiment, dataset, *pair, split)
        for split, pair in product(range(splits), features.items())
    ]
    scorings = [run for pair in features.items() for run in _scorings(experiment, dataset, *pair)]
    runs += scorings
    choices = list(_choices(experiment, dataset, scorings)) if experiment.train else []
    for backbone in finetuned(experiment):
        own = [c for c in choices if c.labels.get("ranked_by", backbone.label) == backbone.label]
        runs += _finetunings(experiment, dataset, own, backbone, features[backbone])
    if "scratch" in experiment.train:
        runs += _from_scratch(experiment, dataset, choices)
    table_settings = {
        "classes": list(dataset.classes),
        "sizes": sizes,
        "sample": experiment.sample,
        "sample_seed": experiment.sample_seed,
        "epsilon": experiment.epsilon,
        "epsilon_sweep": sorted({experiment.epsilon, *experiment.epsilon_sweep}),
        "hasse": numbered(experiment.hasse, dataset),
        "held_out_ratio": sum(dataset.test) / sum(dataset.train),
        "compares": experiment.compares,
    }
    classes = len(dataset.classes)
    heads = sum(comb(run.labels.get("n", classes), 2) for run in runs)
    errors = heads * comb(classes, 2) * (1 + len(experiment.epsilon_sweep))
    ranked = splits * len(features) * sum(min(comb(classes, n), MOST_SCREENED) for n in sizes)
    return ExperimentPlan(
        runs,
        _table_names(experiment, runs),
        table_settings,
        errors / ERRORS_PER_SECOND + ranked / SUBSETS_PER_SECOND,
        too_few_held_out(experiment.epsilon, dataset),
    )


def _table_names(experiment: SubsetsExperiment, runs: Sequence[PlannedRun]) -> TableNames:
    names, made = OF_SCREENING, {run.labels["method"] for run in runs}
    if made & {"finetune", "scratch"}:
        names += OF_TRAINING
    if "finetune" in made:
        names += TableNames(("table9", "table10"))
    if "scratch" in made:
        names += TableNames(("table11",))
    if "score" in made:
        names += TableNames(plain=("scores",))
    if experiment.compares:
        names += TableNames(("leads",), ("left_out",))
    return names


def shown_in(item: str, runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """The screenings, and its kind of training at the thesis's sizes if there are any such."""
    screenings = [run for run in runs if run.labels["method"] == "screen"]
    if item == "figure27":
        return screenings
    method = "finetune" if item in FINETUNED_IN else "scratch"
    trained = [run for run in runs if run.labels["method"] == method]
    trained = [run for run in trained if run.labels["n"] in PUBLISHED_SIZES] or trained
    own = [run for run in trained if run.labels.get("backbone") == FINETUNED_IN.get(item)]
    return screenings + (own or trained)


def _screening(
    experiment: SubsetsExperiment,
    dataset: Dataset,
    backbone: BackboneSettings,
    features: Task,
    split: int,
) -> PlannedRun:
    """Split 0 is the dataset's own."""
    redrawn = {"split": split} if split else {}
    task = Task(
        "train",
        f"screen-{dataset.kind}-{backbone.model}",
        f"{__package__}.screen",
        {"C": experiment.C} | redrawn,
        {"features": features},
        cost=head_cost(dataset.train, feature_count(dataset, backbone), features.cost.disk_mb),
        step="subsets_screen",
        urgent=not split,
    )
    method = "resplit" if split else "screen"
    return PlannedRun(task, {"method": method, "backbone": backbone.label} | redrawn)


def _scorings(
    experiment: SubsetsExperiment, dataset: Dataset, backbone: BackboneSettings, features: Task
) -> Iterator[PlannedRun]:
    heads = head_cost(dataset.train, feature_count(dataset, backbone), features.cost.disk_mb)
    for score, size in product(experiment.rankers, trained_sizes(experiment, dataset)):
        count = min(comb(len(dataset.classes), size), experiment.candidates)
        own = is_plugin(score.score)
        settings: dict[str, Any] = {"score": {"module": score.score, "options": score.options}}
        settings |= {"size": size, "candidates": count, "sample_seed": experiment.sample_seed}
        settings |= {} if own else {"C": experiment.C}
        settings |= {"epsilon": experiment.epsilon} if score.score == "separability" else {}
        task = Task(
            "train",
            f"score-{dataset.kind}-{backbone.model}-{score.score}",
            f"{__package__}.scoring",
            settings,
            {"features": features},
            named_modules=((score.score,) if own else ()),
            cost=replace(heads, gflop=heads.gflop + SCORE_GFLOP * count),
            step="subsets_score",
            urgent=True,
        )
        labels = {"method": "score", "backbone": backbone.label, "score": score.label, "n": size}
        yield PlannedRun(task, labels)


def _choices(
    experiment: SubsetsExperiment, dataset: Dataset, scorings: Sequence[PlannedRun]
) -> Iterator[Choice]:
    for size in trained_sizes(experiment, dataset):
        drawn = sampled_subsets(
            len(dataset.classes), size, experiment.drawn, experiment.sample_seed
        )
        yield from (Choice(size, {"subset": subset}, {"subset": subset}) for subset in drawn)
    for subset in sorted(numbered(names, dataset) for names in experiment.named):
        yield Choice(len(subset), {"subset": subset}, {"named": subset})
    for run, rank in product(scorings, range(1, 1 + (experiment.top or 0))):
        labels = {"score": run.labels["score"], "ranked_by": run.labels["backbone"], "rank": rank}
        yield Choice(run.labels["n"], {"rank": rank}, labels, {"scores": run.task})


def _finetunings(
    experiment: SubsetsExperiment,
    dataset: Dataset,
    choices: Sequence[Choice],
    backbone: BackboneSettings,
    features: Task,
) -> Iterator[PlannedRun]:
    recipe, forward = experiment.finetune, size_of(backbone).forward_gflop(experiment.input_size)
    shared = {"recipe": recipe.model_dump(), "C": experiment.C} | _judging(experiment)
    for choice, seed in product(choices, listed(experiment.seeds)):
        task = Task(
            "train",
            f"finetune-{dataset.kind}-{backbone.model}",
            f"{__package__}.finetune",
            {**shared, **choice.settings, "seed": seed},
            {"features": features, **features.inputs, **choice.inputs},
            cost=replace(
                _cost(experiment, dataset, choice, recipe, forward, features.cost.disk_mb),
                weights_mb=size_of(backbone).weights_mb,
            ),
            step="subsets_finetune",
            cell=f"{backbone.model} on {choice.size} classes",
        )
        labels = _method("finetune", choice) | {"backbone": backbone.label, **choice.labels}
        yield PlannedRun(task, labels | {"seed": seed, "n": choice.size})


def _from_scratch(
    experiment: SubsetsExperiment, dataset: Dataset, choices: Sequence[Choice]
) -> Iterator[PlannedRun]:
    recipe = experiment.scratch
    network = plan_network(experiment, recipe.width, dataset)
    shared = {"recipe": recipe.model_dump()} | network.unusual_setting | _judging(experiment)
    for choice, seed in product(choices, listed(experiment.seeds)):
        task = Task(
            "train",
            f"scratch-{dataset.kind}-{network.name}-w{recipe.width}",
            f"{__package__}.scratch",
            {**shared, **choice.settings, "seed": seed},
            {"data": dataset.prepared, **choice.inputs},
            cost=replace(
                _cost(experiment, dataset, choice, recipe, network.gflop, 0),
                weights_mb=network.weights_mb,
            ),
            step="subsets_scratch",
            cell=f"{choice.size} classes",
        )
        labels = {**_method("scratch", choice), **choice.labels}
        yield PlannedRun(task, labels | {"n": choice.size, "seed": seed})


def _judging(experiment: SubsetsExperiment) -> dict[str, Any]:
    return {"left_out": True} if experiment.compares else {}


def _method(training: str, choice: Choice) -> dict[str, Any]:
    """Only a random sample of subsets may enter the thesis's correlations."""
    is_random = "subset" in choice.labels
    return {"method": training} if is_random else {"method": "picked", "training": training}


def _cost(
    experiment: SubsetsExperiment,
    dataset: Dataset,
    choice: Choice,
    recipe: Recipe,
    forward: float,
    features_mb: float,
) -> Cost:
    subset = choice.settings.get("subset")
    usual = choice.size * fmean(dataset.train)
    training = sum(dataset.train[label] for label in subset) if subset else usual
    measured = sum(dataset.test) + (2 * dataset.images if experiment.compares else 0)
    gflop = forward * (PASSES_PER_STEP * recipe.epochs * training + measured)
    memory_mb = dataset.prepared.cost.disk_mb + 2 * features_mb
    disk_mb = RECORD_MB + comb(choice.size, 2) * len(dataset.classes) / 1e6
    activations_mb, step_gflop = (
        run_activations_mb(forward, recipe),
        get_step_gflop(forward, recipe),
    )
    return Cost(gflop, memory_mb, disk_mb, activations_mb, batch_gflop=step_gflop)


STUDY = Study(
    __package__, [Kind(SubsetsExperiment, plan, __package__, problems)], REPRODUCIBLE, shown_in
)
