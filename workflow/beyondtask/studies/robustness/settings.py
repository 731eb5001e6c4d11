"""The `robustness:` section of a configuration."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from beyondtask.models.settings import ModelName, WithModel
from beyondtask.settings.base import OnDataset, Several
from beyondtask.settings.seeds import Seeds
from beyondtask.training.settings import Optimizer, Recipe

Item = Literal[
    "predictors",
    "criteria",
    "ensembles",
    "double_descent",
    "outliers",
    "denoising",
    "noisy_labels",
    "noisy_targets",
    "certificates",
]
Share = Annotated[float, Field(ge=0, lt=1)]


class DenseRecipe(Recipe):
    epochs: int = Field(default=20, ge=1)
    optimizer: Optimizer = "adamw"
    learning_rate: float = Field(default=2e-3, gt=0)
    crop_padding: int = Field(default=0, ge=0, le=256)
    flip: bool = False


class RobustnessExperiment(WithModel, OnDataset):
    items: Several[Item] = Field(default=get_args(Item)[1:], min_length=1)
    """What to test. `predictors` also needs `subsets`."""
    subsets: str | None = None
    """For `predictors`: an experiment under `subsets` that trains on the same dataset."""
    seeds: Seeds = 3
    """Runs for each method and value. Or which seeds, as a list or as `5-9`."""
    model: ModelName | None = None  # type: ignore[assignment]
    """For `criteria`, `outliers` and `noisy_labels`: a network as in the other studies, in place of
    the dense one."""
    hidden: int = Field(default=128, ge=1, le=8192)
    """The units in each of the dense network's two hidden layers."""
    recipe: DenseRecipe = DenseRecipe()
    """How each network trains. There is no augmentation."""
    alpha: float = Field(default=0.03, ge=0)
    """Of Local Mixup, on standardised inputs."""
    weight: float = Field(default=0.3, ge=0)
    """FIERCE's λ."""
    ensemble_sizes: Several[Annotated[int, Field(ge=1, le=64)]] = Field((1, 2, 4, 8), min_length=1)
    """For `ensembles`. The largest is also the teacher."""
    small: int = Field(default=16, ge=1, le=64)
    """The units in the one hidden layer of a student, and of a network that is certified."""
    widths: Several[Annotated[int, Field(ge=1, le=8192)]] = Field(
        (2, 4, 8, 16, 32, 64, 256), min_length=1
    )
    """For `double_descent`: the units in one hidden layer."""
    descent_samples: int = Field(default=1000, ge=10)
    """For `double_descent`: training samples, of which a fifth get a wrong label."""
    descent_epochs: int = Field(default=200, ge=1)
    """For `double_descent`: enough for the wider networks to fit every label."""
    known_outliers: str | None = None
    """For `outliers`: a dataset to train toward uniform outputs on; by default, Gaussian noise."""
    unseen_outliers: str | None = None
    """For `outliers`: a third dataset to detect; by default, held-out samples, scrambled."""
    noise_levels: Several[Annotated[float, Field(ge=0)]] = Field((0, 0.5, 1, 2), min_length=1)
    """For `denoising`: standard deviations of test noise, in those of the inputs."""
    wrong_shares: Several[Share] = Field((0, 0.3, 0.6, 0.8), min_length=1)
    """For `noisy_labels`: the shares of labels that are replaced by another class."""
    copies: Several[Annotated[int, Field(ge=1, le=4096)]] = Field((1, 4, 16, 64), min_length=1)
    """For `noisy_targets`: how many noisy targets each input has."""
    radii: Several[Annotated[float, Field(gt=0, le=1)]] = Field(
        (0.005, 0.01, 0.02, 0.04), min_length=1
    )
    """For `certificates`: in the L∞ norm, on pixels in [0, 1] or a table's standardised values."""
    exact_samples: int = Field(default=30, ge=1, le=10_000)
    """For `certificates`: held-out samples that are also decided exactly."""

    @property
    def other_datasets(self) -> dict[str, str]:
        named = {"known_outliers": self.known_outliers, "unseen_outliers": self.unseen_outliers}
        return {key: name for key, name in named.items() if name}

    @property
    def joined(self) -> tuple[str, str] | None:
        return ("subsets", self.subsets) if self.subsets else None
