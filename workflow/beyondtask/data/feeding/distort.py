"""The stronger augmentation of photographs, drawn for each sample and applied to a whole batch."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

WIDEST_RATIO = 4 / 3
LUMA = (0.299, 0.587, 0.114)


def resized_crop(images: Tensor, least_area: float, generator: torch.Generator) -> Tensor:
    """Stretch over each image a random box with from `least_area` to all of its area."""
    area, ratio, *place = torch.rand(4, len(images), generator=generator, device=images.device)
    area, ratio = least_area + (1 - least_area) * area, (2 * ratio - 1) * math.log(WIDEST_RATIO)
    sides = (area * torch.stack([ratio, -ratio]).exp()).sqrt().clamp(max=1)
    centres = (2 * torch.stack(place) - 1) * (1 - sides)
    matrices = torch.cat([sides.T.diag_embed(), centres.T[..., None]], 2)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, padding_mode="border", align_corners=False)


def jitter(images: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """Scale brightness, contrast and saturation, in that order, each by 1 ± up to `strength`."""
    draws = torch.rand(3, len(images), 1, 1, 1, generator=generator, device=images.device)
    brightness, contrast, saturation = 1 + strength * (2 * draws - 1)
    images = (images * brightness).clamp(0, 1)
    images = _grey(images).mean((2, 3), keepdim=True).lerp(images, contrast).clamp(0, 1)
    return _grey(images).lerp(images, saturation).clamp(0, 1)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] != len(LUMA):
        return images
    return torch.stack([share * images[:, at, None] for at, share in enumerate(LUMA)]).sum(0)
