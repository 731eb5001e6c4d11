"""Job: train a network and its pair heads from scratch on one subset (Section 5.4.2)."""

from collections.abc import Mapping
from math import comb
from typing import Any

from torch import Tensor, nn

from beyondtask.models.normalise import Normalise
from beyondtask.models.usual import usual_body
from beyondtask.pipeline.work import Work
from beyondtask.studies.subsets.settings import Scratch
from beyondtask.studies.subsets.subset_training import head_names, subset_of, subset_training
from beyondtask.training.devices import claim_device, seeded
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel


class Network(nn.Sequential):
    """The standardisation, the body and the heads."""

    def __init__(self, settings: Mapping[str, Any], facts: Mapping[str, Any], heads: int) -> None:
        body, dim = usual_body(facts, settings["recipe"]["width"], settings.get("model"))
        super().__init__(Normalise(facts["mean"], facts["std"]), body, nn.Linear(dim, heads))

    def features(self, images: Tensor) -> Tensor:
        return self[1](self[0](images))


def build(work: Work) -> Training:
    settings, facts = work.task.settings, work.task.input("data").result
    device, recipe = claim_device(work), Scratch.model_validate(settings["recipe"])
    with seeded(settings["seed"], device):
        model = Network(settings, facts, comb(len(subset_of(work.task)), 2))
    return subset_training(model, recipe, device, work, fusable=model[1])


def restore(saved: SavedModel) -> Network:
    names = head_names(saved)
    return saved.into(Network(saved.settings, saved.facts, len(names)), names)
