"""Build the criterion that a run's settings name."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from beyondtask.errors import InputError
from beyondtask.models.classifier import Classifier
from beyondtask.models.named import lazy_layers
from beyondtask.models.own_code import imported
from beyondtask.own_code import plugins
from beyondtask.store.identifiers import module_of


class UsersCriterion(nn.Module):
    """It gets images in torch's usual layout, and is held to its contract."""

    is_users = True
    kind = "criterion"

    def __init__(self, name: str, criterion: nn.Module) -> None:
        super().__init__()
        self.name, self.criterion = name, criterion
        if lazy_layers(criterion):
            fault = "has lazy layers. Give their sizes: the features have `model.head.in_features`"
            raise plugins.breach(name, self.kind, fault)

    def train(self, mode: bool = True) -> Self:
        """As in a plain loop, its parts stay in the mode that it gives them: a teacher, frozen."""
        return self

    def forward(self, *arguments: Any) -> Tensor:
        laid_out = (one.contiguous() if isinstance(one, Tensor) else one for one in arguments)
        loss = self.criterion(*laid_out)
        if not isinstance(loss, Tensor):
            raise plugins.breach(self.name, self.kind, f"gives a {type(loss).__name__}")
        if loss.numel() != 1:
            raise plugins.breach(self.name, self.kind, f"gives the shape {tuple(loss.shape)}")
        if torch.is_grad_enabled() and not loss.requires_grad:
            raise plugins.breach(self.name, self.kind, "gives a loss that has no gradient")
        return loss.reshape(())


class UsersPenalty(UsersCriterion):
    kind = "penalty"


class Penalised(nn.Module):
    """A criterion, plus a penalty on whatever that passes through the head: mixtures, if
    it mixes.
    """

    def __init__(self, criterion: nn.Module, penalty: nn.Module, weight: float) -> None:
        super().__init__()
        self.criterion, self.penalty, self.weight = criterion, penalty, weight
        self.effective_share = getattr(criterion, "effective_share", None)

    def forward(
        self, model: Classifier, x: Tensor, y: Tensor, generator: torch.Generator
    ) -> Tensor:
        seen: list[tuple[Tensor, Tensor]] = []

        def note(_: nn.Module, inputs: tuple[Tensor], logits: Tensor) -> None:
            if logits.requires_grad:
                seen.append((inputs[0], logits))

        with model.head.register_forward_hook(note):
            loss = self.criterion(model, x, y, generator)
        if not seen:
            raise InputError("`plus` needs a criterion that calls `model(x)` or `model.head`.")
        features, logits = map(torch.cat, zip(*seen, strict=True))
        return loss + self.weight * self.penalty(features, logits, generator)


def criterion_of(settings: Mapping[str, Any], model: nn.Module) -> nn.Module:
    """The `criterion` of a run's settings, with any `penalty`."""
    criterion = _built(settings["criterion"], model, UsersCriterion)
    if penalty := settings.get("penalty"):
        return Penalised(criterion, _built(penalty, model, UsersPenalty), penalty["weight"])
    return criterion


def _built(named: Mapping[str, Any], model: nn.Module, wrapper: type[UsersCriterion]) -> nn.Module:
    name, options = named["module"], named["options"]
    if plugins.is_plugin(name):
        return wrapper(name, imported(name)(model, **options))
    return getattr(module_of(name), wrapper.kind.capitalize())(model, **options)
