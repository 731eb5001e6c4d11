"""Job: Q(D) against the threshold, on a seeded subset of the standardised training images."""

from typing import Any

import numpy as np
import torch

from beyondtask.data.feeding.labelled import read_split
from beyondtask.methods.lipschitz import lipschitz_lower_bound
from beyondtask.models.normalise import Normalise
from beyondtask.pipeline.work import Work
from beyondtask.training.devices import claim_device

DEFAULT_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9, 1)  # of the segments


def run(work: Work) -> dict[str, Any]:
    settings, data, device = work.task.settings, work.task.input("data"), claim_device(work)
    images, random = read_split(data, "train", device), np.random.RandomState(settings["seed"])
    labels = images.labels.cpu().numpy()
    rows = [
        random.permutation(np.flatnonzero(labels == label))[: settings["per_class"]]
        for label in np.unique(labels)
    ]
    pixels, y = images.take(torch.from_numpy(np.concatenate(rows)).to(device))
    x = Normalise.of(data.result, settings).to(device)(pixels).flatten(1).double()
    lengths = torch.cat([torch.pdist(x[y == label]) for label in y.unique()]).cpu().numpy()
    # Rounded up, so that each quantile's own segment is kept and the last is Mixup.
    quantiles = np.ceil(np.quantile(lengths, DEFAULT_SHARES) * 1000 + 1e-6) / 1000
    bounds = [
        {
            "epsilon": epsilon,
            "segments_kept": float(np.mean(lengths <= epsilon)),
            # Stored as distances, because JSON has no infinity.
            "gap": 1 / lipschitz_lower_bound(x, y, epsilon),
            "gap_from_points": 1 / lipschitz_lower_bound(x, y, epsilon, point_to_segment=True),
        }
        for epsilon in settings["epsilons"] or [0, *np.unique(quantiles).tolist()]
    ]
    return {"diverged": False, "images": len(x), "bounds": bounds}
