"""How a network is trained."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from beyondtask.settings.base import Settings

Optimizer = Literal["sgd", "adamw"]


class Recipe(Settings):
    epochs: int = Field(default=100, ge=1)
    """Passes over the training data."""
    batch_size: int = Field(default=64, ge=2)
    """A last, partial batch is left out."""
    optimizer: Optimizer = "sgd"
    """Both are torch's."""
    learning_rate: float = Field(default=0.1, gt=0)
    """The highest rate."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """For AdamW, its first beta."""
    weight_decay: float = Field(default=5e-4, ge=0)
    """On every parameter."""
    schedule: Literal["cosine", "constant", "step"] = "cosine"
    """How the rate falls."""
    decay: float = Field(default=0.1, gt=0, le=1, exclude_if=lambda value: value == 0.1)
    """For `step`: what the rate is multiplied by."""
    decay_epochs: int = Field(default=100, ge=1, exclude_if=lambda value: value == 100)
    """For `step`: after how many epochs, each time."""
    warmup: float = Field(default=0.05, ge=0, lt=1)
    """The share of steps over which the rate rises."""
    crop_padding: int = Field(default=4, ge=0, le=256)
    """Random shifts of up to this many pixels. Tables have none."""
    flip: bool = True
    """Random mirroring; turn it off for digits and text. Tables have none."""

    @model_validator(mode="after")
    def _decay_is_for_steps(self) -> Self:
        if self.schedule != "step" and (idle := self.model_fields_set & {"decay", "decay_epochs"}):
            raise ValueError(f"`{min(idle)}` needs `schedule: step`")
        return self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        if not changes:
            return self
        return self.model_validate(self.model_dump(exclude_defaults=True) | dict(changes))
