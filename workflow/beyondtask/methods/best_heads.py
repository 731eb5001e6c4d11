"""The head that does best on each pair of classes, which it need not have been fitted on."""

import torch
from torch import Tensor

VALUES_PER_CHUNK = 2**22


def best_heads(positives: Tensor, totals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each pair: its lowest error over the heads, that head, and its mean error over them.

    `positives` (heads, classes) counts the samples on each head's positive side, out of `totals`.

    >>> best_heads(torch.tensor([[5, 5], [1, 9]]), torch.tensor([10, 10]))[:2]
    (tensor([0.1000], dtype=torch.float64), tensor([1]))
    """
    hits, sizes, found = positives.T.contiguous().long(), totals.long(), []
    for k in range(len(sizes) - 1):
        others = torch.arange(k + 1, len(sizes), device=sizes.device)
        for chunk in others.split(max(1, VALUES_PER_CHUNK // len(positives))):
            # In integers up to one division, so that equal errors tie exactly.
            gaps = (hits[k] * sizes[chunk, None] - hits[chunk] * sizes[k]).abs_()
            (widest, head), product = gaps.max(1), (sizes[k] * sizes[chunk]).double()
            mean = gaps.sum(1).double() / len(positives)
            found.append(((product - widest) / (2 * product), head, (1 - mean / product) / 2))
    error, head, mean_error = (torch.cat(parts) for parts in zip(*found, strict=True))
    return error, head, mean_error
