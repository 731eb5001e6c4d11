"""Job: start from a subset's fitted heads, then train the whole backbone (Section 5.3.3)."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from beyondtask.data.feeding.features import standardisation, standardised_features
from beyondtask.methods.pairwise_logistic import fit_pair_heads
from beyondtask.models.backbone import Backbone, batch_norms
from beyondtask.pipeline.work import Work
from beyondtask.studies.subsets.settings import Finetune
from beyondtask.studies.subsets.subset_training import head_names, subset_of, subset_training
from beyondtask.training.devices import claim_device
from beyondtask.training.engine import Training
from beyondtask.training.saved_model import SavedModel


class BackboneWithHeads(nn.Module):
    """Until it is trained, this gives the scores that screening measured."""

    mean: Tensor
    scale: Tensor

    def __init__(
        self, backbone: Backbone, values: Mapping[str, Tensor], *, frozen_statistics: bool
    ) -> None:
        super().__init__()
        self.backbone, self.frozen_statistics = backbone, frozen_statistics
        self.register_buffer("mean", values["mean"])
        self.register_buffer("scale", values["scale"])
        self.weight, self.bias = nn.Parameter(values["weight"]), nn.Parameter(values["bias"])

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_statistics:
            for norm in batch_norms(self):  # their scales and shifts are still trained
                norm.eval()
        return self

    def features(self, images: Tensor) -> Tensor:
        return (self.backbone(images).float() - self.mean) / self.scale

    def forward(self, images: Tensor) -> Tensor:
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):
            return torch.addmm(self.bias, features, self.weight.T)


def build(work: Work) -> Training:
    settings, features, device = work.task.settings, work.task.input("features"), claim_device(work)
    recipe = Finetune.model_validate(settings["recipe"])
    backbone = Backbone.fetched(work.task.input("backbone"), settings["features"]["input_size"])
    mean, scale = standardisation(features, device)
    # A head depends on its own pair alone and has one optimum, so these are screening's heads.
    training = standardised_features(features, "train", device, subset_of(work.task))
    heads = fit_pair_heads(*training, C=settings["C"])
    values = {"mean": mean, "scale": scale, "weight": heads.weight, "bias": heads.bias}
    model = BackboneWithHeads(backbone, values, frozen_statistics=recipe.batch_norm == "frozen")
    divisible = model.frozen_statistics or not batch_norms(model)
    network = backbone.network
    return subset_training(model, recipe, device, work, fusable=network, divisible=divisible)


def restore(saved: SavedModel) -> BackboneWithHeads:
    settings = saved.settings
    size, frozen = settings["features"]["input_size"], settings["recipe"]["batch_norm"] == "frozen"
    backbone = Backbone(settings["backbone"], saved.inputs["backbone"], size)
    model = BackboneWithHeads(backbone, saved.state, frozen_statistics=frozen)
    return saved.into(model, head_names(saved))
