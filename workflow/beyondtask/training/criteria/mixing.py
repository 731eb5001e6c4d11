"""What the ways to mix share."""

import torch
from torch import Tensor

from beyondtask.training.criteria.smoothing import smoothed


def draw(count: int, beta: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """A partner for each sample, and λ from Beta(beta, beta)."""
    device = generator.device
    partners = torch.randperm(count, generator=generator, device=device)
    shape = torch.full((2,), beta, dtype=torch.float64, device=device)
    return partners, torch._sample_dirichlet(shape, generator)[0].float()


def mixed_loss(
    logits: Tensor, y: Tensor, partners: Tensor, share: Tensor, smoothing: float
) -> Tensor:
    own, theirs = (smoothed(logits, labels, smoothing) for labels in (y, y[partners]))
    return share * own + (1 - share) * theirs
