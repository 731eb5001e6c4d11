"""Plan a comparison: each method on each split and seed, and the trials that choose among them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

from pydantic import ValidationError

from beyondtask.analysis.design import FINAL, TRIAL, Design, tuned_label
from beyondtask.data.declared.settings import USERS_KINDS, Images, Regression
from beyondtask.data.planned import Dataset, Scene
from beyondtask.models.plan import NATIVE_SIZE
from beyondtask.planner.tasks import PlannedRun, TableNames, Task
from beyondtask.settings.seeds import listed
from beyondtask.training.comparing.settings import Validated
from beyondtask.training.criteria.settings import PROBE, Method, Variant
from beyondtask.training.plan import MOST_RUNS

USUAL_SPLITS, USUAL_FRACTION = 5, 0.2
MOST_TRIAL_SEEDS = 3  # so that further seeds change no choice, and train nothing again
LATER_SEEDS = 10_000  # those of further splits come after any that `seeds` can give
REFIT = "beyondtask.training.comparing.refit"
TABLES = TableNames(("comparisons",), ("answers", "standings"))

Data = Dataset | Scene


@dataclass(frozen=True)
class Repeat:
    split: int
    seed: int
    dataset: Any


def is_own(experiment: Any, dataset: Data) -> bool:
    """Whether the answer matters for this data itself, and not as a stand-in for the thesis's."""
    follows_thesis = experiment.reproduces or getattr(experiment, "is_released", False)
    return dataset.kind in USERS_KINDS and not follows_thesis


def methods_of(experiment: Any) -> dict[str, Method]:
    """By name, so that the order of keys in the configuration changes nothing."""
    methods = dict(sorted(experiment.methods.items()))
    has_probe = any(method.criterion == PROBE for method in methods.values())
    if getattr(experiment, "pretrained", False) and not has_probe:
        methods.setdefault("linear probe", Method(criterion=PROBE))
    return methods


def problems(experiment: Any, dataset: Data, *, is_drawn: bool | None = None) -> Iterator[str]:
    on_images = isinstance(dataset, Dataset) and not dataset.is_table
    variants, methods = {}, methods_of(experiment)
    for name, method in methods.items():
        try:
            variants[name] = [one.settings for one in method.variants(experiment.recipe)]
        except ValueError as error:
            yield f"methods.{name}.recipe: {_in_words(error)}"
        moves = any(method.recipe.get(key) for key in ("crop_padding", "flip", "jitter"))
        if (method.needs_images or moves) and not on_images:
            yield f"methods.{name}: {'its recipe' if moves else method.criterion} is for images"
        if method.criterion == PROBE and not getattr(experiment, "pretrained", False):
            yield f"methods.{name}: a linear probe needs `pretrained`"
    for (one, first), (other, second) in combinations(variants.items(), 2):
        if first == second or (first[0] == second[0] and not methods[one].graph):
            yield f"methods: {one!r} and {other!r} are the same, apart from any sweep"
    repeats = len(listed(experiment.seeds)) + (experiment.splits or 1) - 1
    if (runs := repeats * sum(map(len, variants.values()))) > MOST_RUNS:
        yield f"seeds: that is {runs:,} runs, and the limit is {MOST_RUNS:,}"
    if (experiment.splits or 1) > 1 and not (_is_drawn(dataset) if is_drawn is None else is_drawn):
        yield "splits: the split is given, so it cannot be drawn again"
    is_asked = isinstance(experiment, Validated) and (
        experiment.validation_fraction or experiment.choose in ("methods", "values")
    )
    if is_asked and not _has_spare(dataset):
        yield "validation_fraction: no class has a training sample to spare"


