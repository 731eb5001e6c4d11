"""The `mixup:` section of a configuration."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from beyondtask.models.settings import FineTunable
from beyondtask.settings.base import Experiment, OnDataset, Several
from beyondtask.settings.protocol import TwoProtocols
from beyondtask.settings.seeds import Seeds
from beyondtask.training.comparing.settings import Validated
from beyondtask.training.criteria.settings import Method
from beyondtask.training.settings import Recipe

NonNegative = Annotated[float, Field(ge=0)]


class Classification(Validated, FineTunable, TwoProtocols, OnDataset):
    kind: Literal["classification"]
    width: int = Field(default=64, ge=1, le=512)
    """Of the ResNet-18; a dense network's two layers are eight times as wide."""
    seeds: Seeds = 3
    """Runs for each method and value. Or which seeds, as a list or as `5-9`."""
    recipe: Recipe = Recipe()
    """How each trains."""
    methods: dict[str, Method] = Field(
        default={
            "plain": Method(criterion="cross_entropy"),
            "Mixup": Method(criterion="mixup"),
            "Local Mixup": Method(criterion="local_mixup", alpha=(3e-3,)),
        },
        min_length=1,
    )
    """Any names, to criteria. On your own data, the default Local Mixup has `alpha: auto`."""


class Spirals(TwoProtocols):
    released_defaults: ClassVar[dict[str, Any]] = {
        "noise": "released",
        "epsilons": (0.6, 1, 1.5, 2, 2.5, 3, 3.5, 4),
    }
    kind: Literal["spirals"]
    noise: Several[Literal["thesis", "released"]] = Field(
        default=("thesis", "released"), min_length=1
    )
    """That of the thesis's text, or of its released code."""
    epsilons: Several[Annotated[float, Field(gt=0)]] = Field(
        default=(0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0), min_length=1
    )
    """Thresholds. Plain training and Mixup are always added."""
    epochs: int = Field(default=200, ge=1)
    """Passes over the points."""
    seeds: Seeds = 32
    """Runs for each threshold. Or which seeds, as a list or as `5-9`."""
    stack: int = Field(default=32, ge=1, le=1000)
    """How many of them train as one model."""


class Line(Experiment):
    kind: Literal["line"]
    x: Several[float] = Field(default=(0.0, 1.0, 2.0, 3.0, 4.0), min_length=2, max_length=100)
    """The inputs."""
    y: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0, 1.0)
    """Their targets."""
    epsilons: Several[Annotated[float, Field(gt=0)]] = (2.0,)
    """Thresholds. Mixup is always added."""
    steps: int = Field(default=3000, ge=10)
    """Of training."""
    seeds: int = Field(default=8, ge=1, le=1000)
    """Runs for each threshold."""

    @model_validator(mode="after")
    def _a_target_for_each_input(self) -> Self:
        if len(self.x) != len(self.y):
            raise ValueError(f"`x` has {len(self.x)} values and `y` has {len(self.y)}")
        return self


class Lipschitz(TwoProtocols, OnDataset):
    kind: Literal["lipschitz"]
    per_class: int = Field(default=30, ge=2, le=5000)
    """Training samples that the bound is taken over."""
    epsilons: Several[NonNegative] = ()
    """Thresholds; by default 0, and ten quantiles of the distances within classes."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """For the first draw of those samples."""
    seeds: Seeds = 1
    """How many draws, or which, counted from `seed`. A verdict needs several."""
