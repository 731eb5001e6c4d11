"""The baselines' data: arrays in memory, transformed one PIL image at a time, as in torchvision."""

from collections.abc import Callable
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from beyondtask.data.store.rows import StoredRows
from beyondtask.store.records import Stored

MOST_WORKERS = 8


class Pictures(Dataset[tuple[Tensor, int]]):
    def __init__(
        self,
        data: Stored,
        split: str,
        transform: Callable[[Image.Image], Tensor],
        classes: list[int] | None = None,
    ) -> None:
        rows = StoredRows(data, "images", split, classes)
        self.pixels, self.labels = rows.read().transpose(0, 2, 3, 1).copy(), rows.labels
        self.transform = transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, position: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.pixels[position])), int(self.labels[position])


def loader(
    pictures: Pictures,
    batch_size: int,
    device: torch.device,
    *,
    training: bool = False,
    again: bool = False,
) -> DataLoader[Any]:
    return DataLoader(
        pictures,
        batch_size,
        shuffle=training,
        drop_last=training and len(pictures) >= batch_size,
        num_workers=min(MOST_WORKERS, torch.get_num_threads()),
        persistent_workers=training or again,
        pin_memory=device.type == "cuda",
    )
