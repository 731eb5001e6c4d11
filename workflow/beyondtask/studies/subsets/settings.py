"""The `subsets:` section of a configuration."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from beyondtask.models.settings import BackboneSettings, WithModel
from beyondtask.own_code.plugins import is_plugin, known_name
from beyondtask.settings.base import OnDataset, Several, Titled
from beyondtask.settings.options import Options
from beyondtask.settings.seeds import Seeds
from beyondtask.training.settings import Optimizer, Recipe

Epsilon = Annotated[float, Field(gt=0, le=0.5)]
SubsetSize = Annotated[int, Field(ge=2)]


class Finetune(Recipe):
    epochs: int = Field(default=5, ge=1)
    optimizer: Optimizer = "adamw"
    learning_rate: float = Field(default=1e-4, gt=0)
    batch_norm: Literal["frozen", "train"] = "frozen"
    """`train` also updates the statistics."""


class Scratch(Recipe):
    width: int = Field(default=64, ge=1, le=512)
    """The channels of the ResNet-18's first stage."""


SCORES = ("separability", "log_me", "h_score", "leep")


class Score(Titled):
    score: Annotated[str, AfterValidator(partial(known_name, SCORES))]
    """`separability`, `log_me`, `h_score`, `leep`, or your own `module:name`."""
    options: Options = Field(default_factory=dict)
    """Passed to your own."""
    name: str | None = Field(default=None, min_length=1)
    """Its name in tables and figures."""

    @model_validator(mode="after")
    def _options_are_for_your_own(self) -> Self:
        if self.options and not is_plugin(self.score):
            raise ValueError(f"`options` are for your own score, not {self.score}")
        return self


class SubsetsExperiment(WithModel, OnDataset):
    backbones: Several[BackboneSettings] = Field(
        (BackboneSettings(model="resnet18.a1_in1k"),), min_length=1
    )
    """Frozen networks that give the features. A table takes only `none`."""
    input_size: int | None = Field(default=None, ge=8, le=1024)
    """The side that images are resized to; by default, the checkpoint's. Lower it on a CPU."""
    C: float = Field(default=0.1, gt=0)
    """The heads' inverse regularisation, as in scikit-learn, on standardised features."""
    sizes: Several[SubsetSize] | None = Field(default=None, min_length=1)
    """The sizes of subset to screen; by default 2 to 8, as far as the limits allow."""
    epsilon: Epsilon = 0.05
    """A head separates a pair when its error is below this."""
    epsilon_sweep: Several[Epsilon] = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25)
    """More thresholds to report."""
    splits: int | None = Field(default=None, ge=1, le=1000)
    """Rank subsets over this many splits: the dataset's own, then random ones of the same sizes.
    By default 20 for your own data, if it has up to 50 classes and brings no split, and else 1."""
    scores: Several[Score] = ()
    """Rival ways to rank subsets, from the training samples alone."""
    candidates: int = Field(default=1000, ge=2, le=200_000)
    """The most subsets of one size that `scores` rank; with more, a seeded sample."""
    hasse: Several[str] = ()
    """The 2 to 6 classes of the Hasse diagram; by default, the best subset of about four."""
    train: Several[Literal["finetune", "scratch"]] = ()
    """How to train on subsets. `none` is never fine-tuned."""
    train_sizes: Several[SubsetSize] | None = Field(default=None, min_length=1)
    """The sizes of subset to train on; by default, `sizes`."""
    sample: int | None = Field(default=None, ge=1)
    """Train on this many subsets of each size. A larger sample keeps a smaller one."""
    top: int | None = Field(default=None, ge=1, le=1000)
    """Also train the best few of each size under each of `scores`, by default `separability`.
    `sample` then defaults to 10."""
    named: Several[Annotated[Several[str], Field(min_length=2)]] = ()
    """Lists of classes to train on. Without `sample` or `top`, no other subset is trained."""
    sample_seed: int = Field(default=0, ge=0)
    """For that sample."""
    seeds: Seeds = 1
    """Runs for each subset. Or which seeds, as a list or as `5-9`."""
    finetune: Finetune = Finetune()
    """The recipe of fine-tuning."""
    scratch: Scratch = Scratch()
    """The recipe of training from scratch."""

    @property
    def rankers(self) -> tuple[Score, ...]:
        return self.scores or ((Score(score="separability"),) if self.top else ())

    @property
    def compares(self) -> bool:
        """Whether its trained networks are also tried on the classes that they left out."""
        return bool(self.train and (self.rankers or self.named))

    @property
    def drawn(self) -> int | None:
        """How many random subsets of each size are trained, if not all."""
        return self.sample or (10 if self.top else 0 if self.named else None)
