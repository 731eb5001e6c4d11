"""Inputs of the right size, so that no benchmark but the demo downloads anything."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

FACTORS = 128
Split = tuple[np.ndarray, np.ndarray]


def features(classes: int, each: tuple[int, int], dim: int, spread: float) -> tuple[Split, Split]:
    """Training and held-out features: rectified, correlated and standardised, like a ResNet's.

    At a `spread` of 0.25 a head errs on a few samples in a hundred, as on CIFAR-10.
    """
    random = np.random.default_rng(0)
    mixing = random.standard_normal((FACTORS, dim), np.float32)
    mixing /= np.sqrt(np.arange(5, FACTORS + 5, dtype=np.float32))[:, None]
    centres = spread * random.standard_normal((classes, FACTORS), np.float32)

    def draw(count: int) -> Split:
        rows = np.empty((classes, count, dim), np.float32)
        for own, centre in zip(rows, centres, strict=True):
            factors = centre + random.standard_normal((count, FACTORS), np.float32)
            own[:] = (factors @ mixing + random.standard_normal(own.shape, np.float32)).clip(0)
        return rows.reshape(-1, dim), np.repeat(np.arange(classes), count)

    train, test = map(draw, each)
    mean, std = train[0].mean(0), train[0][:: len(train[0]) // 5000 + 1].std(0)
    for rows, _ in (train, test):
        rows -= mean
        rows /= std
    return train, test


def images(train: int, test: int, classes: int = 10) -> dict[str, Any]:
    """Write this many 32 x 32 images a class, each a tint under noise, and give their settings."""
    random, root = np.random.default_rng(0), Path(f"images-{train}-{test}")
    tints = random.uniform(70, 185, (classes, 3))
    for (split, count), label in product({"train": train, "test": test}.items(), range(classes)):
        (folder := root / split / str(label)).mkdir(parents=True)
        for number in range(count):
            pixels = tints[label] + random.normal(0, 12, 3) + random.normal(0, 30, (32, 32, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
    return {"kind": "images", "source": str(root), "size": 32}


def backbone(model: str) -> dict[str, str]:
    """Write random weights, and give their settings."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    state = timm.create_model(model).state_dict()
    for name, weight in state.items():
        if name.endswith("weight") and not weight.any():
            weight.fill_(0.3)  # timm starts each block's last scale at 0, which would hide it
    save_file(state, "weights.safetensors")
    return {"model": model, "weights": "weights.safetensors"}
