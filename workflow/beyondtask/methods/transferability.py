"""Three usual scores of how well a network's outputs suit some labels. Higher is better.

They take tensors on any device or NumPy arrays, and any integers as labels.

>>> features, labels = [[-1.0], [-1.0], [1.0], [1.0]], [3, 3, 8, 8]
>>> round(h_score(features, labels), 6), round(leep([[1.0, 0], [1, 0], [0, 1], [0, 1]], labels), 6)
(1.0, 0.0)
"""

import math

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import one_hot

from beyondtask.methods.samples import checked_samples

__all__ = ["h_score", "leep", "log_me"]

MOST_STEPS = 200


def h_score(
    features: Tensor | ArrayLike, labels: Tensor | ArrayLike, shrinkage: float = 0.1
) -> float:
    """tr(Σ⁻¹ Σ_between) of features (samples, dim), after Bao et al. (2019).

    Σ is (1 − `shrinkage`) times their covariance, plus `shrinkage` times the sphere with the same
    trace. At 0 this is the published score, by the pseudo-inverse, which is at its highest for any
    labels once there are as many features as samples.
    """
    if not 0 <= shrinkage <= 1:
        raise ValueError(f"shrinkage must be from 0 to 1, not {shrinkage}")
    x, members = _with_members(features, labels)
    x = x - x.mean(0)
    means = members.T @ x / (members.sum(0)[:, None] * len(x)).sqrt()  # each weighted by its class
    covariance = x.T @ x / len(x)
    sphere = covariance.diag().mean().clamp(min=1e-30) * torch.eye(x.shape[1]).to(x)
    if not shrinkage:
        return (means.T * (torch.linalg.pinv(covariance, hermitian=True) @ means.T)).sum().item()
    return (means.T * torch.linalg.solve(covariance.lerp(sphere, shrinkage), means.T)).sum().item()


def log_me(features: Tensor | ArrayLike, labels: Tensor | ArrayLike) -> float:
    """The log evidence per sample of a Bayesian linear model of each class (You et al., 2021).

    It is the mean over classes, each at the prior precision α and the noise precision β that
    maximise it. The model has no intercept, so add a constant feature if yours need one.
    """
    x, y = _with_members(features, labels)
    count = len(x)
    spectrum, axes = torch.linalg.eigh(x.T @ x)
    kept = spectrum > 1e-10 * spectrum[-1]
    spectrum = spectrum[kept, None]
    along = (axes[:, kept].T @ (x.T @ y)) ** 2 / spectrum
    beyond = (y.square().sum(0) - along.sum(0)).clamp(min=1e-12)
    alpha, beta = torch.ones_like(beyond), torch.ones_like(beyond)
    for _ in range(MOST_STEPS):  # MacKay's fixed point
        fitted = beta * spectrum / (alpha + beta * spectrum)
        weights = (fitted**2 * along / spectrum).sum(0).clamp(min=1e-30)
        residual = ((1 - fitted) ** 2 * along).sum(0) + beyond
        alpha = (fitted.sum(0) / weights).clamp(1e-12, 1e12)
        beta = ((count - fitted.sum(0)) / residual).clamp(1e-12, 1e12)
    variances = 1 / beta + spectrum / alpha
    log_determinant = variances.log().sum(0) - (count - len(spectrum)) * beta.log()
    misfit = (along / variances).sum(0) + beta * beyond
    return -((log_determinant + misfit).mean().item() / count + math.log(2 * math.pi)) / 2


def leep(probabilities: Tensor | ArrayLike, labels: Tensor | ArrayLike) -> float:
    """The mean log-likelihood of the labels, when each of a classifier's own classes stands for
    those that it is found with (Nguyen et al., 2020). `probabilities` are (samples, its classes).
    """
    chances, members = _with_members(probabilities, labels)
    if (chances < 0).any() or ((chances.sum(1) - 1).abs() > 0.01).any():
        raise ValueError("expected probabilities, whose rows sum to 1; take the softmax of logits")
    joint = members.T @ chances
    given_source = joint / joint.sum(0).clamp(min=1e-300)
    return ((members @ given_source) * chances).sum(1).log().mean().item()


def _with_members(values: Tensor | ArrayLike, labels: Tensor | ArrayLike) -> tuple[Tensor, Tensor]:
    """In float64, with the labels one-hot."""
    x, y = checked_samples(values, labels)
    return x.double(), one_hot(y.unique(return_inverse=True)[1]).to(x.device, torch.float64)
