"""What the items share: a run's samples, its dense networks, and ways to train and score them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from beyondtask.data.feeding.labelled import Labelled, read_split
from beyondtask.models.classifier import Classifier
from beyondtask.models.mlp import mlp
from beyondtask.models.named import Given
from beyondtask.models.normalise import Normalise
from beyondtask.pipeline.work import Work
from beyondtask.training.criteria.named import criterion_of
from beyondtask.training.devices import choose_precision, claim_device, seeded
from beyondtask.training.engine import Outcome, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.generators import EVALUATION, mixed_seed, own_generator
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import Members, Stack, stack_training

DIVERGED = {"diverged": True}
PIECE = 256  # samples

Result = dict[str, Any]
LogitsOf = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Samples:
    x: Tensor
    y: Tensor


class Bench:
    def __init__(self, work: Work) -> None:
        self.work, self.settings, self.device = work, work.task.settings, claim_device(work)
        self.seed, self.points = self.settings["seed"], self.settings["points"]
        self.recipe = Recipe.model_validate(self.settings["recipe"])
        self.facts = work.task.input("data").result
        self.classes = len(self.facts["classes"])
        self.training, self.held_out = (self.read("data", split) for split in ("train", "test"))
        self.normalise = Normalise(self.facts["mean"], self.facts["std"]).to(self.device)

    def read(self, name: str, split: str) -> Samples:
        images = read_split(self.work.task.input(name), split, self.device, resident=False)
        return Samples(*images.take(torch.arange(len(images), device=self.device)))

    def chance(self) -> torch.Generator:
        """The same for every method at this seed."""
        return own_generator(self.device, self.seed, EVALUATION)

    def network(self, classes: int | None = None) -> Classifier:
        inputs = self.training.x[0].numel()
        with seeded(self.seed, self.device):
            model = _network(self.settings, self.facts, inputs, classes or self.classes)
        return model.to(self.device)

    def criterion(self, model: Classifier) -> nn.Module:
        with seeded(self.seed, self.device):
            return criterion_of(self.settings, model).to(self.device)

    def fit(
        self,
        model: Classifier,
        criterion: nn.Module,
        samples: Samples,
        measure: Callable[[], Result],
    ) -> Training:
        """`measure` gives the result, unless the network does not stay finite."""

        def finish(outcome: Outcome) -> Result:
            model.requires_grad_(False)
            finite = not outcome.diverged and model(self.held_out.x).isfinite().all()
            return measure() if finite else DIVERGED

        feed = ImageFeed(Labelled(samples.x, samples.y), self.recipe, self.seed)
        precision = choose_precision(self.work, self.device, small=True)
        return Training(model, criterion, feed, self.recipe, self.seed, precision, finish)

    def fit_stack(
        self, members: int, samples: Samples, measure: Callable[[LogitsOf], Result]
    ) -> Training:
        """Of networks that differ in initial weights and batches. `measure` gets their logits."""
        sizes = (samples.x[0].numel(), *self.settings["hidden"], self.classes)
        seeds = [mixed_seed(self.seed, member) for member in range(members)]
        stack = Stack(lambda: mlp(*sizes), seeds)

        def for_each(x: Tensor) -> Tensor:
            return self.normalise(x).flatten(1).expand(members, -1, -1)

        def finish() -> Result:
            stack.requires_grad_(False)
            return measure(lambda x: stack(for_each(x)))

        shared = for_each(samples.x), samples.y.expand(members, -1)
        return stack_training(stack, _cross_entropy, shared, self.recipe, seeds, self.work, finish)

    def mislabelled(self, count: int, share: float) -> Samples:
        """`count` training samples, of which exactly `share` have another class's label."""
        random = np.random.RandomState(self.seed)
        rows = torch.from_numpy(random.permutation(len(self.training.x))[:count]).to(self.device)
        shifts = random.randint(1, self.classes, count) * (np.arange(count) < round(share * count))
        x, y = self.training.x[rows], self.training.y[rows]
        return Samples(x, (y + torch.from_numpy(shifts).to(y)) % self.classes)


class _InPieces(nn.Sequential):
    """The items score a whole split at once, which only a dense network has the memory for."""

    def forward(self, x: Tensor) -> Tensor:
        return self[0](x) if self.training else torch.cat([*map(self[0], x.split(PIECE))])


def _network(
    settings: Mapping[str, Any], facts: Mapping[str, Any], inputs: int, classes: int
) -> Classifier:
    if "model" in settings:
        model = Given(settings, facts).classifier(classes)
        model.body = _InPieces(model.body)
        return model
    hidden = settings["hidden"]
    body = nn.Sequential(nn.Flatten(), *mlp(inputs, *hidden), nn.ReLU())
    return Classifier(Normalise(facts["mean"], facts["std"]), body, hidden[-1], classes)


def restore(saved: SavedModel) -> nn.Module:
    """The network of any item that has a `Bench`."""
    facts, data = saved.facts, saved.settings["data"]
    if "head.weight" not in saved.state:
        return Members(saved, Normalise(facts["mean"], facts["std"]))
    outputs = len(saved.state["head.weight"])
    model = _network(saved.settings, facts, data["channels"] * data["size"] ** 2, outputs)
    return saved.into(model, facts["classes"] if outputs == len(facts["classes"]) else [])


def error(logits: Tensor, labels: Tensor) -> float:
    """In percent, over any leading axes."""
    return 100 * (logits.argmax(-1) != labels).double().mean().item()


def measured(**measures: Sequence[float] | np.ndarray) -> dict[str, Any]:
    finite = all(np.isfinite(values).all() for values in measures.values())
    values = {name: list(map(float, values)) for name, values in measures.items()}
    return {"diverged": False, "measures": values} if finite else DIVERGED


def _cross_entropy(model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, _: Tensor) -> Tensor:
    return cross_entropy(model(x), y)
