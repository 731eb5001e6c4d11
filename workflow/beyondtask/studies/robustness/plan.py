"""The runs of each item. A run measures one method, at one or more `points` of its item's axis."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import comb
from typing import Any

from beyondtask.data.planned import Dataset
from beyondtask.errors import InputError
from beyondtask.models.plan import plan_network
from beyondtask.planner.tasks import (
    UNRELATED,
    Cost,
    ExperimentPlan,
    PlannedRun,
    Related,
    TableNames,
    Task,
)
from beyondtask.settings.seeds import listed
from beyondtask.studies.experiments import Kind
from beyondtask.studies.robustness.settings import RobustnessExperiment
from beyondtask.studies.study import Study
from beyondtask.training.criteria.settings import Method
from beyondtask.training.plan import MOST_RUNS, PASSES_PER_STEP

MOST_INPUTS = 100_000  # values in a sample
MOST_CLASSES_COMPARED = 50
DENSE_SLOWDOWN = 4  # small products keep a device far less busy than convolutions do
PROGRAM_GFLOP = 10  # a mixed-integer program, as the arithmetic that would take as long
RECORD_MB = 0.02
USUAL_WIDTH = 64
COMPARED = ("cross-entropy", "Mixup", "Local Mixup", "label smoothing", "FIERCE")
UNHASHED = ("beta", "pairing", "classes", "normalize")  # left at their defaults, in stored runs too
# The settings that only some items read.
KEYS = {
    "model": ["criteria", "outliers", "noisy_labels"],
    "subsets": ["predictors"],
    "ensemble_sizes": ["ensembles"],
    "small": ["ensembles", "certificates"],
    **{key: ["double_descent"] for key in ("widths", "descent_samples", "descent_epochs")},
    **{key: ["outliers"] for key in ("known_outliers", "unseen_outliers")},
    "noise_levels": ["denoising"],
    "wrong_shares": ["noisy_labels"],
    "copies": ["noisy_targets"],
    **{key: ["certificates"] for key in ("radii", "exact_samples")},
}


def items_of(experiment: RobustnessExperiment) -> list[str]:
    """By default, `subsets` adds `predictors` to the others."""
    implied = experiment.subsets and "items" not in experiment.model_fields_set
    return sorted({*experiment.items, *(["predictors"] if implied else [])})


def problems(experiment: RobustnessExperiment, dataset: Dataset) -> Iterator[str]:
    items = items_of(experiment)
    for key in sorted(experiment.model_fields_set & KEYS.keys()):
        if set(KEYS[key]).isdisjoint(items):
            yield f"{key}: it is for `{KEYS[key][0]}`, which is not among the `items`"
    if "predictors" in items and not experiment.subsets:
        yield "items: `predictors` needs `subsets`, the name of an experiment to compare with"
    if "predictors" in items and (
        len(dataset.classes) > MOST_CLASSES_COMPARED or min(dataset.train) < 4
    ):
        yield f"dataset: `predictors` takes up to {MOST_CLASSES_COMPARED} classes, of 4+ samples"
    if "criteria" in items and len(set(_groups(dataset))) == len(dataset.classes):
        yield "items: `criteria` needs more classes than groups, so at least three"
    if items != ["predictors"] and (inputs := dataset.channels * dataset.size**2) > MOST_INPUTS:
        yield f"dataset: a dense network takes {MOST_INPUTS:,} values, not {inputs:,}. Lower `size`"
    if experiment.recipe.flip or experiment.recipe.crop_padding:
        yield "recipe: this study has no crops or flips"
    names = [experiment.dataset, *experiment.other_datasets.values()]
    if len(set(names)) < len(names):
        yield "unseen_outliers: the dataset and its two kinds of outliers must all differ"
    lists = (experiment.wrong_shares, experiment.widths, experiment.copies)
    if (runs := len(listed(experiment.seeds)) * (30 + 10 * sum(map(len, lists)))) > MOST_RUNS:
        yield f"seeds: that is up to {runs:,} runs, and the limit is {MOST_RUNS:,}"


def plan(
    experiment: RobustnessExperiment,
    dataset: Dataset,
    *,
    related: Related = UNRELATED,
) -> ExperimentPlan:
    for key, other in related.datasets.items():
        if other.is_table != dataset.is_table or (
            other.is_table and other.channels != dataset.channels
        ):
            raise InputError(f"`{key}` must be images too, or a table with as many features.")
    planner = _Items(experiment, dataset, related)
    runs = [run for item in items_of(experiment) for run in getattr(planner, item)()]
    joined = related.plan.table_settings["classes"] if related.plan else None
    items = {run.labels["item"] for run in runs}
    tables = TableNames(tuple(sorted(items)), ("runs",))
    if items - {"predictors"}:
        tables += TableNames(plain=("seeds",))
    if "predictors" in items:
        tables += TableNames(plain=("scores", "cell_runs"))
    return ExperimentPlan(runs, tables, {"classes": joined})


def _groups(dataset: Dataset) -> list[int]:
    """Each class's coarse label: the dataset's own, or else whether its number is odd."""
    groups = dataset.groups or {}
    number = {name: at for at, group in enumerate(sorted(groups)) for name in groups[group]}
    return [number.get(name, at % 2) for at, name in enumerate(dataset.classes)]


@dataclass(frozen=True)
class _Items:
    experiment: RobustnessExperiment
    dataset: Dataset
    related: Related

    def predictors(self) -> Iterator[PlannedRun]:
        assert self.related.plan
        runs = self.related.plan.runs
        if not (subsets := sorted({r.labels["subset"] for r in runs if "subset" in r.labels})):
            raise InputError(f"subsets.{self.experiment.subsets} trains nothing. Give it `train`.")
        for screening in (run for run in runs if run.labels["method"] == "screen"):
            features = screening.task.inputs["features"]
            comparisons = len(subsets) + comb(len(self.dataset.classes), 2)
            megabytes = features.cost.disk_mb
            task = Task(
                "train",
                f"predictors-{self.dataset.kind}",
                f"{__package__}.items.predictors",
                {"subsets": subsets},
                {"features": features},
                cost=Cost(comparisons * megabytes, 4 * megabytes + 1000, RECORD_MB),
                step="robustness_predictors",
            )
            yield PlannedRun(task, {"item": "predictors", "method": screening.labels["backbone"]})

    def criteria(self) -> Iterator[PlannedRun]:
        for method in ("cross-entropy", "squared error", "triplet", "FIERCE"):
            yield from self._runs("criteria", method, {"groups": _groups(self.dataset)})

    def ensembles(self) -> Iterator[PlannedRun]:
        sizes, small = sorted(self.experiment.ensemble_sizes), {"hidden": [self.experiment.small]}
        teachers = list(self._runs("ensembles", "ensemble", {}, sizes, work=sizes[-1]))
        yield from teachers
        yield from self._runs("distillation", "without a teacher", small)
        yield from self._runs("distillation", "with a teacher", small, teachers=teachers)

    def double_descent(self) -> Iterator[PlannedRun]:
        experiment = self.experiment
        samples = min(experiment.descent_samples, sum(self.dataset.train))
        recipe = experiment.recipe.model_dump() | {"epochs": experiment.descent_epochs}
        for width in sorted(experiment.widths):
            settings = {"hidden": [width], "samples": samples, "recipe": recipe}
            yield from self._runs("double_descent", "two networks", settings, [width], work=2)

    def outliers(self) -> Iterator[PlannedRun]:
        inputs = {key: other.prepared for key, other in self.related.datasets.items()}
        unseen = {key: task for key, task in inputs.items() if key == "unseen_outliers"}
        for method, exposed in product(COMPARED, (0, 1)):
            used = inputs if exposed else unseen
            yield from self._runs("outliers", method, {}, [exposed], 1 + exposed, used)

    def denoising(self) -> Iterator[PlannedRun]:
        for method in ("supervised", "auto-encoder", "denoising auto-encoder"):
            levels = sorted(self.experiment.noise_levels)
            yield from self._runs("denoising", method, {"features": method}, levels)

    def noisy_labels(self) -> Iterator[PlannedRun]:
        total, shares = sum(self.dataset.train), sorted(self.experiment.wrong_shares)
        recipe = self.experiment.recipe
        for method, part, share in product(COMPARED, (0.25, 1), shares):
            # Equal steps, or fewer right labels would also mean less training.
            longer = recipe.model_dump() | {"epochs": round(recipe.epochs / part)}
            settings = {"samples": max(2, int(part * total)), "recipe": longer}
            for run in self._runs("noisy_labels", method, settings, [share]):
                yield PlannedRun(run.task, {**run.labels, "part": part})

    def noisy_targets(self) -> Iterator[PlannedRun]:
        for copies, seed in product(sorted(self.experiment.copies), listed(self.experiment.seeds)):
            settings = {"points": [copies], "seed": seed}
            module, cost = (
                f"{__package__}.items.noisy_targets",
                Cost(100 + 2 * copies, 0, RECORD_MB),
            )
            task = Task(
                "train", "noisy_targets", module, settings, cost=cost, step="robustness_items"
            )
            yield PlannedRun(task, {"item": "noisy_targets", "method": "network"} | settings)

    def certificates(self) -> Iterator[PlannedRun]:
        experiment = self.experiment
        settings = {"hidden": [experiment.small], "exact_samples": experiment.exact_samples}
        for method in COMPARED[:3]:
            yield from self._runs("certificates", method, settings, sorted(experiment.radii))

    def _criterion(self, method: str) -> dict[str, Any] | None:
        named = {
            "cross-entropy": Method(criterion="cross_entropy"),
            "Mixup": Method(criterion="mixup"),
            "Local Mixup": Method(criterion="local_mixup", alpha=(self.experiment.alpha,)),
            "label smoothing": Method(criterion="label_smoothing"),
            "FIERCE": Method(criterion="fierce", weight=(self.experiment.weight,)),
            "squared error": Method(criterion="squared_error"),
            "triplet": Method(criterion="triplet"),
        }.get(method)
        if not named:
            return None
        setting = named.variants()[0].setting
        options = {k: v for k, v in setting["options"].items() if k not in UNHASHED}
        return setting | {"options": options}

    def _runs(
        self,
        item: str,
        method: str,
        own: Mapping[str, Any],
        points: Sequence[float] = (0,),
        work: float = 1,
        inputs: Mapping[str, Task] | None = None,
        teachers: Sequence[PlannedRun] = (),
    ) -> Iterator[PlannedRun]:
        experiment, dataset, criterion = self.experiment, self.dataset, self._criterion(method)
        settings: dict[str, Any] = {"hidden": [experiment.hidden] * 2, "points": list(points)}
        settings |= {"recipe": experiment.recipe.model_dump(), "criterion": criterion, **own}
        cost, name = self._cost(settings, work), f"{item}-{dataset.kind}"
        if experiment.model and item in KEYS["model"]:
            network = plan_network(experiment, USUAL_WIDTH, dataset)
            settings["model"], name = network.setting, f"{name}-{network.name}"
            cost = self._cost(settings, work, network.gflop)
        for place, seed in enumerate(listed(experiment.seeds)):
            teacher = {"teacher": teachers[place].task} if teachers else {}
            task = Task(
                "train",
                name,
                f"{__package__}.items.{item}",
                settings | {"seed": seed},
                {"data": dataset.prepared, **(inputs or {}), **teacher},
                cost=cost,
                step="robustness_distil" if teachers else "robustness_items",
                wants_gpu=item != "certificates",  # the mixed-integer programs are most of it
            )
            labels = {"item": item, "method": method, "samples": own.get("samples")}
            yield PlannedRun(task, labels | {"points": list(points), "seed": seed})

    def _cost(self, settings: Mapping[str, Any], networks: float, forward: float = 0) -> Cost:
        dataset, width = self.dataset, settings["hidden"][0]
        values, samples = dataset.channels * dataset.size**2, sum(dataset.train)
        forward = forward or DENSE_SLOWDOWN * 2e-9 * (width * (values + width) + 20_000)
        passes = PASSES_PER_STEP * settings["recipe"]["epochs"] * settings.get("samples", samples)
        programs = settings.get("exact_samples", 0) * len(settings["points"])
        inputs_mb = 4e-6 * values * dataset.images
        gflop = networks * forward * passes + PROGRAM_GFLOP * programs
        step_gflop = PASSES_PER_STEP * forward * settings["recipe"]["batch_size"]
        return Cost(gflop, 3 * inputs_mb, RECORD_MB, networks * inputs_mb, batch_gflop=step_gflop)


STUDY = Study(__package__, [Kind(RobustnessExperiment, plan, __package__, problems)])
