"""Cross-entropy for a model that takes a temperature, and a feed that lowers it at each step."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from beyondtask.methods.translations import KnownPositive, Temperature, annealed_temperature
from beyondtask.training.feeds import Feed, at

UNLABELLED = -1


class Criterion(nn.Module):
    def forward(
        self, model: nn.Module, x: Tensor, y: Tensor, temperature: Temperature, _: torch.Generator
    ) -> Tensor:
        return cross_entropy(model(x, temperature), y, ignore_index=UNLABELLED)


class AnnealedFeed(Feed):
    """Adds the temperature to each batch. The last step has the final one.

    Without temperatures every step has 0.
    """

    def __init__(self, feed: Feed, epochs: int, temperatures: tuple[float, float] | None) -> None:
        super().__init__(feed.device, feed.steps_per_epoch)
        self.feed, self.ends, self.generators = feed, temperatures, feed.generators
        self.steps = epochs * feed.steps_per_epoch
        self._temperatures = torch.ones(feed.steps_per_epoch, device=feed.device)

    def start_epoch(self, epoch: int, first: int) -> None:
        self.feed.start_epoch(epoch, first)
        if self.ends:
            steps = (epoch * self.steps_per_epoch + n + 1 for n in range(self.steps_per_epoch))
            values = [annealed_temperature(step, self.steps, *self.ends) for step in steps]
            self._temperatures.copy_(torch.tensor(values))

    def stage(self) -> None:
        self.feed.stage()

    def batch(self, cursor: Tensor) -> tuple[Any, ...]:
        temperature = KnownPositive(at(cursor, self._temperatures)) if self.ends else 0
        return *self.feed.batch(cursor), temperature
