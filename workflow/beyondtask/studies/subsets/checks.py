"""What an experiment comes to on its dataset, and what is wrong or unwise in that."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from math import comb

from beyondtask.data.declared.settings import USERS_KINDS
from beyondtask.data.planned import Dataset
from beyondtask.errors import suggest
from beyondtask.models.settings import NO_BACKBONE, BackboneSettings
from beyondtask.settings.seeds import listed
from beyondtask.studies.subsets.sampling import MOST_SCREENED, Subset
from beyondtask.studies.subsets.settings import SubsetsExperiment
from beyondtask.training.plan import MOST_RUNS

MOST_CLASSES = 256
MOST_HASSE_CLASSES = 6
USUAL_SPLITS, MOST_CLASSES_RESPLIT = 20, 50
FEWEST_LEFT_OUT = 2  # classes, and held-out samples in each


def sizes_of(experiment: SubsetsExperiment, dataset: Dataset) -> list[int]:
    """By default the thesis's 2 to 8, as far as there are not too many subsets to screen."""
    classes = len(dataset.classes)
    default = [n for n in range(2, min(8, classes) + 1) if comb(classes, n) <= MOST_SCREENED]
    return sorted(experiment.sizes or {*default, *(experiment.train_sizes or ())})


def problems(experiment: SubsetsExperiment, dataset: Dataset) -> Iterator[str]:
    """What is wrong with an experiment, given its dataset, as `key: problem`."""
    classes, sizes = len(dataset.classes), sizes_of(experiment, dataset)
    if classes > MOST_CLASSES:
        yield f"dataset: it has {classes} classes, and this study takes at most {MOST_CLASSES}"
        return
    key = "sizes" if experiment.sizes else "train_sizes"
    for size in sizes:
        if size > classes:
            yield (
                f"{key}: {size} is more than the {classes} classes of {experiment.dataset!r}: "
                f"the nearest valid choice is {classes}"
            )
        elif _count(classes, size, experiment.sample) > MOST_SCREENED:
            yield (
                f"{key}: {classes} classes have {comb(classes, size):.3g} subsets of {size}; "
                f"set `sample` to at most {MOST_SCREENED:,} to draw some"
            )
    for size in experiment.train_sizes or ():
        if size not in sizes:
            nearest = min(sizes, key=lambda valid: abs(valid - size))
            yield f"train_sizes: {size} is not in `sizes`: the nearest valid choice is {nearest}"

    picked = (experiment.top or 0) * len(experiment.rankers) * len(experiment.backbones)
    subsets = sum(
        picked + _count(classes, n, experiment.drawn) for n in trained_sizes(experiment, dataset)
    )
    per_subset = len(finetuned(experiment)) + ("scratch" in experiment.train)
    if (runs := subsets * per_subset * len(listed(experiment.seeds))) > MOST_RUNS:
        yield f"train: that is {runs:,} runs, and the limit is {MOST_RUNS:,}; set `sample`"
    if "finetune" in experiment.train and not finetuned(experiment):
        yield "train: `finetune` needs a backbone other than `none`"
    labels = [backbone.label.casefold() for backbone in experiment.backbones]
    if len(set(labels)) < len(labels):
        yield "backbones: two have the same name; tell them apart with `name`"
    if experiment.hasse and not 2 <= len(experiment.hasse) <= MOST_HASSE_CLASSES:
        yield f"hasse: list 2 to {MOST_HASSE_CLASSES} classes"
    named = [name for names in experiment.named for name in names]
    for key, names in (("hasse", experiment.hasse), ("named", named)):
        for name in dict.fromkeys(_composed(names)):
            if name not in dataset.classes:
                yield f"{key}: unknown class {name!r}: {suggest(name, dataset.classes)}"
    yield from _choice_problems(experiment, dataset)


def _choice_problems(experiment: SubsetsExperiment, dataset: Dataset) -> Iterator[str]:
    classes, sizes = len(dataset.classes), trained_sizes(experiment, dataset)
    for key in ("top", "named"):
        if getattr(experiment, key) and not experiment.train:
            yield f"{key}: it says what to train, so add `train: scratch` or `train: finetune`"
    if "model" in experiment.model_fields_set and "scratch" not in experiment.train:
        yield "model: it is for `train: scratch`. Frozen networks go under `backbones`"
    if len({frozenset(names) for names in experiment.named}) < len(experiment.named):
        yield "named: two lists have the same classes"
    if len({score.label for score in experiment.scores}) < len(experiment.scores):
        yield "scores: two have the same name; tell them apart with `name`"
    if experiment.rankers and min(dataset.train) < 2:
        yield "scores: they halve the training samples, and a class has only one"
    for size in sizes if experiment.rankers else ():
        ranked = _count(classes, size, experiment.candidates)
        trained = _count(classes, size, experiment.drawn) if experiment.train else 0
        if max(trained, experiment.top or 0) > ranked:
            key = "sample" if trained > ranked else "top"
            yield f"{key}: it is more than the {ranked:,} `candidates` of {size} that are ranked"
    if experiment.compares:
        largest = max([*(sizes if experiment.drawn != 0 else ()), *map(len, experiment.named)])
        if classes - largest < FEWEST_LEFT_OUT:
            yield (
                f"train_sizes: a subset is judged on the classes that it leaves out, so it may "
                f"have at most {classes - FEWEST_LEFT_OUT} of the {classes}, not {largest}"
            )
        if min(dataset.test) < FEWEST_LEFT_OUT:
            yield "dataset: an episode needs two held-out samples of each class"


def too_few_held_out(epsilon: float, dataset: Dataset) -> list[str]:
    """A warning, if the 95% interval of a pair's error is wider on each side than ε itself."""
    needed, least = math.ceil(1.96**2 * (1 - epsilon) / (2 * epsilon)), min(dataset.test)
    warning = (
        f"WARNING: a class has only {least} held-out sample(s), and it takes {needed} to tell an "
        f"error of ε = {epsilon:g} from none or from twice that. Much of the ranking is chance: "
        "add samples, or raise `epsilon`"
    )
    return [warning] if least < needed else []


def splits_of(experiment: SubsetsExperiment, dataset: Dataset) -> int:
    """A split that came with the data may keep patients or sites apart, so it is not redrawn."""
    is_ours = dataset.kind in USERS_KINDS and dataset.prepared.settings["test_fraction"]
    is_redrawn = is_ours and len(dataset.classes) <= MOST_CLASSES_RESPLIT
    return experiment.splits or (USUAL_SPLITS if is_redrawn else 1)


def trained_sizes(experiment: SubsetsExperiment, dataset: Dataset) -> list[int]:
    """Those at which subsets are drawn, and scored. By default, none that leaves too few out."""
    left_out = FEWEST_LEFT_OUT if experiment.compares and not experiment.sizes else 0
    most = len(dataset.classes) - left_out
    usual = [size for size in sizes_of(experiment, dataset) if size <= max(most, 2)]
    return sorted(experiment.train_sizes or usual)


def numbered(names: Iterable[str], dataset: Dataset) -> Subset:
    return tuple(sorted(map(dataset.classes.index, _composed(names))))


def finetuned(experiment: SubsetsExperiment) -> list[BackboneSettings]:
    if "finetune" not in experiment.train:
        return []
    return [backbone for backbone in experiment.backbones if backbone.model != NO_BACKBONE]


def _count(classes: int, size: int, sample: int | None) -> int:
    return comb(classes, size) if sample is None else min(comb(classes, size), sample)


def _composed(names: Iterable[str]) -> list[str]:
    return [unicodedata.normalize("NFC", name) for name in names]
