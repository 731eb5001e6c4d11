"""Which heads separate which pairs of classes (Definitions 19, 25 and 26).

One small table decides everything: r[h, c], the share of class c on the positive side of head h.
Whichever side is given to whichever class, the error of h on the pair (k, l) is

    (1 − |r[h, k] − r[h, l]|) / 2,

and h separates the pair when that is strictly below ε.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, reduce
from itertools import combinations
from operator import index, or_
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beyondtask.methods import order, subset_search

Pair = tuple[int, int]

HEADS_PER_CHUNK = 512


def pair_errors(positives: ArrayLike, totals: ArrayLike) -> NDArray[np.float64]:
    """Errors (..., pairs) from positive counts (..., classes) and class sizes (classes,).

    The arithmetic is in integers up to one division, so an error of exactly ε never rounds to
    either side of it.

    >>> pair_errors([6, 10], [10, 10])
    array([0.3])
    """
    hits, sizes = np.asarray(positives, dtype=np.int64), np.asarray(totals, dtype=np.int64)
    first, second = _pair_columns(len(sizes))
    gap = np.abs(hits[..., first] * sizes[second] - hits[..., second] * sizes[first])
    product = sizes[first] * sizes[second]
    return (product - gap) / (2 * product)


class Separation:
    """The pairs that each head separates, held as one bitset per head.

    `positives` (heads, classes) counts the samples on each head's positive side, out of `totals`
    (classes,). `classes` are the labels of the columns, in increasing order. `heads` names the
    pair that each row was fitted on; by default every pair has one, in the order of `pairs`.

    >>> found = Separation([[0, 9, 9], [0, 9, 9], [4, 0, 9]], [9, 9, 9], [3, 5, 8], epsilon=0.05)
    >>> found.separated_pairs([3, 5])
    [(3, 5), (3, 8)]
    >>> found.separability([3, 5, 8]), found.fundamental_number()
    (3, 2)
    """

    def __init__(
        self,
        positives: ArrayLike,
        totals: ArrayLike,
        classes: Iterable[int],
        epsilon: float,
        heads: Sequence[Pair] | None = None,
    ) -> None:
        if not 0 < epsilon <= 0.5:
            raise ValueError(f"epsilon must be above 0 and at most 0.5, not {epsilon}")
        self.classes = tuple(map(index, classes))
        self.pairs: list[Pair] = list(combinations(self.classes, 2))
        self.heads = self.pairs if heads is None else list(heads)
        self.positives, self.totals = np.asarray(positives), np.asarray(totals)
        self.epsilon = epsilon
        expected = (len(self.heads), len(self.classes))
        if self.positives.shape != expected or self.totals.shape != expected[1:]:
            raise ValueError(
                f"expected positives of shape {expected} and totals of shape {expected[1:]}, "
                f"not {self.positives.shape} and {self.totals.shape}"
            )
        if empty := [label for label, n in zip(self.classes, self.totals, strict=True) if n == 0]:
            raise ValueError(f"every class needs a held-out sample; there is none of {empty}")
        self._column = {label: column for column, label in enumerate(self.classes)}
        self._row = {head: row for row, head in enumerate(self.heads)}
        bitsets = _bitsets(self.positives, self.totals, epsilon)
        self._bits = dict(zip(self.heads, bitsets, strict=True))

    @cached_property
    def errors(self) -> NDArray[np.float64]:
        """The error of each head on each pair, shape (heads, pairs)."""
        return pair_errors(self.positives, self.totals)

    def error(self, head: Pair, pair: Pair) -> float:
        """The error of one head on one pair."""
        [known] = self._heads_of(head)
        columns = [self._column[label] for label in self._checked(pair)]
        return pair_errors(self.positives[self._row[known], columns], self.totals[columns]).item()

    def separability(self, subset: Iterable[int]) -> int:
        """How many pairs, among all classes, the heads of `subset` separate (Section 5.3.2)."""
        return self._union(self._heads_of(subset)).bit_count()

    def separated_pairs(self, subset: Iterable[int]) -> list[Pair]:
        """The pairs that `separability` counts."""
        bits = self._union(self._heads_of(subset))
        return [self.pairs[position] for position in order.members(bits)]

    def class_separability(self, label: int, subset: Iterable[int]) -> int:
        """sep(I) of Section 5.4.1: the count for those heads of `subset` that involve `label`."""
        subset = self._checked(subset)
        if label not in subset:
            raise ValueError(f"class {label} is not in the subset {subset}")
        heads = [(min(label, other), max(label, other)) for other in subset if other != label]
        return self._union(self._known(heads)).bit_count()

    def best_subset(self, size: int, starts: int = 10) -> list[int]:
        """A subset of high separability, by greedy growth and swaps. It may miss the very best.

        The search is repeated from each of the `starts` heads that separate the most pairs.
        """
        if not 2 <= size <= len(self.classes) or starts < 1:
            raise ValueError(
                f"expected a size from 2 to {len(self.classes)} and at least one start, "
                f"not {size} and {starts}"
            )
        heads = {head: self._bits[head] for head in self._heads_of(self.classes)}
        return subset_search.best_subset(heads, size, starts)

    def restricted_to(self, subset: Iterable[int]) -> "Separation":
        """The same heads in a world that has only the classes of `subset`."""
        kept = self._checked(subset)
        rows = [self._row[head] for head in self._heads_of(kept)]
        columns = [self._column[label] for label in kept]
        positives = self.positives[np.ix_(rows, columns)]
        return Separation(positives, self.totals[columns], kept, self.epsilon)

    def equivalence_classes(self) -> list[list[Pair]]:
        """Groups of heads that separate the same pairs (Definition 21), most expressive first."""
        return list(self._groups.values())

    def hasse_edges(self) -> list[tuple[int, int]]:
        """Arrows (more expressive, less expressive) between positions in `equivalence_classes`."""
        return order.hasse_edges(list(self._groups))

    def maximal_heads(self) -> list[Pair]:
        """Heads that no other is strictly more expressive than: the coloured ones of Figure 27."""
        maximal = set(order.maximal(self._groups))
        return [head for head, bits in self._bits.items() if bits in maximal]

    def fundamental_pairs(self) -> list[Pair]:
        """Pairs that their own head separates, and no inequivalent head does (Definition 22)."""
        exclusive = order.held_once(self._groups)
        return [
            pair
            for position, pair in enumerate(self.pairs)
            if (self._bits.get(pair, 0) & exclusive) >> position & 1
        ]

    def minimum_cover(self, time_limit: float = 60) -> list[Pair]:
        """The fewest heads that separate all that the heads separate, or TimeoutError."""
        return sorted(self._groups[bits][0] for bits in order.cover(self._groups, time_limit))

    def fundamental_number(self, time_limit: float = 60) -> int | None:
        """F(C) of Definition 23, exactly, or TimeoutError. None if a pair stays unseparated.

        This is a minimum set cover. Counting fundamental pairs, as Theorem 6 would have it, only
        gives a lower bound.
        """
        if self._union(self.heads).bit_count() < len(self.pairs):
            return None
        return len(self.minimum_cover(time_limit))

    @cached_property
    def _groups(self) -> dict[int, list[Pair]]:
        groups: dict[int, list[Pair]] = {}
        for head, bits in sorted(self._bits.items(), key=lambda item: -item[1].bit_count()):
            groups.setdefault(bits, []).append(head)
        return groups

    def _checked(self, subset: Iterable[int]) -> list[int]:
        labels = sorted(map(index, subset))
        if unknown := [label for label in labels if label not in self._column]:
            raise ValueError(f"unknown classes {unknown}; expected some of {self.classes}")
        if len(set(labels)) < len(labels):
            raise ValueError(f"a subset names each class once, unlike {labels}")
        return labels

    def _heads_of(self, subset: Iterable[int]) -> list[Pair]:
        return self._known(list(combinations(self._checked(subset), 2)))

    def _known(self, heads: list[Pair]) -> list[Pair]:
        if absent := [head for head in heads if head not in self._bits]:
            raise ValueError(f"there is no head for the pairs {absent}")
        return heads

    def _union(self, heads: Iterable[Pair]) -> int:
        return reduce(or_, (self._bits[head] for head in heads), 0)


@cache
def _pair_columns(classes: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(classes, k=1)


def _bitsets(positives: NDArray[Any], totals: NDArray[Any], epsilon: float) -> Iterator[int]:
    """For each head, `pair_errors(...) < epsilon` as the bits of an int."""
    first, second = _pair_columns(len(totals))
    sizes = totals.astype(np.int64)
    product = sizes[first] * sizes[second]
    # The widest gap that still fails, by the very division that `pair_errors` does.
    near = (product * (1 - 2 * epsilon)).astype(np.int64) + np.arange(-1, 2)[:, None]
    failing = near[0] - 1 + ((product - near) / (2 * product) >= epsilon).sum(0)
    whole = np.min_scalar_type(-2 - int(sizes.max()) ** 2)  # narrow integers are quicker
    sizes, failing = sizes.astype(whole), failing.astype(whole)[:, None]
    for start in range(0, len(positives), HEADS_PER_CHUNK):
        hits = np.ascontiguousarray(positives[start : start + HEADS_PER_CHUNK].T, whole)
        flags = np.zeros((-(-len(product) // 8), 8, hits.shape[1]), np.uint8)
        by_pair, done = flags.reshape(-1, hits.shape[1]).view(bool), 0
        for k in range(len(sizes) - 1):
            gap = np.abs(hits[k] * sizes[k + 1 :, None] - hits[k + 1 :] * sizes[k])
            np.greater(gap, failing[done : done + len(gap)], out=by_pair[done : done + len(gap)])
            done += len(gap)
        packed = reduce(or_, (flags[:, bit] * np.uint8(1 << bit) for bit in range(8)))
        yield from (int.from_bytes(row.tobytes(), "little") for row in packed.T)
