"""The theorems of chapter 5, as printed, checked by computation."""

import math
from itertools import combinations

import numpy as np

from beyondtask.methods.separation import Separation
from beyondtask.studies.story import Checked, Theorem


def _separation(sides: np.ndarray) -> Separation:
    """From the side (heads, classes) that each class is on: 0, 2, or 1 for a class that is cut."""
    classes = sides.shape[1]
    return Separation(sides, [2] * classes, range(classes), epsilon=0.05)


def theorem_6() -> Checked:
    points, lines = np.array([[0, 0], [2, 0], [0, 2]]), np.array([[1, 1], [0, 1], [1, 0]])
    found = _separation(2 * (lines @ points.T >= 1))
    fundamental, needed = len(found.fundamental_pairs()), found.fundamental_number()
    return Checked(
        fundamental == needed,
        "For the points (0, 0), (2, 0), (0, 2) and the lines x + y = 1, y = 1, x = 1, there are "
        f"{fundamental} fundamental pairs, and {needed} lines are needed.",
    )


def theorem_7() -> Checked:
    random, outside, trials = np.random.RandomState(0), 0, 100
    for classes in random.randint(2, 8, trials):
        sides = random.randint(3, size=(math.comb(classes, 2), classes))
        for head, pair in zip(sides, combinations(range(classes), 2), strict=True):
            head[list(pair)] = 0, 2
        number = _separation(sides).fundamental_number()
        outside += not (number and math.log2(classes) <= number <= len(sides))
    evidence = f"Of {trials} random sets of heads on 2 to 7 classes, {outside} break a bound."
    return Checked(not outside, evidence)


def hypercube() -> Checked:
    bits = [(one ^ other).bit_length() - 1 for one, other in combinations(range(16), 2)]
    number = _separation(2 * (np.arange(16) >> np.array(bits)[:, None] & 1)).fundamental_number()
    return Checked(number == 4, "An exact minimum cover by the cuts along each axis.", number or 0)


THEOREMS = [
    Theorem(
        "Theorem 6", "The fundamental number counts the inequivalent fundamental pairs", theorem_6
    ),
    Theorem("Theorem 7", "The fundamental number lies between log2(n) and n(n − 1)/2", theorem_7),
    Theorem("Figure 28", "Fundamental number of a hypercube of 16 classes", hypercube, "4"),
]
