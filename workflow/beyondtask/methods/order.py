"""The inclusion order on sets (Definition 20). A set is an int, with one bit per member."""

from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csc_array


def members(bits: int) -> list[int]:
    """The positions of the set bits.

    >>> members(0b1010)
    [1, 3]
    """
    packed = np.frombuffer(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), dtype=np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little")).tolist()


def maximal(sets: Iterable[int]) -> list[int]:
    """The distinct non-empty sets that no other set contains, largest first."""
    kept: list[int] = []
    for bits in sorted(set(sets), key=lambda bits: (-bits.bit_count(), bits)):
        if bits and not any(bits & larger == bits for larger in kept):
            kept.append(bits)
    return kept


def held_once(sets: Iterable[int]) -> int:
    """The members that belong to exactly one of the sets."""
    seen = repeated = 0
    for bits in sets:
        repeated |= seen & bits
        seen |= bits
    return seen & ~repeated


def hasse_edges(sets: Sequence[int]) -> list[tuple[int, int]]:
    """The (i, j) such that set i strictly contains set j, with no set in between.

    >>> hasse_edges([0b111, 0b011, 0b001])
    [(0, 1), (1, 2)]
    """
    graph = nx.DiGraph(
        (i, j)
        for i, larger in enumerate(sets)
        for j, smaller in enumerate(sets)
        if larger != smaller and larger & smaller == smaller
    )
    return sorted(nx.transitive_reduction(graph).edges)


def cover(sets: Iterable[int], time_limit: float) -> list[int]:
    """The fewest sets with the same union as all of them, or TimeoutError if that is not proved."""
    if not time_limit > 0:
        raise ValueError(f"time_limit must be a positive number of seconds, not {time_limit}")
    candidates = maximal(sets)
    if not candidates:
        return []
    columns = [members(bits) for bits in candidates]
    rows = np.unique(np.concatenate(columns), return_inverse=True)[1]
    starts = np.cumsum([0, *map(len, columns)])
    result = milp(
        c=np.ones(len(candidates)),
        constraints=LinearConstraint(csc_array((np.ones(len(rows)), rows, starts)), lb=1),
        integrality=1,
        bounds=Bounds(0, 1),
        options={"time_limit": time_limit, "mip_rel_gap": 0},
    )
    if result.status == 1:
        raise TimeoutError(f"no cover was proved minimal within {time_limit} s")
    if not result.success:
        raise RuntimeError(f"the set cover failed: {result.message}")
    return [bits for bits, chosen in zip(candidates, result.x, strict=True) if chosen > 0.5]
