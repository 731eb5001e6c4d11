"""Job: rank the subsets of one size by one score, without any held-out sample.

Our four scores get equal data. A subset's heads are fitted on half of the training samples, and the
score is taken of their outputs on the other half of every class. Then the halves change places.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from beyondtask.data.feeding.features import standardised_features
from beyondtask.data.store.arrays import save_arrays
from beyondtask.methods.pairs import LinearHeads, all_pairs
from beyondtask.methods.pairwise_logistic import fit_pair_heads
from beyondtask.methods.separation import Separation
from beyondtask.methods.transferability import h_score, leep, log_me
from beyondtask.models.own_code import imported
from beyondtask.own_code import plugins
from beyondtask.pipeline.work import Work
from beyondtask.studies.subsets.sampling import Subset, sampled_subsets
from beyondtask.training.devices import claim_device, seeded

MOST_PER_CLASS = 500  # in the half that is scored


def run(work: Work) -> dict[str, Any]:
    settings, device = work.task.settings, claim_device(work)
    x, y = standardised_features(work.task.input("features"), "train", device)
    drawing = settings["size"], settings["candidates"], settings["sample_seed"]
    subsets = sampled_subsets(int(y.max()) + 1, *drawing)
    if plugins.is_plugin(settings["score"]["module"]):
        values = np.array(list(_users(settings["score"], x.cpu(), y.cpu(), subsets)))
    else:
        values = np.mean([_ours(settings, x, y, *halves, subsets) for halves in _halves(y)], 0)
    # Ties are broken by chance, or the first classes would always be picked.
    order = np.lexsort([np.random.RandomState(0).permutation(len(values)), -values])
    ranked = {"subsets": np.array(subsets, np.int16)[order], "values": values[order]}
    save_arrays(ranked, work.out / "scores.safetensors")
    return {"diverged": False}


def class_probabilities(outputs: Tensor, size: int) -> Tensor:
    """From the logits of a subset's heads, by pairwise coupling (Price et al., 1994)."""
    first, second = all_pairs(size).T.to(outputs.device)
    odds_against = outputs.new_zeros(len(outputs), size, size)
    odds_against[:, first, second], odds_against[:, second, first] = outputs, -outputs
    return (-odds_against.logsumexp(2)).softmax(1)


OF_OUTPUTS: dict[str, Callable[[Tensor, Tensor, int], float]] = {
    "h_score": lambda outputs, y, _: h_score(outputs, y),
    "log_me": lambda outputs, y, _: log_me(torch.nn.functional.pad(outputs, (0, 1), value=1), y),
    "leep": lambda outputs, y, size: leep(class_probabilities(outputs, size), y),
}


def _halves(y: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The rows to fit on and the rows to score, both ways round."""
    labels, random = y.cpu().numpy(), np.random.RandomState(0)
    classes = [random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    for half in (0, 1):
        fitted = np.concatenate([rows[half::2] for rows in classes])
        scored = np.concatenate([rows[1 - half :: 2][:MOST_PER_CLASS] for rows in classes])
        yield torch.from_numpy(fitted).to(y.device), torch.from_numpy(scored).to(y.device)


def _ours(
    settings: Mapping[str, Any],
    x: Tensor,
    y: Tensor,
    fitted: Tensor,
    scored: Tensor,
    subsets: Sequence[Subset],
) -> list[float]:
    heads, name = fit_pair_heads(x[fitted], y[fitted], C=settings["C"]), settings["score"]["module"]
    x, y, totals = x[scored], y[scored], y[scored].bincount()
    if name == "separability":
        positives = heads.count_positives(x, y, len(totals))
        found = Separation(positives.cpu(), totals.cpu(), range(len(totals)), settings["epsilon"])
        return list(map(found.separability, subsets))
    row_of = {pair: row for row, pair in enumerate(combinations(range(len(totals)), 2))}
    values = []
    for subset in subsets:
        rows = [row_of[pair] for pair in combinations(subset, 2)]
        outputs = LinearHeads(heads.weight[rows], heads.bias[rows]).scores(x)
        values.append(OF_OUTPUTS[name](outputs, y, len(subset)))
    return values


def _users(
    named: Mapping[str, Any], x: Tensor, y: Tensor, subsets: Sequence[Subset]
) -> Iterator[float]:
    """It gets the features and the labels of the subset's own training samples."""
    name, score = named["module"], imported(named["module"])
    for subset in subsets:
        rows = torch.isin(y, y.new_tensor(subset))
        with seeded(0, x.device):
            given = score(x[rows], y[rows], **named["options"])
        try:
            value = float(given)
        except (TypeError, ValueError, RuntimeError):
            value = math.nan
        if not math.isfinite(value):
            raise plugins.breach(name, "score", f"gives {given!r:.60} for the classes {subset}")
        yield value
