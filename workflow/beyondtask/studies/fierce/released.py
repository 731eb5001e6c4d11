"""How the author's notebooks and scripts score a network, faults included."""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from beyondtask.methods import calibration, unmixing
from beyondtask.methods.calibration import Reliability
from beyondtask.methods.recovery import Floats, transport
from beyondtask.training.devices import seeded

HEAD_RATE, HEAD_EPOCHS, HEAD_DECAY_EPOCHS = 0.1, 400, 100
TRAINING_BATCH, TEST_BATCH = 200, 1000  # of pixels
SCORED_IMAGES = 10_000
AGE_BINS = 100
# The feature's share in the curves of Figure 20, which he set by hand for each criterion.
PLOTTED_BLENDS = {"plain": 0.18, "smoothing": 0.07, "fierce": 0.32}


class OfOutputs(NamedTuple):
    reliability: Reliability
    mutual_information: float
    stability: float


def shuffled(count: int) -> NDArray[np.int64]:
    """His pixels come in a random order, and ours in that of the scene."""
    return np.random.RandomState(0).permutation(count)


def watched_pixels(features: Floats) -> Floats:
    """Those whose histogram he takes: one batch."""
    return features[shuffled(len(features))[:TEST_BATCH]]


def squared_error(predicted: Tensor, abundances: Tensor) -> Tensor:
    """A mean over batches, in which a last one of a few pixels weighs as much as a whole one."""
    batches = torch.from_numpy(shuffled(len(predicted))).split(TEST_BATCH)
    errors = [unmixing.squared_error(predicted[rows], abundances[rows]) for rows in batches]
    return torch.stack(errors).mean()


def pooled_reliability(probabilities: Floats, labels: NDArray[np.int64]) -> Reliability:
    """Over every class's probability, not the highest alone. One that rounds to 1 is in no bin."""
    chances = probabilities.astype(np.float32).ravel()
    is_true = (labels[:, None] == np.arange(probabilities.shape[1])).ravel()
    which = np.digitize(chances, np.linspace(0.1, 1, 10))
    confidence, correct = (np.bincount(which, of, 11)[:10] for of in (chances, is_true))
    return Reliability(
        np.bincount(which, None, 11)[:10], confidence.astype(float), correct.astype(float)
    )


def of_spectra(training: Floats, every: Floats, labels: NDArray[np.int64]) -> OfOutputs:
    """From the probabilities of the training pixels, and from those and the labels of all."""
    order = shuffled(len(training))
    batches = np.split(order, range(TRAINING_BATCH, len(order), TRAINING_BATCH))
    information = [calibration.mutual_information(training[rows]) for rows in batches]
    return OfOutputs(
        pooled_reliability(every, labels),
        sum(information) / max(1, len(batches) - 1),  # he divides by the last batch's index
        float(1 - training[:, -1].std(ddof=1) / training.shape[1]),  # the sum has only one class
    )


def of_ages(probabilities: Floats, labels: NDArray[np.int64]) -> OfOutputs:
    """He takes the softmax of what are probabilities already."""
    flattened = softmax(probabilities, axis=1)
    return OfOutputs(
        pooled_reliability(flattened, labels),
        calibration.mutual_information(flattened),
        1 - fmean(flattened.std(0, ddof=1)),
    )


def fit_transfer_head(
    features: Tensor, abundances: Tensor, seed: int
) -> Callable[[Tensor], Tensor]:
    """By Adam at 0.1, on the features as they are. Long features saturate its softmax for good."""
    with seeded(seed, features.device):
        head = nn.Sequential(nn.Linear(features.shape[1], abundances.shape[1]), nn.Softmax(1))
        optimizer = torch.optim.Adam(head.parameters(), HEAD_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, HEAD_DECAY_EPOCHS, 0.1)
        for _ in range(HEAD_EPOCHS):
            for rows in torch.randperm(len(features)).split(TRAINING_BATCH):
                optimizer.zero_grad()
                mse_loss(head(features[rows]), abundances[rows]).backward()
                optimizer.step()
            schedule.step()
    return head.requires_grad_(False)


def median(targets: Floats) -> float:
    return float(np.sort(targets)[len(targets) // 2])


class LeakyRecovery(NamedTuple):
    plotted_error: float  # of his notebook, at the blend that he plots
    least_error: float  # of his training script, at the best blend
    blend: float  # that best one
    predictions: Floats


def leaky_recovery(
    features: Floats, targets: Floats, threshold: float, plotted_blend: float | None
) -> LeakyRecovery:
    """He blends the targets, in the order of the features, with the means of the true classes, in
    the order of the targets. Those are not of the same sample, so their errors partly cancel.
    """
    by_target, is_above = np.argsort(targets, kind="stable"), targets > threshold
    sums, counts = np.bincount(is_above, targets, 2), np.bincount(is_above, minlength=2)
    means = (sums / counts.clip(min=1))[is_above.astype(int)]

    def error(sign: int, blend: float) -> float:
        ranked = targets[np.argsort(sign * features, kind="stable")]
        return np.square(
            blend * ranked + (1 - blend) * means[by_target] - targets[by_target]
        ).mean()

    young, old = np.split(features[by_target], [len(features) // 2])
    sign = -1 if young.mean() > old.mean() else 1
    # The error is a parabola, so three of his 101 blends give them all.
    blends = np.linspace(1, 0, 101)
    curve = np.polyfit([0, 0.5, 1], [error(sign, at) for at in (0, 0.5, 1)], 2)
    best = float(blends[np.polyval(curve, blends).argmin()])
    least = error(sign, best)
    plotted = least if plotted_blend is None else min(error(s, plotted_blend) for s in (1, -1))
    predictions = best * transport(sign * features, targets) + (1 - best) * means
    return LeakyRecovery(plotted, least, best, predictions)
