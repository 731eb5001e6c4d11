"""Abundances from the features of a classifier of dominant materials (Section 4.4.2)."""

from collections.abc import Callable

import torch
from torch import Tensor

_ITERATIONS = 300
_WEAKEST_VARIANCE = 1e-6  # as a share of the total; fainter directions are not magnified further


def squared_error(predicted: Tensor, abundances: Tensor) -> Tensor:
    """Summed over materials and averaged over pixels. Eq 35 is its square root.

    >>> squared_error(torch.tensor([[0.5, -0.5], [0.0, 0.0]]), torch.zeros(2, 2)).sqrt().item()
    0.5
    """
    return (predicted - abundances).square().sum(1).mean()


def fit_transfer_head(features: Tensor, abundances: Tensor) -> Callable[[Tensor], Tensor]:
    """A new linear layer and softmax that minimise `squared_error` on frozen features.

    The features are whitened first. That changes no function that the layer can express, and keeps
    their norm, which the criteria change a lot, from deciding how far the optimiser gets.
    """
    x, z = features.double(), abundances.double()
    mean = x.mean(0)
    variances, axes = torch.linalg.eigh((x - mean).T @ (x - mean) / len(x))
    floor = _WEAKEST_VARIANCE * variances.sum().item() or 1.0
    whitening = axes / variances.clamp(min=floor).sqrt()
    whitened = (x - mean) @ whitening

    weight = x.new_zeros(x.shape[1], z.shape[1], requires_grad=True)
    bias = x.new_zeros(z.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=_ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        error = squared_error((whitened @ weight + bias).softmax(1), z)
        error.backward()
        return error

    optimizer.step(loss)
    matrix, offset = whitening @ weight.detach(), bias.detach()
    return lambda new: ((new.double() - mean) @ matrix + offset).softmax(1)
