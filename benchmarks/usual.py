"""The baselines' training: a `DataLoader`, and an eager loop in float32."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torchvision import transforms

from benchmarks.loaders import Pictures, loader
from beyondtask.store.records import Stored
from beyondtask.training.optimisation import learning_rate
from beyondtask.training.settings import Recipe


def moves(recipe: Recipe, side: int = 32) -> list[Any]:
    crops = [transforms.RandomCrop(side, recipe.crop_padding)] if recipe.crop_padding else []
    return crops + [transforms.RandomHorizontalFlip()] * recipe.flip


def standardised(data: Stored, *first: Any) -> Callable[..., Tensor]:
    normalise = transforms.Normalize(data.result["mean"], data.result["std"])
    return transforms.Compose([*first, transforms.ToTensor(), normalise])


class Usual:
    def __init__(
        self,
        model: nn.Module,
        pictures: Pictures,
        recipe: Recipe,
        device: torch.device,
        loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy,
        before_step: Callable[[nn.Module, int], None] = lambda model, step: None,
    ) -> None:
        self.pictures, self.before_step = pictures, before_step
        self.model, self.recipe, self.device, self.loss = model.to(device), recipe, device, loss
        self.batches = loader(pictures, recipe.batch_size, device, training=True)
        self.step, self.steps = 0, recipe.epochs * len(self.batches)
        weights, decay = model.parameters(), recipe.weight_decay
        self.optimizer = (
            torch.optim.SGD(weights, momentum=recipe.momentum, weight_decay=decay)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(weights, weight_decay=decay)
        )

    def epoch(self, most_steps: int | None = None) -> float:
        """The mean loss. The model stays in the mode that it is in."""
        total, first = torch.zeros((), device=self.device), self.step
        for batch in islice(self.batches, most_steps):
            images, labels = (part.to(self.device, non_blocking=True) for part in batch)
            self.optimizer.param_groups[0]["lr"] = learning_rate(self.recipe, self.step, self.steps)
            self.optimizer.zero_grad()
            self.before_step(self.model, self.step)
            loss = self.loss(self.model(images), labels)
            loss.backward()
            self.optimizer.step()
            total += loss.detach()
            self.step += 1
        return total.item() / (self.step - first)


@torch.inference_mode()
def outputs(network: nn.Module, batches: Any, device: torch.device | str) -> Tensor:
    return torch.cat([network(x.to(device, non_blocking=True)) for x, _ in batches]).cpu()
