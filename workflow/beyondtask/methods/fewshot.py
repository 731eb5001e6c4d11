"""Few-shot episodes, classified by the nearest class mean (Sections 4.4.4 and 5.4.3).

An episode draws `ways` classes, and from each `shots` support samples and `queries` other ones. A
query x goes to the class k whose support mean mₖ is nearest: argminₖ ‖x − mₖ‖.

>>> features = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
>>> ncm_accuracy(features, [7, 7, 7, 9, 9, 9], ways=2, shots=1, queries=2, episodes=3).tolist()
[1.0, 1.0, 1.0]
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from beyondtask.methods.samples import checked_samples

__all__ = ["draw_episodes", "ncm_accuracy"]

# Of gathered features. A CPU is quickest when they stay in its cache, and a GPU with few launches.
VALUES_PER_BATCH = {"cpu": 2**20, "cuda": 2**27}


def ncm_accuracy(
    features: Tensor | ArrayLike,
    labels: Tensor | ArrayLike,
    ways: int = 5,
    shots: int = 1,
    queries: int = 15,
    episodes: int = 10_000,
    seed: int = 0,
    center: Tensor | ArrayLike | None = None,
    normalize: bool = False,
) -> Tensor:
    """The accuracy of each episode, shape (episodes,), on the device of `features` (samples, dim).

    `center` (dim,), usually the mean of the base classes, is subtracted first. `normalize` then
    scales every sample to unit length. The episodes depend on `labels` and `seed` alone, so
    features of the same samples are compared on the same episodes.
    """
    x, y = checked_samples(features, labels)
    drawn = draw_episodes(y, ways, shots, queries, episodes, seed)
    return episode_hits(x, drawn, shots, center, normalize).to(x.dtype).mean(1)


def draw_episodes(
    labels: Tensor | ArrayLike, ways: int, shots: int, queries: int, episodes: int, seed: int = 0
) -> Tensor:
    """Sample numbers (episodes, ways, shots + queries), on the CPU, with the support first."""
    given = {"ways": ways, "shots": shots, "queries": queries, "episodes": episodes, "seed": seed}
    for name, value in given.items():
        least = {"ways": 2, "seed": 0}.get(name, 1)
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    y = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if y.ndim != 1:
        raise ValueError(f"expected labels of shape (samples,), not {y.shape}")
    classes, sizes = np.unique(y, return_counts=True)
    if len(classes) < ways:
        raise ValueError(f"{ways} ways need {ways} classes, and the labels have {len(classes)}")
    if sizes.min() < shots + queries:
        raise ValueError(
            f"class {classes[sizes.argmin()]} has {sizes.min()} sample(s), and {shots} shot(s) "
            f"with {queries} queries need {shots + queries}"
        )
    # RandomState, unlike Generator, gives the same stream in every version of NumPy.
    random = np.random.RandomState(seed)
    chosen = _distinct(np.full(episodes, len(classes)), ways, random).ravel()
    within = _distinct(sizes[chosen], shots + queries, random)
    starts = sizes.cumsum() - sizes
    rows = np.argsort(y, kind="stable")[starts[chosen, None] + within]
    return torch.from_numpy(rows.reshape(episodes, ways, -1))


def episode_hits(
    x: Tensor, drawn: Tensor, shots: int, center: Tensor | ArrayLike | None, normalize: bool
) -> Tensor:
    """Whether each query of `draw_episodes` gets its own class: (episodes, ways * queries)."""
    if center is not None:
        x = x - _checked_center(center, x)
    if normalize:
        x = torch.nn.functional.normalize(x, dim=1)
    x = x - x.mean(0)  # distances stay the same, and their expansion stays precise
    _, ways, each = drawn.shape
    most = VALUES_PER_BATCH.get(x.device.type, VALUES_PER_BATCH["cuda"])
    batches = drawn.to(x.device).split(max(1, most // (ways * each * x.shape[1])))
    truth = torch.arange(ways, device=x.device).repeat_interleave(each - shots)
    if x.device.type == "cpu":
        # Small products are quicker in NumPy, and each thread keeps its batch in its own cache.
        score = partial(_nearest_means, x.detach().numpy(), shots)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            nearest = list(map(torch.from_numpy, pool.map(score, map(Tensor.numpy, batches))))
    else:
        nearest = [_nearest_means(x, shots, batch) for batch in batches]
    return torch.cat(nearest) == truth


def _nearest_means(x: Any, shots: int, drawn: Any) -> Any:
    """For each query, the class with the highest ⟨m, x⟩ − ‖m‖² / 2. Takes arrays or tensors."""
    sums = x[drawn[..., 0]]
    for shot in range(1, shots):
        sums += x[drawn[..., shot]]
    queries = x[drawn[..., shots:].reshape(len(drawn), -1)]
    squares = (sums * sums).sum(2)[:, None]
    return (queries @ sums.swapaxes(1, 2) - squares / (2 * shots)).argmax(2)


def _distinct(sizes: NDArray[np.int64], count: int, random: np.random.RandomState) -> NDArray:
    """For each size, `count` distinct numbers below it, in a uniformly random order.

    The j-th is drawn as a rank among those that are left, so the cost does not grow with the size.
    """
    left = sizes - np.arange(count)[:, None]
    ranks = (random.random_sample(left.shape) * left).astype(np.int32)
    for j in reversed(range(count - 1)):
        ranks[j + 1 :] += ranks[j + 1 :] >= ranks[j]
    return ranks.T


def _checked_center(center: Tensor | ArrayLike, x: Tensor) -> Tensor:
    vector = center.detach() if isinstance(center, Tensor) else torch.tensor(np.array(center))
    if vector.shape not in (x.shape[1:], (1, x.shape[1])):
        raise ValueError(
            f"center is the mean to subtract, of shape ({x.shape[1]},), not {tuple(vector.shape)}"
        )
    if not vector.isfinite().all():
        raise ValueError("center must be finite")
    return vector.to(x)
