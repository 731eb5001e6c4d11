"""The jobs that extract features and fine-tune on a subset, beside timm and a `DataLoader`."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torchvision import transforms

from benchmarks import jobs, made_up
from benchmarks.loaders import Pictures, loader
from benchmarks.timing import Measured, agree, race
from benchmarks.usual import Usual, moves, outputs
from beyondtask.data.feeding.features import standardisation, standardised_features
from beyondtask.methods.pairwise_logistic import fit_pair_heads
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.studies.subsets import finetune, rates
from beyondtask.studies.subsets.settings import Finetune
from beyondtask.training import features
from beyondtask.training.criteria.pairwise import PairwiseCrossEntropy


def extraction(device: str, model: str, size: int, each: tuple[int, int], rounds: int) -> Measured:
    experiment = {"dataset": "data", "backbones": [made_up.backbone(model)], "input_size": size}
    project = jobs.like_cifar10(*each, device, subsets={"a": experiment})
    task = jobs.ready(project, project.runs("all")[0].inputs["features"])

    def ours() -> np.ndarray:
        features.run(work := jobs.work_on(task, device=device))
        return np.load(work.out / "test_features.npy")

    def usual() -> np.ndarray:
        network, transform = _from_timm(task, size, device)
        for split in ("train", "test"):
            rows = _outputs(network, Pictures(task.input("data"), split, transform), device)
            np.save(f"{split}.npy", rows)
        return rows

    measured, own, theirs = race(ours, usual, rounds, warm_up=device == "cuda")
    gap = np.linalg.norm(own - theirs) / np.linalg.norm(theirs - theirs.mean(0))
    agree("the features, relative to their spread", float(gap), 0.05 if device == "cpu" else 0.2)
    return measured


def finetuning(
    device: str,
    model: str,
    size: int,
    each: tuple[int, int],
    epochs: int,
    rounds: int,
) -> Measured:
    """One subset of four classes. Both sides start from heads fitted on the cached features."""
    experiment = {"dataset": "data", "backbones": [made_up.backbone(model)], "input_size": size}
    recipe = {"epochs": epochs, "learning_rate": 1e-6}  # random weights would not bear more
    settings = experiment | {"sizes": 4, "sample": 1, "train": "finetune", "finetune": recipe}
    project = jobs.like_cifar10(*each, device, subsets={"a": settings})
    task = jobs.ready(project, project.runs("all")[-1])

    def ours() -> np.ndarray:
        jobs.trained(work := jobs.work_on(task, device=device), finetune.build)
        return load_file(Path(work.out, rates.FILE))["positives"] / each[1]

    def usual() -> np.ndarray:
        tuning, held_out = usual_finetuning(task, torch.device(device))
        for _ in range(epochs):
            tuning.epoch()
        positive = _outputs(tuning.model, held_out, device) >= 0
        return np.stack([positive[held_out.labels == label].mean(0) for label in range(10)], 1)

    measured, own, theirs = race(ours, usual, rounds, warm_up=device == "cuda")
    agree("the heads' positive rates", np.abs(own - theirs).mean(), 0.1)
    return measured


def _from_timm(task: TaskSpec, size: int, device: str) -> tuple[nn.Module, Any]:
    weights = task.input("backbone").file("weights.safetensors")
    network = timm.create_model(
        task.settings["backbone"]["model"], num_classes=0, checkpoint_path=weights
    )
    whole = {"input_size": (3, size, size), "crop_pct": 1.0}
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network, whole))
    return network.to(device).eval(), transform


def _outputs(network: nn.Module, pictures: Pictures, device: str) -> np.ndarray:
    size = features.BATCH_SIZE * (4 if device == "cuda" else 1)
    return outputs(network, loader(pictures, size, torch.device(device)), device).numpy()


class _Heads(nn.Module):
    def __init__(self, task: TaskSpec, device: torch.device) -> None:
        super().__init__()
        cached = task.input("features")
        self.mean, self.scale = standardisation(cached, device)
        training = standardised_features(cached, "train", device, task.settings["subset"])
        heads = fit_pair_heads(*training, C=task.settings["C"])
        self.weight, self.bias = nn.Parameter(heads.weight), nn.Parameter(heads.bias)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear((x - self.mean) / self.scale, self.weight, self.bias)


def usual_finetuning(task: TaskSpec, device: torch.device) -> tuple[Usual, Pictures]:
    """And the held-out pictures."""
    settings, data = task.settings, task.input("data")
    recipe, subset = Finetune.model_validate(settings["recipe"]), settings["subset"]
    network, resize = _from_timm(task, settings["features"]["input_size"], device.type)
    pictures = Pictures(data, "train", transforms.Compose([*moves(recipe), resize]), subset)
    model = nn.Sequential(network, _Heads(task, device)).eval()  # batch norm stays frozen
    loss = partial(PairwiseCrossEntropy(len(subset)).to(device), nn.Identity())
    return Usual(model, pictures, recipe, device, loss), Pictures(data, "test", resize)
