"""CutMix (Yun et al., 2019): paste a box from another image, and mix the labels by its area."""

import torch
from torch import Tensor, nn

from beyondtask.training.criteria.mixing import draw, mixed_loss


class Criterion(nn.Module):
    def __init__(self, model: nn.Module, beta: float, smoothing: float = 0) -> None:
        super().__init__()
        self.beta, self.smoothing = beta, smoothing

    def forward(self, model: nn.Module, x: Tensor, y: Tensor, generator: torch.Generator) -> Tensor:
        partners, share = draw(len(x), self.beta, generator)
        rows, columns = (_span(side, (1 - share).sqrt(), generator) for side in x.shape[2:])
        box = rows[:, None] & columns
        # The edge may have cut the box, so the labels follow what is left of it.
        kept = 1 - box.float().mean()
        return mixed_loss(
            model(torch.where(box, x[partners], x)), y, partners, kept, self.smoothing
        )


def _span(side: int, length: Tensor, generator: torch.Generator) -> Tensor:
    """Which pixels of a side lie in a stretch of that relative length, with a uniform centre."""
    centres = (torch.arange(side, device=length.device) + 0.5) / side
    middle = torch.rand((), generator=generator, device=length.device)
    return (centres - middle).abs() < length / 2
