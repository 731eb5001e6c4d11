"""How an experiment repeats its runs, and what it decides on validation samples."""

from typing import Literal, Self

from pydantic import Field, model_validator

from beyondtask.settings.base import Settings


class Resplit(Settings):
    splits: int | None = Field(default=None, ge=1, le=100)
    """How often a split that we draw is drawn: by default 5 on your own data, and otherwise 1. The
    first has a run for each of `seeds`, and each of the others has one."""


class Validated(Resplit):
    choose: Literal["methods", "values", "nothing"] | None = None
    """What validation samples decide: the `values` of each sweep, or the best of the `methods` too.
    By default `methods` on your own data, and otherwise `values` if `validation_fraction` is
    set."""
    validation_fraction: float | None = Field(default=None, gt=0, lt=1)
    """The share of each class's training samples that is set aside for that; by default 0.2."""

    @model_validator(mode="after")
    def _nothing_needs_no_samples(self) -> Self:
        if self.choose == "nothing" and self.validation_fraction:
            raise ValueError(
                "`choose: nothing` sets no samples aside, so drop `validation_fraction`"
            )
        return self
