"""What a study knows of a dataset before it is prepared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from beyondtask.planner.tasks import Task


@dataclass(frozen=True)
class Planned:
    prepared: Task
    kind: str
    notes: Sequence[str]
    _: KW_ONLY
    settings: Any = None  # as the configuration has them
    replanned: Callable[..., Any] | None = None  # with some of those changed


@dataclass(frozen=True)
class Dataset(Planned):
    """Of images, or a table."""

    classes: Sequence[str]
    train: Sequence[int]  # images per class
    test: Sequence[int]
    channels: int
    size: int
    has_targets: bool
    is_table: bool  # whose features are the channels of images of one pixel
    groups: Mapping[str, Sequence[str]] | None  # its own groups of classes
    roles: Mapping[str, Sequence[str]] | None  # its usual base, validation and novel classes
    is_shrunk: bool = False
    brings_split: bool = False  # whether `roles` came with a copy of a built-in dataset

    @property
    def images(self) -> int:
        return sum(self.train) + sum(self.test)

    @property
    def sizes(self) -> tuple[int, int]:
        """Of the training and the held-out part."""
        return sum(self.train), sum(self.test)


@dataclass(frozen=True)
class Scene(Planned):
    pixels: int
    bands: int

    @property
    def sizes(self) -> tuple[int, int]:
        held_out = max(1, round(self.pixels * self.settings.test_fraction))
        return self.pixels - held_out, held_out


@dataclass(frozen=True)
class Graphs(Planned):
    shapes: Mapping[str, Sequence[int]]  # each graph's vertices and features
