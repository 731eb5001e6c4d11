"""Plan a network, or the fetching of a backbone's weights, without building either."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from beyondtask.data.planned import Dataset
from beyondtask.models.settings import OUR_NETWORKS, BackboneSettings, FineTunable, WithModel
from beyondtask.own_code.plugins import is_plugin
from beyondtask.planner.tasks import Cost, Task
from beyondtask.store import cards

NATIVE_SIZE = 224
FETCH = "beyondtask.models.fetch_weights"
FROM_TIMM = "beyondtask.models.from_timm"
PRETRAINED = "beyondtask.models.pretrained"
MEASURE = "beyondtask.models.measure"


@dataclass(frozen=True)
class Size:
    gflop: float  # of one forward pass on one image, at NATIVE_SIZE
    features: int
    weights_mb: int

    def forward_gflop(self, input_size: int | None) -> float:
        return self.gflop * ((input_size or NATIVE_SIZE) / NATIVE_SIZE) ** 2


# Planning cannot afford to import timm. Other architectures count as a ResNet-50 until a run ends.
SIZES = {
    "resnet18": Size(3.6, 512, 45),
    "resnet50": Size(8.2, 2048, 94),
    "vit_small_patch8_224": Size(44.8, 384, 87),
    "vit_base_patch8_224": Size(156.3, 768, 343),
}


def size_of(backbone: BackboneSettings) -> Size:
    return SIZES.get(backbone.model.partition(".")[0], SIZES["resnet50"])


def small_resnet18_gflop(width: int, image_size: int) -> float:
    return 1.11 * (width / 64) ** 2 * (image_size / 32) ** 2


def dense_gflop(width: int, features: int) -> float:
    """Tiny products keep a device about a tenth as busy as a ResNet does, so ten times that."""
    return 10 * 2e-9 * 8 * width * (features + 8 * width)


@dataclass(frozen=True)
class Network:
    """One that is trained."""

    name: str
    module: str
    options: dict[str, Any]
    gflop: float  # of one forward pass on one sample
    weights_mb: float
    inputs: dict[str, Task] = field(default_factory=dict)  # its pretrained weights, if any
    input_size: int | None = None

    @property
    def setting(self) -> dict[str, Any]:
        return {"module": self.module, "options": self.options}

    @property
    def settings(self) -> dict[str, Any]:
        """Its share of a run's."""
        return {"model": self.setting} | ({"input_size": self.input_size} if self.inputs else {})

    @property
    def unusual_setting(self) -> dict[str, Any]:
        """The jobs that once had no `model` still leave the usual ones out of their settings."""
        return {} if self.name in ("resnet18", "dense") else self.settings


def plan_network(chosen: WithModel, width: int, dataset: Dataset) -> Network:
    """A user's is priced as ours is, until one of its runs ends."""
    if isinstance(chosen, FineTunable) and chosen.pretrained:
        return _pretrained(chosen, dataset)
    name = "dense" if dataset.is_table and not is_plugin(chosen.model) else chosen.model
    area, scale = (dataset.size / 32) ** 2, (width / 64) ** 2
    gflop = {
        "resnet12": 1.05 * scale * area,
        "densenet": 0.256 * area,
        # Its few channels keep a device about a tenth as busy as a ResNet does.
        "lenet5": 10 * (0.6e-3 + 0.235e-3 * dataset.channels),
    }.get(name, small_resnet18_gflop(width, dataset.size))
    gflop = dense_gflop(width, dataset.channels) if dataset.is_table else gflop
    weights_mb = {"resnet12": 49.7 * scale, "densenet": 4.0, "lenet5": 0.25}.get(name, 44.7 * scale)
    if dataset.is_table:
        weights_mb = 4e-6 * 8 * width * (dataset.channels + 8 * width)
    if name in OUR_NETWORKS:
        options = {} if name in ("densenet", "lenet5") else {"width": width}
        return Network(name, f"beyondtask.models.{OUR_NETWORKS[name]}", options, gflop, weights_mb)
    if is_plugin(name):
        return Network(name, name, chosen.model_options, gflop, weights_mb)
    for_timm = {"name": name, "size": dataset.size, "options": chosen.model_options}
    weighed = _weighed(for_timm | {"channels": dataset.channels}) or (gflop, weights_mb)
    return Network(name, FROM_TIMM, for_timm, *weighed)


def _pretrained(chosen: FineTunable, dataset: Dataset) -> Network:
    backbone, size, is_own = chosen.backbone_to_tune, chosen.input_size, is_plugin(chosen.model)
    size, options = (size or dataset.size, {}) if is_own else (size, chosen.model_options)
    asked = {"name": chosen.model, "channels": 3, "size": size, "options": options}
    usual = size_of(backbone).forward_gflop(size), size_of(backbone).weights_mb
    gflop, weights_mb = (None if is_own else _weighed(asked)) or usual
    inputs = {"backbone": plan_weights(backbone)}
    return Network(
        f"{chosen.model} (pretrained)", PRETRAINED, options, gflop, weights_mb, inputs, size
    )


def _weighed(network: dict[str, Any]) -> tuple[float, float] | None:
    """None if timm cannot build it, which the check before training then explains."""
    found = cards.card(
        "network", network, lambda stored: stored or _measured(json.dumps(network)), ()
    )
    return (found["gflop"], found["weights_mb"]) if found else None


@cache
def _measured(network: str) -> dict[str, Any]:
    done = subprocess.run([sys.executable, "-P", "-m", MEASURE, network], capture_output=True)
    return {} if done.returncode else json.loads(done.stdout.splitlines()[-1])


def plan_weights(backbone: BackboneSettings) -> Task:
    """The hub's weights are identified by their name, and a local file by its content."""
    source = backbone.weights
    sha256 = cards.file_sha256(source) if source else None
    return Task(
        "download",
        f"weights-{backbone.model}",
        FETCH,
        {"model": backbone.model, "file_sha256": sha256}
        | ({"options": backbone.options} if backbone.options else {}),
        named_modules=tuple(filter(is_plugin, [backbone.model])),
        context={"file": backbone.weights},
        cost=Cost(disk_mb=size_of(backbone).weights_mb),
    )
