"""Build the network that a run's settings name."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin

from beyondtask.models.classifier import Classifier
from beyondtask.models.normalise import Normalise
from beyondtask.models.own_code import imported
from beyondtask.own_code import plugins
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.store.identifiers import module_of
from beyondtask.store.records import WEIGHTS


class UsersBody(nn.Module):
    """It gets images in torch's usual layout, which `view` needs, and a table's rows as rows."""

    is_users = True

    def __init__(self, network: nn.Module, *, on_rows: bool) -> None:
        super().__init__()
        self.network, self.on_rows = network, on_rows

    def prepared(self, x: Tensor) -> Tensor:
        return x.flatten(1) if self.on_rows else x.clone(memory_format=torch.contiguous_format)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(self.prepared(x))


def lazy_layers(module: nn.Module) -> list[nn.Module]:
    """Those with no weights yet. A GPU's rehearsal, which copies them all, would fail on these."""
    lazy = (one for one in module.modules() if isinstance(one, LazyModuleMixin))
    return [one for one in lazy if one.has_uninitialized_params()]


def body_of(named: Mapping[str, Any], channels: int, *, on_rows: bool) -> tuple[nn.Module, int]:
    """The network up to its features, and their number."""
    name, options = named["module"], named["options"]
    if not plugins.is_plugin(name):
        return module_of(name).body(channels, **options)
    match imported(name)(channels, **options):
        case (nn.Module() as network, Integral() as dim):
            return UsersBody(network, on_rows=on_rows), int(dim)
        case other:
            parts = other if isinstance(other, tuple) else [other]
            given = " and ".join(f"a {type(part).__name__}" for part in parts)
            raise plugins.breach(name, "model", f"gives {given}, not a body and a whole number")


@dataclass(frozen=True)
class Given:
    """What a run's network is built from."""

    settings: Mapping[str, Any]
    facts: Mapping[str, Any]  # of its prepared dataset
    checkpoint: Mapping[str, Any] | None = None  # of its pretrained weights, if it starts from some
    weights: Path | None = None  # those, unless others will be loaded over them

    @classmethod
    def to(cls, task: TaskSpec) -> Self:
        facts = task.input("data").result
        if "backbone" not in task.inputs:
            return cls(task.settings, facts)
        fetched = task.input("backbone")
        return cls(task.settings, facts, fetched.result, fetched.file(WEIGHTS))

    def parts(self) -> tuple[nn.Module, nn.Module, int]:
        """The standardisation, the body that `model` names, and its number of features."""
        settings, facts = self.settings, self.facts
        if self.checkpoint:
            return module_of(settings["model"]["module"]).parts(
                settings, self.checkpoint, self.weights
            )
        body = body_of(settings["model"], len(facts["mean"]), on_rows="columns" in facts)
        return Normalise.of(facts, settings), *body

    def classifier(self, classes: int) -> Classifier:
        return Classifier(*self.parts(), classes)
