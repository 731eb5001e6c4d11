"""What the author's code does to images: his Fashion-MNIST script, or his CIFAR-10 notebook."""

from typing import Any

from beyondtask.data.declared.standardisation import released_standardisation
from beyondtask.data.planned import Dataset
from beyondtask.training.settings import Recipe

DENSENET = "beyondtask.models.densenet"


def handling_of(dataset: Dataset, recipe: Recipe, model: dict[str, Any]) -> dict[str, Any]:
    """A run's further settings. With none, it is the same run under both protocols."""
    settings = released_standardisation(dataset.kind, among=("cifar10", "fashion_mnist"))
    if recipe.crop_padding or recipe.flip:
        settings["one_move"] = True
    if dataset.kind != "fashion_mnist" and (recipe.optimizer, recipe.schedule) == ("sgd", "step"):
        settings["sgd"] = {"restarts": True}
    if model["module"] == DENSENET:
        settings["model"] = model | {"options": model["options"] | {"bare_stem": True}}
    return settings


def weighing_on(dataset: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    """The criterion's options. Only Mixup and the exponential graph are in that code."""
    if options.get("graph") not in ("complete", "exponential"):
        return options
    if dataset.kind == "fashion_mnist":  # the script replaces its weights by ones
        kept = (key for key in options if key not in ("alpha", "locality"))
        return {key: options[key] for key in kept} | {"graph": "complete"}
    sampled = {"pairing": "sampled"} if options["graph"] == "exponential" else {}
    return options | sampled | {"halved_share": True}
