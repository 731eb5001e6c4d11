"""The `fewshot:` section of a configuration."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Discriminator, Field, Tag

from beyondtask.models.settings import BackboneSettings, FineTunable, ModelName, WithModel
from beyondtask.settings.base import OnDataset, Settings, Several
from beyondtask.settings.protocol import TwoProtocols
from beyondtask.settings.seeds import Seeds
from beyondtask.training.comparing.settings import Resplit
from beyondtask.training.criteria.settings import Method, fierce_and_rivals
from beyondtask.training.settings import Recipe

Count = Annotated[int, Field(ge=1, le=1000)]
Published = Literal["cifar_fs", "fc100", "cub_feat", "cub_mod4", "mini_imagenet", "tiered_imagenet"]


class OwnSplit(Settings):
    base: Several[str] = Field(min_length=2)
    """The classes that are trained on."""
    validation: Several[str] = ()
    """Those that decide a sweep."""
    novel: Several[str] = Field(min_length=2)
    """Those that are reported."""


def _form(split: Any) -> str:
    return "a name" if isinstance(split, str) else "lists"


Split = Annotated[
    Annotated[Published, Tag("a name")] | Annotated[OwnSplit, Tag("lists")], Discriminator(_form)
]


class BaseRecipe(Recipe):
    crop_area: float = Field(default=1.0, gt=0, le=1)
    """The least share of an image that a random resized crop keeps."""
    jitter: float = Field(default=0.0, ge=0, lt=1)
    """Of brightness, contrast and saturation."""


class _OnNovelClasses(WithModel, OnDataset):
    split: Split | None = None
    """By default the dataset's own, or else a fixed shuffle with a fifth novel and a fifth for
    validation."""
    width: int = Field(default=64, ge=1, le=512)
    """Of the network."""
    recipe: BaseRecipe = BaseRecipe()
    """How it trains on the base classes."""
    seeds: Seeds = 3
    """Networks for each method and value. Or which seeds, as a list or as `5-9`."""
    queries: Count = 15
    """For each class of an episode."""
    center: bool = True
    """Subtract the mean of the base classes."""
    normalize: bool = True
    """Scale features to unit length."""


class Transfer(Resplit, TwoProtocols, FineTunable, _OnNovelClasses):
    released_defaults: ClassVar[dict[str, Any]] = {
        "center": False,
        "normalize": False,
        "methods": {
            "cross-entropy": "cross_entropy",
            "label smoothing": "label_smoothing",
            "FIERCE": "fierce",
        },
    }
    kind: Literal["transfer"]
    ways: int = Field(default=5, ge=2, le=1000)
    """Classes in an episode."""
    shots: Several[Count] = Field(default=(1, 5), min_length=1)
    """Support samples for each class."""
    episodes: int = Field(default=10_000, ge=2, le=1_000_000)
    """For each number of shots."""
    methods: dict[str, Method] = Field(fierce_and_rivals(smoothing=0.1, weight=0.3), min_length=1)
    """Any names, to criteria."""


class Pairs(_OnNovelClasses):
    kind: Literal["pairs"]
    model: ModelName = "resnet12"
    backbone: BackboneSettings = BackboneSettings(model="resnet18.a1_in1k")
    """The frozen network that ranks the pairs."""
    input_size: int | None = Field(default=None, ge=8, le=1024)
    """The side that it sees; by default, the checkpoint's."""
    C: float = Field(default=0.1, gt=0)
    """The heads' inverse regularisation."""
    share: float = Field(default=0.1, gt=0, le=0.5)
    """Of the pairs, in the best set and in the worst."""
    episodes: int = Field(default=1000, ge=2, le=1_000_000)
    """For each pair."""
    features: str | None = None
    """A file of your own features, in place of training."""
    feature_classes: str | None = None
    """For one array of them: a file with the class of each row."""


FewshotExperiment = Transfer | Pairs
