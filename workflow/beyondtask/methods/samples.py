"""Take labelled samples from users, as tensors or as arrays."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def checked_samples(
    features: Tensor | ArrayLike, labels: Tensor | ArrayLike, *, flatten: bool = False
) -> tuple[Tensor, Tensor]:
    """Finite features (samples, dim), in float32 unless they were float64, and int64 labels."""
    x, y = _tensor(features), _tensor(labels)
    if flatten and x.ndim > 2:
        x = x.flatten(1)
    if x.ndim != 2 or 0 in x.shape or y.shape != x.shape[:1]:
        raise ValueError(
            "expected features of shape (samples, dim) and labels of shape (samples,), "
            f"not {tuple(x.shape)} and {tuple(y.shape)}"
        )
    if y.is_floating_point():
        raise ValueError(f"labels must be integers, not {y.dtype}")
    x = x if x.dtype == torch.float64 else x.float()
    if not all(extreme.isfinite() for extreme in x.aminmax()):
        row, column = (~x.isfinite()).nonzero()[0].tolist()
        raise ValueError(f"features must be finite; row {row}, column {column} is {x[row, column]}")
    return x, y.to(x.device, torch.int64)


def _tensor(values: Tensor | ArrayLike) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    array = np.require(values, requirements=["C", "W"])  # torch refuses reversed and frozen views
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected numbers, not values of type {array.dtype}")
    return torch.from_numpy(array)
