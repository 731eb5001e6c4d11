"""The lower bound that training data puts on a classifier's Lipschitz constant (Section 3.4.4)."""

import math
from itertools import combinations

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from beyondtask.methods.samples import checked_samples

BLOCK = 512  # segments at a time from each class, which bounds the memory
MOST_PER_CLASS = 5000
MOST_COMPARISONS = 10**11


def lipschitz_lower_bound(
    x: Tensor | ArrayLike, y: Tensor | ArrayLike, epsilon: float, *, point_to_segment: bool = False
) -> float:
    """Q(D) of Eq 24: one over the smallest distance between two classes, after mixing.

    A class is its points and the segments between those that are at most `epsilon` apart. `x` is
    (samples, ...) and `y` holds integer labels. The result is exact, and infinite where two
    classes touch. With `point_to_segment`, as in the code that the thesis's author released, only
    distances from a point of one class to a segment of another count.

    Segments grow as the square of a class and comparisons as its fourth power, so use a subset.

    >>> x = [[1, 0, 0], [-1, 0, 0], [0, 1, 1], [0, -1, 1]]
    >>> [round(lipschitz_lower_bound(x, [0, 0, 1, 1], epsilon), 3) for epsilon in (0, 2)]
    [0.577, 1.0]
    """
    if not epsilon >= 0:
        raise ValueError(f"epsilon must be at least 0, not {epsilon}")
    points, labels = checked_samples(x, y, flatten=True)
    classes = [points[labels == label].double() for label in labels.unique()]
    if len(classes) < 2:
        raise ValueError(f"expected at least two classes, found {labels.unique().tolist()}")
    if (largest := max(map(len, classes))) > MOST_PER_CLASS:
        raise ValueError(f"a class has {largest:,} samples; take at most {MOST_PER_CLASS:,}")

    shapes = [_Shape(members, epsilon) for members in classes]
    comparisons = sum(
        len(a.points) * len(b.ends) + len(b.points) * len(a.ends)
        if point_to_segment
        else len(a.ends) * len(b.ends)
        for a, b in combinations(shapes, 2)
    )
    if comparisons > MOST_COMPARISONS:
        raise ValueError(
            f"that takes {comparisons:.1e} comparisons, and the limit is {MOST_COMPARISONS:.0e}; "
            "take fewer samples of each class, or a smaller epsilon"
        )
    smallest = min(_squared_gap(a, b, point_to_segment) for a, b in combinations(shapes, 2))
    return 1 / math.sqrt(smallest) if smallest else math.inf


class _Shape:
    """A class's points and segments. A point is also the segment from itself to itself."""

    def __init__(self, points: Tensor, epsilon: float) -> None:
        lengths = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
        near = (lengths <= epsilon).triu()
        self.points, self.ends, self.squared_lengths = points, near.nonzero(), lengths[near] ** 2

    def blocks(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        parts = (*self.ends.T, self.squared_lengths)
        return list(zip(*(part.split(BLOCK) for part in parts), strict=True))


def _squared_gap(first: _Shape, second: _Shape, point_to_segment: bool) -> float:
    """Every inner product below follows from the squared distances between the two classes."""
    centre = first.points.mean(0)
    one, other = first.points - centre, second.points - centre
    across = one.square().sum(1)[:, None] + other.square().sum(1) - 2 * one @ other.T
    gaps = [_point_to_segment(across, second), _point_to_segment(across.T, first)]
    if not point_to_segment:
        gaps.append(_between_interiors(across, first, second))
    rounding = 64 * torch.finfo(across.dtype).eps * across.max().item()
    return min(gaps) if min(gaps) > rounding else 0


def _point_to_segment(across: Tensor, shape: _Shape) -> float:
    smallest = math.inf
    for start, end, squared_length in shape.blocks():
        along = (across[:, start] + squared_length - across[:, end]) / 2
        share = _unit(along / squared_length)
        squared = across[:, start] - 2 * share * along + share**2 * squared_length
        smallest = min(smallest, squared.min().item())
    return smallest


def _between_interiors(across: Tensor, first: _Shape, second: _Shape) -> float:
    """Minimise ‖r + s u − t v‖², with u = b − a, v = d − c and r = a − c, by its normal equations.

    A solution outside the unit square is moved into it. The true minimum is then at an end point,
    which `_point_to_segment` has seen.
    """
    smallest, second_blocks = math.inf, second.blocks()
    for a, b, lengths in first.blocks():
        from_a, from_b, uu = across[a], across[b], lengths[:, None]
        for c, d, vv in second_blocks:
            rr, ad, bc, bd = from_a[:, c], from_a[:, d], from_b[:, c], from_b[:, d]
            uv, ur, vr = (ad + bc - rr - bd) / 2, (bc - rr - uu) / 2, (rr + vv - ad) / 2
            s = _unit((uv * vr - vv * ur) / (uu * vv - uv**2))
            t = _unit((vr + s * uv) / vv)
            squared = rr + s * (s * uu + 2 * ur) + t * (t * vv - 2 * vr - 2 * s * uv)
            smallest = min(smallest, squared.min().item())
    return smallest


def _unit(share: Tensor) -> Tensor:
    """Points and parallel segments give 0/0, and then any place on the segment will do."""
    return share.nan_to_num(0).clamp(0, 1)
