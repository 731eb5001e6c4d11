"""An order of subsets, every start of which is an even sample of them."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache

STRATA = 7
TRIED = 6  # candidates at each step. With more, the classes are more even and the draw less free.

Subset = tuple[int, ...]


@cache
def balanced_order(subsets: Sequence[Subset], scores: Sequence[float]) -> list[Subset]:
    """It takes turns between equal strata of the score. From each it draws a few subsets, and takes
    the one whose classes have been used least.

    Every stratum gives the same share of itself, so the sample needs no weights.
    """
    chance = random.Random(0)  # whose `random` alone is the same in every Python
    draws = {subset: chance.random() for subset in subsets}
    ranked = [
        s for _, s in sorted(zip(scores, subsets, strict=True), key=lambda p: (p[0], draws[p[1]]))
    ]
    ends = [len(ranked) * number // STRATA for number in range(STRATA + 1)]
    strata = [
        sorted(ranked[ends[number] : ends[number + 1]], key=lambda _: chance.random())
        for number in (3, 0, 6, 2, 4, 1, 5)  # so that a part of a turn is not all low or high
    ]
    used: Counter[int] = Counter()
    order: list[Subset] = []
    while len(order) < len(subsets):
        for stratum in filter(None, strata):
            tried = stratum[:TRIED]
            best = min(tried, key=lambda subset: sum(map(used.__getitem__, subset)))
            stratum[:] = stratum[TRIED:] + [subset for subset in tried if subset != best]
            used.update(best)
            order.append(best)
    return order
