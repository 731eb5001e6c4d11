"""What a training step draws its batch from."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from beyondtask.data.feeding.augment import augment
from beyondtask.data.feeding.labelled import Labelled
from beyondtask.training.generators import AUGMENTATION, ORDER, own_generator
from beyondtask.training.settings import Recipe


class Feed:
    """Only `batch` is recorded. The host's two methods speak to it by refilling fixed tensors."""

    def __init__(self, device: torch.device, steps_per_epoch: int) -> None:
        self.device, self.steps_per_epoch = device, steps_per_epoch
        self.generators: dict[str, torch.Generator] = {}  # those that a checkpoint must keep

    def start_epoch(self, epoch: int, first: int) -> None:
        """On the host, before step `first` of an epoch and those that follow it."""

    def stage(self) -> None:
        """On the host, before every step."""

    def batch(self, cursor: Tensor) -> tuple[Any, ...]:
        """The criterion's arguments at a step of the epoch, which `cursor` (1,) counts."""
        raise NotImplementedError


def at(cursor: Tensor, table: Tensor) -> Tensor:
    """`table[cursor]`, which would read the cursor back to the host."""
    return table.index_select(0, cursor)[0]


class ImageFeed(Feed):
    """Shuffled, augmented images. Those that do not fill a last batch wait for another epoch."""

    def __init__(
        self, data: Labelled, recipe: Recipe, seed: int, *, one_move: bool = False
    ) -> None:
        super().__init__(data.device, max(1, len(data) // recipe.batch_size))
        self.data, self.recipe, self.seed, self._one_move = data, recipe, seed, one_move
        self.generators["augmentation"] = own_generator(self.device, seed, AUGMENTATION)
        self._size = min(len(data), recipe.batch_size)
        self._order = data.labels.new_zeros(self.steps_per_epoch, self._size, dtype=torch.long)
        self._ahead: Iterator[Tensor] = iter(())
        self._staged = next(data.read_ahead(self._order[0], self._size)) if data.on_disk else None

    def start_epoch(self, epoch: int, first: int) -> None:
        shuffler = own_generator(torch.device("cpu"), self.seed, ORDER, epoch)
        order = torch.randperm(len(self.data), generator=shuffler)
        self._order.copy_(order[: self._order.numel()].view_as(self._order))
        if self.data.on_disk:
            self._ahead = self.data.read_ahead(self._order[first:].flatten(), self._size)

    def stage(self) -> None:
        if self._staged is not None:
            self._staged.copy_(next(self._ahead))

    def batch(self, cursor: Tensor) -> tuple[Any, ...]:
        images, labels = self.data.take(at(cursor, self._order), self._staged)
        recipe, generator = self.recipe, self.generators["augmentation"]
        moves = recipe.crop_padding, recipe.flip, generator
        return augment(images, *moves, one_move=self._one_move), labels
