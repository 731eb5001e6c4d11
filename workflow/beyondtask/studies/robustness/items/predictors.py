"""Job: score subsets of classes by distances between their features, by H-score and by LogME."""

from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
import torch

from beyondtask.data.feeding.features import standardised_features
from beyondtask.methods import distances
from beyondtask.methods.transferability import h_score, log_me
from beyondtask.pipeline.work import Work
from beyondtask.training.devices import claim_device

MOST_PER_CLASS = 1000  # for the distances, which compare every two samples
BLUR = 0.05  # of the squared median distance


def run(work: Work) -> dict[str, Any]:
    features, labels = standardised_features(
        work.task.input("features"), "train", claim_device(work)
    )
    random, subsets = np.random.RandomState(0), work.task.settings["subsets"]
    classes = [
        random.permutation(features[labels == label].cpu().numpy())[:MOST_PER_CLASS].astype(float)
        for label in labels.unique()
    ]
    scale = (
        distances.median_distance(random.permutation(np.concatenate(classes))[:MOST_PER_CLASS]) or 1
    )

    def between(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        return {
            "KL": distances.gaussian_kl(x, y) + distances.gaussian_kl(y, x),
            "sliced Wasserstein": distances.sliced_wasserstein(x, y),
            "Sinkhorn": distances.sinkhorn_divergence(x, y, BLUR * scale**2),
            "MMD": distances.squared_mmd(x, y, scale),
        }

    pairs = {pair for subset in subsets for pair in combinations(subset, 2)}
    apart = {(one, other): between(classes[one], classes[other]) for one, other in sorted(pairs)}
    scores = []
    for subset in subsets:
        own = [apart[pair] for pair in combinations(subset, 2)]
        rows = torch.isin(labels, labels.new_tensor(subset))
        means = {name: fmean(values[name] for values in own) for name in own[0]}
        samples = features[rows], labels[rows]
        scores.append(means | {"H-score": h_score(*samples), "LogME": log_me(*samples)})
    return {"diverged": False, "scores": scores}
