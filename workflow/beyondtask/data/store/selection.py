"""Choose the training and the held-out samples of each class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.declared.settings import Preparation
from beyondtask.data.declared.ties import Numbers, Ties
from beyondtask.errors import InputError


def held_out_count(samples: int, fraction: float) -> int:
    """At least one, and never all, of a class that has two or more."""
    return min(max(1, round(samples * fraction)), samples - 1)


def hold_out(
    orders: Sequence[Numbers], counts: Sequence[int], clusters: Numbers | None = None
) -> NDArray[np.bool_]:
    """The first `counts` of each class's shuffled samples; or about as many, in whole clusters.

    Every class keeps a training sample. One that lies in a single cluster has none held out.
    """
    is_held = np.zeros(sum(map(len, orders)), dtype=bool)
    if clusters is None:
        for order, count in zip(orders, counts, strict=True):
            is_held[order[:count]] = True
        return is_held
    labels = np.empty(len(is_held), dtype=np.int64)
    for label, order in enumerate(orders):
        labels[order] = label
    _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(clusters, kind="stable"), sizes.cumsum()[:-1])
    held, totals = np.zeros(len(orders), dtype=np.int64), np.bincount(labels)

    def take(cluster: int, label: int, most: float) -> None:
        classes, more = np.unique(labels[members[cluster]], return_counts=True)
        fits = more[classes == label][0] <= most and (held[classes] + more < totals[classes]).all()
        if fits and not is_held[members[cluster][0]]:
            is_held[members[cluster]] = True
            held[classes] += more

    for label, (order, count) in enumerate(zip(orders, counts, strict=True)):
        in_order = list(dict.fromkeys(clusters[order].tolist()))
        for cluster in in_order:
            if held[label] < count:
                take(cluster, label, 2 * int(count - held[label]))
        for cluster in sorted(in_order, key=sizes.__getitem__):
            if count and not held[label]:
                take(cluster, label, np.inf)
    return is_held


def shuffled(labels: Numbers, seed: int) -> list[Numbers]:
    # RandomState, unlike Generator, gives the same stream in every version of NumPy.
    return [
        np.random.RandomState([seed, label]).permutation(np.flatnonzero(labels == label))
        for label in np.unique(labels).tolist()
    ]


def draw(labels: Numbers, ties: Ties | None, fraction: float, seed: int) -> NDArray[np.bool_]:
    """The held-out samples of a source that has no split."""
    orders = shuffled(labels, seed)
    counts = [held_out_count(len(order), fraction) for order in orders]
    return hold_out(orders, counts, ties.cluster if ties else None)


def set_some_aside(
    orders: Sequence[Numbers], fraction: float, clusters: Numbers | None
) -> NDArray[np.bool_]:
    """The validation samples among the training ones."""
    is_aside = hold_out(orders, [held_out_count(len(one), fraction) for one in orders], clusters)
    if not is_aside.any():
        raise InputError(
            "no training sample can be set aside for validation: those of each class are copies "
            "of one, or share their `split_by`. `choose: nothing` does without."
        )
    return is_aside


def select(
    labels: Numbers, is_test: NDArray[np.bool_] | None, settings: Preparation, ties: Ties | None
) -> dict[str, Numbers]:
    """Sample numbers by split, in source order. A larger limit per class keeps a smaller's."""
    if is_test is None:
        assert settings.test_fraction
        is_test = draw(labels, ties, settings.test_fraction, settings.seed)
    is_scored = is_test & ~ties.across(is_test) if ties else is_test
    chosen: dict[str, list[Numbers]] = {"train": [], "test": []}
    for members in shuffled(labels, settings.seed):
        chosen["train"].append(members[~is_test[members]][: settings.train_per_class])
        chosen["test"].append(members[is_scored[members]][: settings.test_per_class])
    return {split: np.sort(np.concatenate(parts)) for split, parts in chosen.items()}
