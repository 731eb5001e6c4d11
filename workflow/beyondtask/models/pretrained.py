"""A pretrained network as the body of a classifier, with its checkpoint's own preprocessing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from beyondtask.models.backbone import Backbone, batch_norms


class _Body(nn.Module):
    """It gets standardised images, since the criteria measure their distances."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def train(self, mode: bool = True) -> Self:
        """The head is fitted under the checkpoint's statistics, which a batch's would undo."""
        super().train(mode)
        for norm in batch_norms(self):
            norm.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone.network(self.backbone.resized(images))


def parts(
    settings: Mapping[str, Any], config: Mapping[str, Any], weights: Path | None
) -> tuple[nn.Module, nn.Module, int]:
    """The standardisation, the body, and its number of features."""
    options = settings["model"]["options"]
    backbone = Backbone(settings["backbone"], config, settings["input_size"], weights, **options)
    with torch.no_grad():
        dim = backbone(torch.zeros(1, 3, *backbone.size)).shape[1]
    normalise, backbone.normalise = backbone.normalise, nn.Identity()  # type: ignore[assignment]
    return normalise, _Body(backbone).train(), dim
