"""Fit the head of a pretrained network on its frozen features."""

import numpy as np
import torch
from torch import nn

from beyondtask.data.feeding.labelled import Labelled
from beyondtask.methods.probes import linear_probe
from beyondtask.models.classifier import Classifier
from beyondtask.models.scalar import Projection
from beyondtask.training.devices import Precision

BATCH_SIZE = 64
ABSENT = -1e4  # the score of a class that has no training sample


@torch.no_grad()
def fit_head(model: Classifier, samples: Labelled, precision: Precision) -> None:
    """By logistic regression. Under a single feature, it is the projection to that which
    is fitted.
    """
    model.eval()
    last = model.body[-1] if isinstance(model.body, nn.Sequential) else None
    body = model.body[:-1] if isinstance(last, Projection) else model.body  # type: ignore[index]
    with precision():
        found = [body(model.normalise(x)).float().cpu() for x, _ in samples.batches(BATCH_SIZE)]
    scaler, fitted = linear_probe().fit(torch.cat(found), samples.labels.cpu()).named_steps.values()
    weight = fitted.coef_ / scaler.scale_
    bias = fitted.intercept_ - weight @ scaler.mean_
    if isinstance(last, Projection):
        _fill(last, weight, bias)
        weight, bias = np.ones((1, 1)), np.zeros(1)
    if len(fitted.classes_) == 2:  # which have a single score
        weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    weights, biases = np.zeros(model.head.weight.shape), np.full(model.head.out_features, ABSENT)
    weights[fitted.classes_], biases[fitted.classes_] = weight, bias
    _fill(model.head, weights, biases)


def _fill(layer: nn.Linear, weight: np.ndarray, bias: np.ndarray) -> None:
    layer.weight.copy_(torch.from_numpy(weight))
    layer.bias.copy_(torch.from_numpy(bias))
