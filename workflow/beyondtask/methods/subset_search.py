"""Search for the subset whose heads separate the most pairs, where there are too many to screen."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import combinations
from operator import or_

Heads = Mapping[int, Mapping[int, int]]  # by its two classes, in either order, a head's bitset


def best_subset(bitsets: Mapping[tuple[int, int], int], size: int, starts: int) -> list[int]:
    """From each of the best heads, add the class that gains most; then swap while that gains."""
    heads: dict[int, dict[int, int]] = defaultdict(dict)
    for (one, other), bits in bitsets.items():
        heads[one][other] = heads[other][one] = bits
    best_heads = sorted(bitsets, key=lambda pair: -bitsets[pair].bit_count())[:starts]
    grown = {_grown(heads, pair, size) for pair in best_heads}
    found = [_swapped(heads, subset) for subset in sorted(grown)]
    return sorted(max(found, key=lambda subset: _union(heads, subset).bit_count()))


def _grown(heads: Heads, start: Iterable[int], size: int) -> tuple[int, ...]:
    subset = list(start)
    while len(subset) < size:
        subset.append(_best_addition(heads, subset)[1])
    return tuple(sorted(subset))


def _swapped(heads: Heads, start: Iterable[int]) -> list[int]:
    """A subset that no exchange of one class improves."""
    subset = list(start)
    score, tried = _union(heads, subset).bit_count(), 0
    while tried < len(subset):
        oldest = subset.pop(0)
        better, label = _best_addition(heads, subset)
        subset.append(label if better > score else oldest)
        score, tried = better, 1 if better > score else tried + 1
    return subset


def _best_addition(heads: Heads, subset: list[int]) -> tuple[int, int]:
    """The highest separability that one more class gives, and that class."""
    known = _union(heads, subset)
    scores = {
        label: reduce(or_, map(own.__getitem__, subset), known).bit_count()
        for label, own in heads.items()
        if label not in subset
    }
    best = max(scores, key=scores.__getitem__)
    return scores[best], best


def _union(heads: Heads, subset: Iterable[int]) -> int:
    return reduce(or_, (heads[one][other] for one, other in combinations(subset, 2)), 0)
