"""The `fierce:` section of a configuration."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from beyondtask.models.settings import FineTunable
from beyondtask.settings.base import Content, OnDataset, Several
from beyondtask.settings.protocol import TwoProtocols
from beyondtask.settings.seeds import Seeds
from beyondtask.training.comparing.settings import Resplit, Validated
from beyondtask.training.criteria.settings import Method, fierce_and_rivals
from beyondtask.training.settings import Optimizer, Recipe

Methods = Annotated[dict[str, Method], Field(min_length=1)]
Width = Annotated[int, Field(ge=1, le=512)]


class _Adam(Recipe):
    optimizer: Optimizer = "adamw"
    weight_decay: float = Field(default=0.0, ge=0)
    warmup: float = Field(default=0.0, ge=0, lt=1)
    crop_padding: int = Field(default=0, ge=0, le=256)
    flip: bool = False


class UnmixingRecipe(_Adam):
    epochs: int = Field(default=200, ge=1)
    batch_size: int = Field(default=200, ge=2)
    learning_rate: float = Field(default=1e-4, gt=0)
    schedule: Literal["cosine", "constant", "step"] = "step"


class ContinuousRecipe(_Adam):
    learning_rate: float = Field(default=1e-3, gt=0)
    schedule: Literal["cosine", "constant", "step"] = "constant"


class _Comparison(OnDataset):
    seeds: Seeds = 3
    """Runs for each method and value. Or which seeds, as a list or as `5-9`."""


class Unmixing(Validated, TwoProtocols, _Comparison):
    released_defaults: ClassVar[dict[str, Any]] = {
        # Table 7 is from a network with λ = 4.
        "methods": fierce_and_rivals(smoothing=0.3, weight=1.0, sweep={"weight": 4})
    }
    takes: ClassVar[tuple[Content, ...]] = ("a hyperspectral scene",)
    kind: Literal["unmixing"]
    recipe: UnmixingRecipe = UnmixingRecipe()
    """For a network with layers of 200, 400 and 100."""
    methods: Methods = fierce_and_rivals(smoothing=0.3, weight=1.0)
    """Any names, to criteria."""


class Continuous(Resplit, FineTunable, TwoProtocols, _Comparison):
    released_defaults: ClassVar[dict[str, Any]] = {
        "recipe": {"batch_size": 256},
        "methods": fierce_and_rivals(smoothing=0.05, weight=0.2),
    }
    takes: ClassVar[tuple[Content, ...]] = (
        "images with targets",
        "a table with targets",
        "images in classes",
    )
    kind: Literal["continuous"]
    rotate: float | None = Field(default=None, gt=0, le=180)
    """For images in classes: turn each by up to this many degrees, and take that as its target."""
    validation_fraction: float = Field(default=0.2, gt=0, lt=1)
    """The share of training samples that fits the sign and the blend, and decides sweeps."""
    width: Width = 16
    """Of the network, whose channels are averaged to one feature."""
    recipe: ContinuousRecipe = ContinuousRecipe()
    """How each trains."""
    methods: Methods = fierce_and_rivals(smoothing=0.05, weight=0.3)
    """Any names, to criteria."""


class Classes(Validated, FineTunable, _Comparison):
    kind: Literal["classes"]
    groups: dict[str, Annotated[Several[str], Field(min_length=1)]] = Field(default_factory=dict)
    """Names to lists of classes; by default the dataset's own groups, or else each class alone."""
    width: Width = 64
    """Of the network."""
    recipe: Recipe = Recipe()
    """How each trains."""
    methods: Methods = fierce_and_rivals(smoothing=0.1, weight=0.3)
    """Any names, to criteria."""


FierceExperiment = Unmixing | Continuous | Classes
