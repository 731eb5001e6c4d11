"""A pretrained network as a map from images in [0, 1] to features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from beyondtask.errors import InputError
from beyondtask.models.named import body_of
from beyondtask.models.normalise import Normalise
from beyondtask.own_code.plugins import is_plugin
from beyondtask.store.records import Stored


class Backbone(nn.Module):
    """Resizes and normalises images as the checkpoint expects. It does not crop them."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        config: Mapping[str, Any],
        input_size: int | None,
        weights: Path | None = None,
        **for_timm: Any,
    ) -> None:
        """From the settings and the result of the job that fetched its weights."""
        super().__init__()
        name = settings["model"]
        native = tuple(config["input_size"][1:]) if config["input_size"] else (input_size,) * 2
        self.size: tuple[Any, ...] = (input_size, input_size) if input_size else native
        self.interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
        self.normalise = Normalise(config["mean"], config["std"])
        network: Any = without_weights(settings, **for_timm)
        if weights:
            network.load_state_dict(load_file(weights))
        self.network = network.eval()
        if self.size != native:
            try:
                if config["fixed_input_size"]:
                    network.set_input_size(img_size=self.size)
                with torch.no_grad():
                    self(torch.zeros(1, 3, *self.size))
            except (AttributeError, AssertionError, RuntimeError, ValueError) as error:
                raise InputError(
                    f"{name} cannot take images of {input_size} pixels ({error}). "
                    f"Change `input_size`, or leave it out for the checkpoint's {native[0]}."
                ) from None

    @classmethod
    def fetched(cls, weights: Stored, input_size: int | None) -> Self:
        file = weights.file("weights.safetensors")
        return cls(weights.record["settings"], weights.result, input_size, file)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(self.normalise(self.resized(images).clamp(0, 1)))

    def resized(self, images: Tensor) -> Tensor:
        if images.shape[2:] == self.size:
            return images
        return interpolate(images, self.size, mode=self.interpolation, antialias=True)


def without_weights(settings: Mapping[str, Any], **for_timm: Any) -> nn.Module:
    """A user's own has whatever weights its function gives it."""
    name = settings["model"]
    if is_plugin(name):
        named = {"module": name, "options": settings.get("options", {})}
        return body_of(named, 3, on_rows=False)[0]
    return timm.create_model(name, num_classes=0, **for_timm)


def batch_norms(model: nn.Module) -> list[nn.Module]:
    return [one for one in model.modules() if isinstance(one, nn.modules.batchnorm._BatchNorm)]
