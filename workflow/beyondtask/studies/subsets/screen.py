"""Job: fit a head per pair on frozen features, and measure each on held-out data."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from beyondtask.data.declared.ties import Ties
from beyondtask.data.feeding.features import standardised_features
from beyondtask.data.store.rows import BOTH, stored_ties
from beyondtask.data.store.selection import hold_out
from beyondtask.methods.pairwise_logistic import fit_pair_heads
from beyondtask.pipeline.work import Work
from beyondtask.studies.subsets.rates import save_rates
from beyondtask.training.devices import claim_device

Samples = tuple[Tensor, Tensor]


def run(work: Work) -> dict[str, Any]:
    device, features = claim_device(work), work.task.input("features")
    training, (held_out, labels) = (
        standardised_features(features, split, device) for split in ("train", "test")
    )
    if split := work.task.settings.get("split"):
        ties = stored_ties(features, BOTH)
        training, (held_out, labels) = _redrawn(training, (held_out, labels), split, ties)
    heads = fit_pair_heads(*training, C=work.task.settings["C"])
    totals = labels.bincount()
    positives = heads.count_positives(held_out, labels, len(totals))
    save_rates(work.out, positives.cpu().numpy(), totals.cpu().numpy())
    return {"diverged": False}


def _redrawn(
    training: Samples, held_out: Samples, split: int, ties: Ties | None
) -> tuple[Samples, Samples]:
    """Another split of the same samples, with as many of each class on each side."""
    x, y = map(torch.cat, zip(training, held_out, strict=True))
    labels, random = y.cpu().numpy(), np.random.RandomState(split)
    counts = held_out[1].bincount().tolist()
    orders = [random.permutation(np.flatnonzero(labels == label)) for label in range(len(counts))]
    is_held = hold_out(orders, counts, ties.cluster if ties else None)
    if len(np.unique(labels[is_held])) < len(counts):  # ties across classes can leave one none
        return training, held_out
    held = torch.from_numpy(is_held).to(y.device)
    return (x[~held], y[~held]), (x[held], y[held])
