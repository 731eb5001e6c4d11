"""Proofs that a ReLU network keeps its answer within an L∞ ball around an input.

A network is its affine layers (weight, bias), with a ReLU after each but the last. Interval bounds
are quick and may fail to prove what is true. A mixed-integer program decides it exactly.

>>> layers = [(np.array([[1.0], [-1.0]]), np.zeros(2))]
>>> interval_radius(layers, np.array([[0.25]]), np.array([0])).round(4)
array([0.25])
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp

Array = NDArray[np.float64]
Layers = Sequence[tuple[Array, Array]]

BISECTIONS = 24


def interval_radius(layers: Layers, x: Array, labels: NDArray[np.int64], most: float = 1) -> Array:
    """For each of x (samples, dim), a radius within which its label is proved; 0 if it is wrong."""
    low, step = np.zeros(len(x)), most
    for _ in range(BISECTIONS):
        step /= 2
        low += step * (interval_margins(layers, x, labels, low + step).min(1) > 0)
    return low


def interval_margins(layers: Layers, x: Array, labels: NDArray[np.int64], radius: Array) -> Array:
    """(samples, classes): lower bounds on the label's lead over each class, and ∞ over itself."""
    centre, half = _boxes(layers, x, radius)[1]
    weight, bias = layers[-1]
    margins = np.empty((len(x), len(bias)))
    for label in np.unique(labels):
        rows, lead = labels == label, weight[label] - weight
        margins[rows] = centre[rows] @ lead.T - half[rows] @ abs(lead).T + bias[label] - bias
        margins[rows, label] = np.inf
    return margins


def is_robust(layers: Layers, x: Array, label: int, radius: float, time_limit: float = 10) -> bool:
    """Whether `label` wins everywhere in the ball around one input, or TimeoutError."""
    margins = interval_margins(layers, x[None], np.array([label]), np.array([radius]))[0]
    rivals = [rival for rival in np.argsort(margins) if margins[rival] <= 0]
    if not rivals:
        return True
    program, last = _program(layers, x, radius)
    weight, bias = layers[-1]
    for rival in rivals:
        lead = np.zeros(len(program["integrality"]))
        lead[last] = weight[label] - weight[rival]
        overtaken = LinearConstraint(lead, ub=bias[rival] - bias[label])
        constraints, options = [*program["constraints"], overtaken], {"time_limit": time_limit}
        # Any point at which the rival wins will do. The objective only guides the search.
        result = milp(
            lead, **program | {"constraints": constraints}, options=options | {"mip_rel_gap": 1e9}
        )
        if result.x is not None:
            return False
        if result.status != 2:
            raise TimeoutError(f"not decided within {time_limit} s: {result.message}")
    return True


def exact_radius(layers: Layers, x: Array, label: int, most: float = 1, steps: int = 12) -> float:
    """The largest radius at which `is_robust` holds, from below, to `most` / 2^`steps`."""
    low, high = interval_radius(layers, x[None], np.array([label]), most).item(), most
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (middle, high) if is_robust(layers, x, label, middle) else (low, middle)
    return low


def _boxes(
    layers: Layers, x: Array, radius: Array
) -> tuple[list[tuple[Array, Array]], tuple[Array, Array]]:
    """The bounds before each ReLU, and the centre and half-width of the last layer's input."""
    centre, half, bounds = x, np.broadcast_to(radius[:, None], x.shape), []
    for weight, bias in layers[:-1]:
        centre, half = centre @ weight.T + bias, half @ abs(weight).T
        bounds.append((centre - half, centre + half))
        low, high = (end.clip(min=0) for end in bounds[-1])
        centre, half = (low + high) / 2, (high - low) / 2
    return bounds, (centre, half)


def _program(layers: Layers, x: Array, radius: float) -> tuple[dict, slice]:
    """The arguments of `milp`, and which variables are the last layer's input.

    After the input come each layer's outputs h and switches s. With z in [l, u] before the ReLU,
    h ≥ z, h ≥ 0, h ≤ z − l (1 − s) and h ≤ u s make h = max(z, 0) (Tjeng et al., 2019).
    """
    bounds = _boxes(layers, x[None], np.array([radius]))[0]
    size = len(x) + 2 * sum(len(bias) for _, bias in layers[:-1])
    least, most, integrality = np.zeros(size), np.ones(size), np.zeros(size)
    previous, start, constraints = slice(len(x)), len(x), []
    least[previous], most[previous] = x - radius, x + radius
    for (weight, bias), ([low], [high]) in zip(layers, bounds, strict=False):
        units = len(bias)
        outputs, switches = slice(start, start + units), slice(start + units, start + 2 * units)
        most[outputs], integrality[switches] = high.clip(min=0), 1
        least[switches], most[switches] = low > 0, high > 0
        above, on, off = np.zeros((3, units, size))
        for rows in (above, on, off):
            rows[:, outputs] = np.eye(units)
        above[:, previous] = on[:, previous] = -weight
        on[:, switches], off[:, switches] = -np.diag(low), -np.diag(high)
        constraints += [
            LinearConstraint(above, lb=bias),
            LinearConstraint(on, ub=bias - low),
            LinearConstraint(off, ub=0),
        ]
        previous, start = outputs, switches.stop
    return {
        "bounds": Bounds(least, most),
        "integrality": integrality,
        "constraints": constraints,
    }, previous