def _in_words(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    [first, *_] = error.errors()
    words = first["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return ": ".join([*map(str, first["loc"]), words])


def _is_drawn(dataset: Data) -> bool:
    return bool(dataset.prepared.settings["test_fraction"])


def _has_spare(dataset: Data) -> bool:
    return isinstance(dataset, Scene) or max(dataset.train) > 1


def as_large_as_needed(experiment: Any, dataset: Any) -> Any:
    """A pretrained network gets photographs at its own size, unless the dataset gives one."""
    given = dataset.settings
    is_free = isinstance(given, Images | Regression) and "size" not in given.model_fields_set
    if is_free and getattr(experiment, "pretrained", False):
        return dataset.replanned(size=experiment.input_size or NATIVE_SIZE)
    return dataset


def splits_of(experiment: Any, dataset: Data, *, is_drawn: bool) -> int:
    return experiment.splits or (USUAL_SPLITS if is_drawn and is_own(experiment, dataset) else 1)


def repeats_of(experiment: Any, datasets: Sequence[Any]) -> list[Repeat]:
    """`datasets` has one for each split."""
    first = [Repeat(0, seed, datasets[0]) for seed in listed(experiment.seeds)]
    return first + [Repeat(n, LATER_SEEDS + n, datasets[n]) for n in range(1, len(datasets))]


def repeat_labels(repeat: Repeat, design: Design) -> dict[str, int]:
    return ({"split": repeat.split} if design.splits > 1 else {}) | {"seed": repeat.seed}


class Comparison:
    """Of methods that are scored on the held-out samples of `dataset`."""

    def __init__(self, experiment: Any, dataset: Any) -> None:
        self._experiment, dataset = experiment, as_large_as_needed(experiment, dataset)
        splits = splits_of(experiment, dataset, is_drawn=_is_drawn(dataset))
        seeds = ((dataset.settings.seed + n) % 2**32 for n in range(1, splits))
        self.datasets = [dataset, *(dataset.replanned(seed=seed) for seed in seeds)]
        self._choose, self._fraction = self._choice(dataset), experiment.validation_fraction
        if self._choose != "nothing":
            self._fraction = self._fraction or USUAL_FRACTION
        training, held_out = dataset.sizes
        self.design = Design(
            splits,
            overlap=held_out / training if splits > 1 else 0,
            held_out=0 if experiment.reproduces and splits == 1 else held_out,
            is_validated=bool(self._fraction),
            refits=self._choose != "nothing",
            keeps_weights=experiment.keep_weights,
        )

    @property
    def table_settings(self) -> dict[str, Any]:
        return {"design": asdict(self.design)}

    def _choice(self, dataset: Data) -> str:
        """`nothing` also where each run has its own validation samples, as in the
        thesis's preset.
        """
        experiment = self._experiment
        if not isinstance(experiment, Validated):
            return "nothing"
        if experiment.choose:
            return experiment.choose
        if is_own(experiment, dataset) and _has_spare(dataset):
            return "methods"
        is_asked = experiment.validation_fraction and not self._experiment.reproduces
        return "values" if is_asked else "nothing"

    def runs(
        self,
        methods: Mapping[str, Method],
        task_of: Callable[[Method, Variant, Repeat], Task],
        labels_of: Callable[[Method, Mapping[str, Any]], dict[str, Any]],
        choices: Mapping[str, str],
    ) -> list[PlannedRun]:
        """`choices` names the measure by which each is made. Runs that are reported come first."""
        reported, trials = list[PlannedRun](), list[PlannedRun]()
        for name, method in methods.items():
            variants = method.variants(self._experiment.recipe)
            labels = [{"method": name} | labels_of(method, one.labels) for one in variants]
            repeats = repeats_of(self._experiment, self.datasets)
            every = {one.seed: one for one in (*repeats, *self._trials)}.values()
            tasks = {one.seed: [task_of(method, v, one) for v in variants] for one in every}
            is_swept = len(variants) > 1
            if not self.design.refits:
                reported += (
                    self._run(self._validated(tasks[one.seed][at]), own, one)
                    for at, own in enumerate(labels)
                    for one in repeats
                )
                continue
            is_tried = is_swept or self._choose == "methods"
            tried = self._trials if is_tried else []
            on_trial = {one.seed: list(map(self._validated, tasks[one.seed])) for one in tried}
            trials += (
                self._run(on_trial[one.seed][at], own | {"stage": TRIAL}, one)
                for at, own in enumerate(labels)
                for one in tried
            )
            if not is_swept:
                final = labels[0] | {"stage": FINAL}
                reported += (self._run(tasks[one.seed][0], final, one) for one in repeats)
            for choice, measure in choices.items() if is_swept else ():
                unknown = dict.fromkeys(
                    labels[0].keys() & {"weight", "smoothing", "anchors", "value"}
                )
                final = labels[0] | unknown | {"parameter": "", "stage": FINAL}
                for one in repeats:
                    read = [on_trial[other.seed] for other in tried if other.split == one.split]
                    task = _refit(tasks[one.seed], read, measure)
                    reported.append(self._run(task, final | {"tuned": tuned_label(choice)}, one))
        return reported + trials

    @cached_property
    def _trials(self) -> list[Repeat]:
        """At the first seeds, whichever are listed, so that two folders make the same choice."""
        count = min(MOST_TRIAL_SEEDS, 1 + max(listed(self._experiment.seeds)))
        counted = self._experiment.model_copy(update={"seeds": count})
        return repeats_of(counted, self.datasets) if self.design.refits else []

    def _run(self, task: Task, labels: dict[str, Any], repeat: Repeat) -> PlannedRun:
        return PlannedRun(task, labels | repeat_labels(repeat, self.design))

    def _validated(self, task: Task) -> Task:
        if not self._fraction:
            return task
        settings = {**task.settings, "validation_fraction": self._fraction}
        return replace(task, settings=settings, is_trial=self.design.refits)


def _refit(candidates: Sequence[Task], trials: Sequence[Sequence[Task]], measure: str) -> Task:
    """The run of whichever candidate did best in its trials, which only its job can know.

    `trials` has one for each candidate, at each of their seeds.
    """
    dearest = max(candidates, key=lambda task: task.cost.gflop)
    settings = {key: dearest.settings[key] for key in dearest.settings if key != "penalty"}
    del settings["criterion"]
    settings |= {"job": dearest.module, "chosen_by": measure, "candidates": len(candidates)}
    read = {
        f"trial_{at}_{number}": task
        for number, own in enumerate(trials)
        for at, task in enumerate(own)
    }
    inputs = {**dearest.inputs, **read}
    return replace(dearest, module=REFIT, settings=settings, inputs=inputs, step="refit")
