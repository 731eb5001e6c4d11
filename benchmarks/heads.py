"""A logistic head for each pair of classes, beside a scikit-learn loop."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks import made_up
from benchmarks.made_up import Split
from benchmarks.timing import Measured, agree, peak_megabytes, race, timed
from beyondtask.methods.separability import PairHeads
from beyondtask.studies.subsets.sampling import sampled_subsets

C, EPSILON = 0.1, 0.05
SAME_OBJECTIVE = 1e-3
Pair = tuple[int, int]


def fitting(each: int, dim: int, rounds: int) -> Measured:
    """scikit-learn gets the loosest tolerance that reaches our objective, and its best threads."""
    train, _ = made_up.features(10, (each, 1), dim, spread=0.25)
    pairs = list(combinations(range(10), 2))
    ours, peak = PairHeads.fit(*train, C=C), peak_megabytes()
    reached = list(map(_objective, [train] * 45, pairs, ours.weight.numpy(), ours.bias.numpy()))

    def excess(models: Sequence[LogisticRegression]) -> float:
        found = zip(pairs, models, strict=False)
        theirs = [_objective(train, pair, m.coef_[0], m.intercept_[0]) for pair, m in found]
        return sum(theirs) / sum(reached[: len(theirs)]) - 1

    for tolerance in 10 ** -np.arange(2, 7, 0.25):
        if excess(_one_by_one(train, pairs[:2], tolerance)) < SAME_OBJECTIVE:
            break
    threads = min(
        (1, torch.get_num_threads()),
        key=lambda threads: timed(lambda: _one_by_one(train, pairs[:2], tolerance, threads))[0],
    )
    print(f"  scikit-learn with tol={tolerance:.1e} on {threads} thread(s)", file=sys.stderr)
    measured, _, models = race(
        lambda: PairHeads.fit(*train, C=C),
        lambda: _one_by_one(train, pairs, tolerance, threads),
        rounds,
    )
    agree("the objective", abs(excess(models)), 2 * SAME_OBJECTIVE)
    return replace(measured, peak_mb=peak)


def screening(each: tuple[int, int], dim: int, rounds: int, stacked: bool) -> Measured:
    """The baseline scores each subset from the features: head by head, or in one product."""
    train, (features, labels) = made_up.features(10, each, dim, spread=0.25)
    subsets = [subset for size in range(2, 9) for subset in combinations(range(10), size)]
    pairs, membership = list(combinations(range(10), 2)), np.eye(10)[labels]
    first, second = np.triu_indices(10, k=1)

    def ours() -> list[int]:
        found = PairHeads.fit(*train, C=C).separation(features, labels, EPSILON)
        return [found.separability(subset) for subset in subsets]

    def separability(heads: list[LogisticRegression]) -> int:
        if stacked:
            scores = np.concatenate([head.coef_ for head in heads]) @ features.T
            scores += np.stack([head.intercept_ for head in heads])
        else:
            scores = np.stack([head.decision_function(features) for head in heads])
        rates = (scores >= 0) @ membership / membership.sum(0)
        errors = (1 - np.abs(rates[:, first] - rates[:, second])) / 2
        return int((errors.round(12) < EPSILON).any(0).sum())

    def usual() -> list[int]:
        heads = dict(zip(pairs, _one_by_one(train, pairs), strict=True))
        return [separability([heads[p] for p in combinations(subset, 2)]) for subset in subsets]

    measured, own, theirs = race(ours, usual, rounds)
    print(f"  separabilities run from {min(own)} to {max(own)}", file=sys.stderr)
    # The two sets of heads stop at different tolerances, so errors next to ε may differ.
    agree("the mean separability", np.abs(np.subtract(own, theirs)).mean(), 0.5)
    return measured


def many_classes(classes: int, dim: int, sampled_heads: int, rounds: int) -> Measured:
    """Ours fits and screens. The baseline only fits, and is timed on a sample of the heads."""
    train, test = made_up.features(classes, (30, 30), dim, spread=1)
    pairs = list(combinations(range(classes), 2))
    chosen = np.random.default_rng(0).choice(len(pairs), sampled_heads, replace=False)
    measured, own, models = race(
        lambda: screened(train, test).weight.numpy()[chosen],
        lambda: _one_by_one(train, [pairs[head] for head in chosen]),
        rounds,
        repeats=(1, sampled_heads / len(pairs)),
    )
    theirs = np.concatenate([model.coef_ for model in models])
    gaps = np.linalg.norm(own - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    agree("the median weight", np.median(gaps), 0.05)
    return measured


def screened(train: Split, test: Split) -> PairHeads:
    """Fit every head, measure it on every pair, and score 300 subsets of 30% of the classes."""
    heads = PairHeads.fit(*train, C=C)
    found, classes = heads.separation(*test), len(heads.classes)
    for subset in sampled_subsets(classes, round(0.3 * classes), 300, seed=0):
        found.separability(subset)
    return heads


def _one_by_one(
    train: Split, pairs: Iterable[Pair], tolerance: float = 1e-4, threads: int = 1
) -> list[LogisticRegression]:
    """With more threads, small problems are slower: the OpenMP and BLAS pools fight."""
    (features, labels), models = train, []
    with threadpool_limits({"blas": threads, "openmp": 1}):
        for pair in pairs:
            rows, model = (
                np.isin(labels, pair),
                LogisticRegression(alpha=1 / C, tol=tolerance, max_iter=5000),
            )
            models.append(model.fit(features[rows], labels[rows]))
    return models


def _objective(train: Split, pair: Pair, weight: np.ndarray, bias: float) -> float:
    margins = [
        sign * (train[0][train[1] == k] @ weight + bias)
        for sign, k in zip((-1, 1), pair, strict=True)
    ]
    return float(
        weight @ weight / 2 + C * np.logaddexp(0, -np.concatenate(margins), dtype=float).sum()
    )
