"""The base of every settings model, and the settings that never alter a result."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from beyondtask.errors import suggest

Item = TypeVar("Item", bound=Hashable)
Content = Literal[
    "images in classes",
    "images with targets",
    "a table of classes",
    "a table with targets",
    "a hyperspectral scene",
    "graphs",
]

USUAL_RUNS_PER_GPU = 8
CHECKPOINT_MB_PER_SECOND = 0.25  # of one run, on average
LARGEST_NUMBER = 10**12


class Settings(BaseModel):
    """Frozen, finite, and closed to unknown keys.

    A field that is added after a release must keep stored runs valid: give it
    `Field(exclude_if=...)` for the value with the old behaviour, so it stays out of their hash.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # a YAML key with nothing under it
            return {}
        if isinstance(values, dict) and (unknown := values.keys() - cls.model_fields.keys()):
            raise ValueError(
                "; ".join(
                    f"unknown key {key!r}: {suggest(key, cls.model_fields)}"
                    for key in sorted(map(str, unknown))
                )
            )
        return values

    @model_validator(mode="after")
    def _refuse_huge_numbers(self) -> Self:
        for key, value in self:
            items = value if isinstance(value, tuple) else [value]
            is_huge = any(isinstance(item, int) and item > LARGEST_NUMBER for item in items)
            if is_huge and key != "sample_seed":  # which is only ever hashed
                raise ValueError(f"`{key}` is over {LARGEST_NUMBER:,}, the limit of a whole number")
        return self


class Titled(Settings):
    """The value of its first key can stand for all of it. It also has a `name`, for tables."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {next(iter(cls.model_fields)): value} if isinstance(value, str) else value

    @property
    def label(self) -> str:
        values = dict(self)
        first, *_ = values.values()
        return values["name"] or first

    def __hash__(self) -> int:
        return hash(self.label)

    def __repr__(self) -> str:
        return repr(self.label)


def as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: Sequence[Hashable]) -> Sequence[Hashable]:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return values


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError(
            f"{name!r} names a folder, so use at most 64 letters, digits and _ . + -, "
            "starting with a letter or digit"
        )
    return name


Several = Annotated[tuple[Item, ...], BeforeValidator(as_list), AfterValidator(_distinct)]
FolderName = Annotated[str, AfterValidator(_folder_name)]


class Compute(Settings):
    device: Literal["auto", "cuda", "cpu"] = "auto"
    """`auto` takes a GPU if the machine has one, and asks for one on a cluster."""
    fake_gpus: bool = False
    """For a test cluster: ask SLURM for GPUs, and compute on the CPU."""
    threads: int | None = Field(default=None, ge=1)
    """CPU cores for each training or extraction job. By default 4 beside a GPU, and otherwise one
    for each 10 GFLOP of a batch, from 1 to 4."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """Of networks. `auto` is bfloat16 where the hardware has it, but float32 for the small ones."""
    replay: bool = True
    """On a GPU, record each run's step once and replay it, after checking it on that card."""
    runs_per_gpu: int | None = Field(default=None, ge=1, le=32)
    """How many runs a job trains at once; by default, up to 8 as the card's memory allows."""
    compile: bool | None = None
    """Whether to fuse a network's kernels with `torch.compile`; by default, in long GPU runs."""
    checkpoint_seconds: float | None = Field(default=None, ge=0)
    """The time between checkpoints; by default 4 seconds for each MB of one, and at least 60."""
    pack_seconds: float = Field(default=180, ge=0)
    """Short runs share a job, up to this estimated time."""

    def seconds_between_checkpoints(self, megabytes: float = 0) -> float:
        """Hundreds of runs may be writing to one shared disk."""
        if self.checkpoint_seconds is None:
            return max(60, megabytes / CHECKPOINT_MB_PER_SECOND)
        return self.checkpoint_seconds


class Experiment(Settings):
    """What the experiments of every study have in common."""

    reproduces: Several[str] = ()
    """The targets, such as `table9`, that this experiment stands for."""
    keep_weights: bool = False
    """Store its trained networks, for `beyondtask.load_model`."""

    @property
    def other_datasets(self) -> dict[str, str]:
        """The names of any that it reads beside its own, by the key that gives them."""
        return {}

    @property
    def joined(self) -> tuple[str, str] | None:
        """The study and the name of an experiment whose tables its own tables read."""
        return None


class OnDataset(Experiment):
    takes: ClassVar[tuple[Content, ...]] = ("images in classes", "a table of classes")
    dataset: str
    """A name under `datasets`."""
