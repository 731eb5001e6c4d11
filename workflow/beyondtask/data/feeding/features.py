"""Read cached features onto a device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from beyondtask.data.store.rows import StoredRows
from beyondtask.store.records import Stored


def standardisation(features: Stored, device: torch.device) -> tuple[Tensor, Tensor]:
    """The mean and the scale of each feature, over the training images of every class."""
    mean, scale = torch.from_numpy(np.load(features.file("standardisation.npy"))).to(device)
    return mean, scale


def standardised_features(
    features: Stored, split: str, device: torch.device, classes: Sequence[int] | None = None
) -> tuple[Tensor, Tensor]:
    """Features and labels. With `classes`, only those, numbered in that order."""
    rows = StoredRows(features, "features", split, classes)
    mean, scale = standardisation(features, device)
    values = torch.from_numpy(rows.read()).to(device)
    return values.sub_(mean).div_(scale), torch.from_numpy(rows.labels).to(device)
