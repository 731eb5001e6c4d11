"""A run's trained weights, and the facts that its job's `restore` rebuilds the network from."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from beyondtask.models.named import Given
from beyondtask.pipeline.work import Work
from beyondtask.store.records import WEIGHTS, write_json

FACTS = "weights.json"

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class SavedModel:
    settings: dict[str, Any]
    inputs: dict[str, dict[str, Any]]  # the result of each that it read
    state: dict[str, Tensor]
    result: dict[str, Any]

    @property
    def facts(self) -> dict[str, Any]:
        return self.inputs.get("data", {})

    @property
    def given(self) -> Given:
        return Given(self.settings, self.facts, self.inputs.get("backbone"))

    def into(self, network: Network, outputs: list[str] | None = None) -> Network:
        """`outputs` names them, if they are not the dataset's classes."""
        network.load_state_dict(self.state)
        if outputs is not None:
            network.classes = outputs  # type: ignore[assignment]
        return network


def host_copies(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    layout = torch.contiguous_format
    return {name: one.to("cpu", copy=True, memory_format=layout) for name, one in tensors.items()}


def save_weights(model: nn.Module, work: Work) -> None:
    save_file(host_copies(model.state_dict()), work.out / WEIGHTS)


def keep(model: nn.Module, work: Work) -> None:
    task = work.task
    save_weights(model, work)
    inputs = {name: task.input(name).result for name in ("data", "backbone") if name in task.inputs}
    write_json(
        work.out / FACTS, {"job": task.module, "inputs": inputs, "levels": task.context["levels"]}
    )
