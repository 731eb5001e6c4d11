"""Which subsets of a size are screened, and which are trained on."""

import hashlib
from itertools import combinations, count
from math import comb

MOST_SCREENED = 200_000  # of one size; beyond that only the sample is screened

Subset = tuple[int, ...]


def sampled_subsets(classes: int, size: int, sample: int | None, seed: int) -> list[Subset]:
    """`sample` distinct subsets drawn uniformly, or all of them. A larger sample keeps a smaller.

    The draws come from hashes, which no library version can change.
    """
    if sample is None or sample >= comb(classes, size):
        return list(combinations(range(classes), size))
    chosen: set[Subset] = set()
    draws = count()
    while len(chosen) < sample:
        prefix = f"{seed} {size} {next(draws)}"
        keys = [hashlib.sha256(f"{prefix} {label}".encode()).digest() for label in range(classes)]
        chosen.add(tuple(sorted(sorted(range(classes), key=keys.__getitem__)[:size])))
    return sorted(chosen)


def screened_subsets(classes: int, size: int, sample: int | None, seed: int) -> list[Subset]:
    return sampled_subsets(
        classes, size, sample if comb(classes, size) > MOST_SCREENED else None, seed
    )
