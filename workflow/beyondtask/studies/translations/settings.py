"""The `translations:` section of a configuration."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from beyondtask.settings.base import Content, Experiment, OnDataset, Settings, Several, as_list
from beyondtask.settings.protocol import TwoProtocols
from beyondtask.settings.seeds import Seeds
from beyondtask.training.settings import Optimizer, Recipe

Convention = Literal["pull", "push"]
Temperature = Annotated[float, Field(ge=1e-6, le=1e6)]
Padding = Annotated[int, Field(ge=0, le=64)]
Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1024)], ...],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=16),
]


class _Adam(Recipe):
    optimizer: Optimizer = "adamw"
    warmup: float = Field(default=0.0, ge=0, lt=1)
    flip: bool = False


class ImageRecipe(_Adam):
    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    crop_padding: Padding = 2
    """Images are resized to `side` plus twice this, then cropped; held-out crops are central."""


class NodeRecipe(_Adam):
    epochs: int = Field(default=200, ge=1)
    learning_rate: float = Field(default=1e-2, gt=0)
    schedule: Literal["cosine", "constant", "step"] = "constant"


class Sweep(Settings):
    """More values, of which one at a time replaces the experiment's own."""

    convention: Several[Convention] = ()
    """More values of it."""
    crop_padding: Several[Padding] = ()
    """More values of it."""
    initial_temperature: Several[Temperature] = ()
    """More values of it."""
    final_temperature: Several[Temperature] = ()
    """More values of it."""


class _Annealed(OnDataset):
    k: int = Field(default=5, ge=1, le=32)
    """The number of translations."""
    initial_temperature: Temperature = 30.0
    """At the first step."""
    final_temperature: Temperature = 0.03
    """At the last step."""


class Images(TwoProtocols, _Annealed):
    # Chapter 2 has no code, so these follow its text: Eq 6, on images that are only downsampled.
    released_defaults: ClassVar[dict[str, Any]] = {
        "convention": "push",
        "recipe": {"crop_padding": 0},
    }
    takes: ClassVar[tuple[Content, ...]] = ("images in classes",)
    kind: Literal["images"]
    side: int = Field(default=16, ge=3, le=64)
    """Images are resized to this many pixels a side."""
    graph: Literal["grid", "ring", "covariance", "edge_list"] = "grid"
    """Over the pixels. `ring` runs row by row."""
    neighbours: int = Field(default=4, ge=1, le=32)
    """For `covariance`: each pixel is joined to those that vary most with it."""
    edge_list: str | None = None
    """For `edge_list`: a file with two pixel numbers on each line."""
    convention: Convention = "pull"
    """Whether a vertex reads from where it points, or sends there."""
    widths: Widths = (24, 24, 32)
    """The channels of each layer."""
    recipe: ImageRecipe = ImageRecipe()
    """How each trains."""
    seeds: Seeds = 3
    """Runs for each variant. Or which seeds, as a list or as `5-9`."""
    sweep: Sweep = Sweep()
    """More values, of which one at a time replaces the experiment's own."""
    retrain: Several[Literal["learned", "random", "shifts"]] = ()
    """Train a new network on these frozen maps; `shifts` are the grid's own."""


class Nodes(_Annealed):
    takes: ClassVar[tuple[Content, ...]] = ("graphs",)
    kind: Literal["nodes"]
    methods: Several[Literal["pull", "push", "gcn", "mlp", "one_fixed", "all_fixed"]] = Field(
        default=("pull", "push", "gcn", "mlp"), min_length=1
    )
    """Translations in either convention, a GCN, and a network that sees no graph. The last two are
    `pull` with one slice, or all, fixed at the identity."""
    widths: Widths = (64,)
    """The hidden layers."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """Before every layer."""
    recipe: NodeRecipe = NodeRecipe()
    """An epoch is one step on the whole graph, with no batches or augmentation."""
    splits: int = Field(default=10, ge=1, le=10)
    """How many of the dataset's ten to use. Each is also a seed."""


class Fourier(Experiment):
    kind: Literal["fourier"]
