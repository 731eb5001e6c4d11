"""Job: train on all the training samples, with the value of a sweep that did best in its trials."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from torch import nn

from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.store.identifiers import module_of
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel


def build(work: Work) -> Training | dict[str, Any]:
    own = work.task
    chosen = min(range(own.settings["candidates"]), key=lambda at: _standing(own, at))
    if math.isinf(_standing(own, chosen)[1]):
        return {"diverged": True}
    work.task = replace(own, settings=_settings_of(own.settings, chosen))
    try:
        training = module_of(own.settings["job"]).build(work)
    finally:
        work.task = own
    return replace(training, finish=lambda outcome: training.finish(outcome) | {"chosen": chosen})


def restore(saved: SavedModel) -> nn.Module:
    settings = _settings_of(saved.settings, saved.result["chosen"])
    return module_of(saved.settings["job"]).restore(replace(saved, settings=settings))


def _standing(task: TaskSpec, candidate: int) -> tuple[int, float]:
    """How often it diverged, and then its mean error on the validation samples."""
    names = [name for name in task.inputs if name.startswith(f"trial_{candidate}_")]
    results = [task.input(name).result for name in names]
    key = f"validation_{task.settings['chosen_by']}"
    errors = [one.get("measures", one)[key] for one in results if not one["diverged"]]
    return len(names) - len(errors), round(fmean(errors), 9) if errors else math.inf


def _settings_of(settings: Mapping[str, Any], candidate: int) -> dict[str, Any]:
    trial = settings[f"trial_{candidate}_0"]
    return {key: trial[key] for key in trial if key != "validation_fraction"} | {
        "seed": settings["seed"]
    }
