"""Random crops and flips, drawn for each sample and applied to a whole batch at once."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def augment(
    images: Tensor, padding: int, flip: bool, generator: torch.Generator, *, one_move: bool = False
) -> Tensor:
    """Shift each image of (batch, channels, height, width) by up to `padding`, and maybe mirror it.

    What comes into view is black. With `one_move`, all the images share one draw.
    """
    if not padding and not flip:
        return images
    count, _, height, width = images.shape
    device, draws = images.device, 1 if one_move else count
    top, left = torch.randint(2 * padding + 1, (2, draws, 1), generator=generator, device=device)
    rows = top + torch.arange(height, device=device)
    columns = left + torch.arange(width, device=device)
    if flip:
        mirrored = torch.rand(draws, 1, generator=generator, device=device) < 0.5
        columns = torch.where(mirrored, columns.flip(1), columns)
    samples = torch.arange(count, device=device)[:, None, None]
    padded = pad(images, [padding] * 4).permute(0, 2, 3, 1)
    return padded[samples, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)
