"""The results that a release put right. Nothing else in an upgrade makes a run train again."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from beyondtask.own_code.definitions import calls_eval
from beyondtask.own_code.plugins import is_plugin


class Task(Protocol):
    """What a correction may ask of a planned task."""

    @property
    def name(self) -> str: ...
    @property
    def step(self) -> str: ...
    @property
    def settings(self) -> Mapping[str, Any]: ...
    @property
    def context(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Correction:
    key: str  # stored in records and hashed into folder names, so it never changes
    release: str
    reason: str  # one sentence, which `plan` shows
    reaches: Callable[[Task], bool]  # whatever reads such a task is reached too
    adds: Collection[str] = ()  # keys, at any depth, that the settings of such a task then lacked


def without_keys(settings: Any, keys: Collection[str]) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {key: without_keys(value, keys) for key, value in settings.items() if key not in keys}


def _has_any(task: Task, keys: Collection[str]) -> bool:
    return without_keys(dict(task.settings), keys) != task.settings


def _is_released(task: Task, step: str) -> bool:
    return task.step == step and task.settings.get("protocol") == "released"


def _criterion(task: Task) -> str:
    criterion = task.settings.get("criterion")
    return criterion["module"] if isinstance(criterion, dict) else ""


def _sets_a_mode(task: Task) -> bool:
    return is_plugin(name := _criterion(task)) and calls_eval(name)


def _of_reading(key: str, release: str, reason: str) -> Correction:
    """It reaches only those datasets whose survey found that it changes what is read."""
    return Correction(key, release, reason, lambda task: key in task.context.get("corrected", ()))


_OF_IMAGES = ("sgd", "halved_share", "bare_stem")

CORRECTIONS: list[Correction] = [
    _of_reading(
        "deep-images",
        "0.2.0",
        "16-bit images that use little of their range lost their signal when cut to 8 bits.",
    ),
    _of_reading("row-numbers", "0.2.0", "a table's index or row numbers were used as a feature."),
    _of_reading("no-data", "0.2.0", "a scene's no-data values were taken for measurements."),
    Correction(
        "released-spirals",
        "0.3.0",
        "the author's spirals mirror each other, and he trains on the last, partial batch too.",
        lambda task: _is_released(task, "mixup_spirals"),
    ),
    Correction(
        "released-images",
        "0.3.0",
        "the author's λ, momentum and DenseNet were not those of `protocol: released`.",
        lambda task: task.step == "mixup_classification" and _has_any(task, _OF_IMAGES),
        _OF_IMAGES,
    ),
    Correction(
        "released-lipschitz",
        "0.3.0",
        "the author takes Q(D) on images that he standardises by fixed constants.",
        lambda task: task.step == "mixup_lipschitz" and "standardisation" in task.settings,
        ("standardisation",),
    ),
    Correction(
        "released-spectra",
        "0.3.0",
        "FIERCE's gradient, the transfer head and the scores were not those of the author's code.",
        lambda task: _is_released(task, "fierce_unmixing"),
        ("floor", "unscaled"),
    ),
    Correction(
        "released-ages",
        "0.3.0",
        "FIERCE's loss, the feature and the scores were not those of the author's code.",
        lambda task: _is_released(task, "fierce_continuous"),
        ("floor", "of_each_sample", "shift_first", "standardisation"),
    ),
    Correction(
        "released-few-shot",
        "0.3.0",
        "FIERCE's gradient, the optimiser and the crops were not those of the author's code.",
        lambda task: task.step == "fewshot_base" and "best_epoch" in task.settings,
        ("floor", "sgd", "one_move", "standardisation"),
    ),
    Correction(
        "frozen-teacher",
        "0.3.0",
        "what your own loss put in evaluation mode was put back in training mode.",
        _sets_a_mode,
    ),
    _of_reading("copies", "0.3.0", "copies of one sample could lie on both sides of a split."),
    _of_reading("fourth-band", "0.3.0", "an image's fourth band was misread."),
    _of_reading("rounding", "0.3.0", "the rounding errors of a constant column were a feature."),
    Correction(
        "adamixup-collapse",
        "0.3.0",
        "AdaMixup's policy often ran to λ = 0 or 1 in the first epochs, and then mixed nothing.",
        lambda task: _criterion(task) == "beyondtask.training.criteria.adamixup",
    ),
]
