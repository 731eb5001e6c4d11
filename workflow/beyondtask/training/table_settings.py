"""What an experiment's settings come to when its samples are rows of a table, not images."""

from collections.abc import Iterator
from typing import Any

from beyondtask.models.settings import NO_BACKBONE, BackboneSettings
from beyondtask.own_code.plugins import is_plugin
from beyondtask.settings.base import Experiment
from beyondtask.training.settings import Recipe

_NO_AUGMENTATION = {"crop_padding": 0, "flip": False, "crop_area": 1.0, "jitter": 0.0}
_RAW = BackboneSettings(model=NO_BACKBONE)
_BACKBONES = {"backbone": _RAW, "backbones": (_RAW,)}


def table_problems(experiment: Experiment) -> Iterator[str]:
    for key in sorted(experiment.model_fields_set):
        value = getattr(experiment, key)
        if key in ("rotate", "input_size") or (key == "pretrained" and value):
            yield f"{key}: it is for images, and the dataset is a table"
        elif getattr(experiment, "pretrained", False):
            continue  # it has set other keys
        elif key == "model" and value and not is_plugin(value):
            yield f"{key}: it is for images, and the dataset is a table"
        elif key in _BACKBONES:
            backbones = value if isinstance(value, tuple) else [value]
            if any(backbone.model != NO_BACKBONE for backbone in backbones):
                yield f"{key}: the rows of a table are features already, so use `none`"
        elif isinstance(value, Recipe):
            for name in sorted(value.model_fields_set & _NO_AUGMENTATION.keys()):
                if getattr(value, name) != _NO_AUGMENTATION[name]:
                    yield f"{key}.{name}: it is for images, and the dataset is a table"


def for_a_table[Kind: Experiment](experiment: Kind) -> Kind:
    """Without the defaults that only suit images."""
    changes: dict[str, Any] = {}
    for key, value in experiment:
        if key in _BACKBONES and key not in experiment.model_fields_set:
            changes[key] = _BACKBONES[key]
        elif isinstance(value, Recipe):
            off = {k: v for k, v in _NO_AUGMENTATION.items() if k in type(value).model_fields}
            changes[key] = value.model_copy(update=off)
    # Unlike a copy, this does not count the changes as keys that the user set.
    return experiment.model_construct(experiment.model_fields_set, **dict(experiment) | changes)
