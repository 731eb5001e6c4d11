"""Minimise many convex functions of a step's length at once."""

from collections.abc import Callable

import torch
from torch import Tensor

MOST_STEPS = 30


def best_lengths(derivatives: Callable[[Tensor], tuple[Tensor, Tensor]], length: Tensor) -> Tensor:
    """Newton's method from `length`, with bisection when it leaves its bracket."""
    low, high = torch.zeros_like(length), torch.full_like(length, torch.inf)
    for _ in range(MOST_STEPS):
        first, second = derivatives(length)
        low = torch.where(first < 0, length, low)
        high = torch.where(first > 0, length, high)
        newton = length - torch.where(second > 1e-30, first / second, 0)
        updated = torch.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        settled = bool(((updated - length).abs() <= 0.1 * updated).all())
        length = updated
        if settled:
            break
    return length
