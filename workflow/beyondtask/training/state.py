"""Everything that training needs in order to carry on exactly where it stopped."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from beyondtask.training.own_code.state import PREFIX, OwnState

Snapshot = dict[str, Tensor]


@dataclass
class TrainingState:
    modules: nn.ModuleDict
    optimizer: torch.optim.Optimizer
    generators: dict[str, torch.Generator]
    loss_sum: Tensor  # over the steps of this epoch so far
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.own = OwnState(self.modules)

    def export(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {"loss_sum": self.loss_sum} | self.own.export()
        tensors |= {f"module/{key}": value for key, value in self.modules.state_dict().items()}
        tensors |= {f"generator/{key}": value.get_state() for key, value in self.generators.items()}
        for number, slots in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{k}": v for k, v in slots.items() if v is not None}
        return tensors, {"step": self.step, "history": self.history}

    def snapshot(self) -> Snapshot:
        return {name: tensor.clone() for name, tensor in self.export()[0].items()}

    def rewind(self, snapshot: Snapshot) -> None:
        """In place, as a recording needs. An optimiser takes slots of zeros for none at all."""
        self.own.restore(snapshot)
        for name, live in self.export()[0].items():
            if name.startswith("generator/"):
                self.generators[name.removeprefix("generator/")].set_state(snapshot[name])
            elif name in snapshot and not name.startswith(PREFIX):
                live.copy_(snapshot[name])
            elif name.startswith("optimizer/"):
                live.zero_()

    def restore(self, tensors: dict[str, Tensor], values: dict[str, Any]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        self.step, self.history = values["step"], values["history"]
        self.loss_sum.copy_(tensors["loss_sum"])
        self.own.restore(tensors)
        self.modules.load_state_dict(under("module/"))
        for name, saved in under("generator/").items():
            self.generators[name].set_state(saved)
        parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        slots: dict[int, dict[str, Tensor]] = {}
        for key, saved in under("optimizer/").items():
            number, name = key.split("/")
            parameter = parameters[int(number)]
            if saved.shape == parameter.shape:  # fused optimisers assume the parameter's layout
                saved = torch.empty_like(parameter).copy_(saved)
            slots.setdefault(int(number), {})[name] = saved
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": slots})
