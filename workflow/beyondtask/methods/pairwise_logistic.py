"""Fit one logistic regression per pair of classes, all at once.

The head of the pair (k, l) minimises scikit-learn's objective over the samples of k and l:

    ½‖w‖² + C Σ log(1 + exp(−s (⟨w, x⟩ + b))),    s = −1 in class k and +1 in class l.

Each head runs its own L-BFGS, but they step together, so that one product with a class's features
serves every head that involves the class. Margins are linear in the step length, so the line
search is exact and never reads the features. Small classes go to `dual_logistic` instead.
"""

import warnings
from collections import deque

import torch
from torch import Tensor
from torch.linalg import vecdot

from beyondtask.methods import dual_logistic
from beyondtask.methods.line_search import best_lengths
from beyondtask.methods.pairs import LinearHeads, all_pairs

HEADS_PER_CHUNK = 1024
CURVATURE_PAIRS = 12
TYPICAL_CURVATURE = 0.003  # about the mean of p(1 − p) at the optimum
DOMINANT_DIRECTIONS = 64
SKETCH_ROWS = 2048


def fit_pair_heads(
    features: Tensor,
    labels: Tensor,
    *,
    C: float = 1.0,
    tolerance: float = 1e-2,
    max_iterations: int = 2000,
) -> LinearHeads:
    """A head per pair, in the order of `all_pairs`.

    `features` is (samples, dim) and `labels` takes every value from 0 to its maximum. A head stops
    when its gradient is below `tolerance` times its weight, in norm. The penalty makes the
    objective 1-convex in w, so that bounds the relative error of w, at any scale of the features.
    """
    in_dual = dual_logistic.suits(labels.bincount(), features.shape[1])
    fit = dual_logistic.fit_in_dual if in_dual else _fit_in_primal
    heads, converged = fit(features, labels, C, tolerance, max_iterations)
    if not converged:
        warnings.warn(
            f"some pair heads had not converged after {max_iterations} iterations; "
            "standardise the features, lower C, or raise max_iterations",
            RuntimeWarning,
            stacklevel=2,
        )
    return heads


def _fit_in_primal(
    features: Tensor, labels: Tensor, C: float, tolerance: float, max_iterations: int
) -> tuple[LinearHeads, bool]:
    blocks = [features[labels == label] for label in range(int(labels.max()) + 1)]
    means = torch.stack([block.mean(0) for block in blocks])
    for block, mean in zip(blocks, means, strict=True):
        block -= mean  # a large common offset would swamp float32 margins
    pairs = all_pairs(len(blocks)).to(features.device)
    weight, bias = means.new_empty(len(pairs), means.shape[1]), means.new_empty(len(pairs))
    converged = True
    for rows in torch.arange(len(pairs), device=pairs.device).split(HEADS_PER_CHUNK):
        heads, done = _minimise(_Problem(blocks, means, pairs[rows], C), tolerance, max_iterations)
        weight[rows], converged = heads[:, :-1], converged and done
        bias[rows] = heads[:, -1] - vecdot(heads[:, :-1], means[pairs[rows]].mean(1))
    return LinearHeads(weight, bias), converged


class _Problem:
    """The linear map from heads (heads, dim + 1) to their signed margins, and its transpose.

    Margins lie in one flat vector. A *segment* of it holds one head's margins on one class. Each
    head's bias is measured at the midpoint of its two class means, which decouples it from w.
    """

    def __init__(self, blocks: list[Tensor], means: Tensor, pairs: Tensor, C: float) -> None:
        self.C = C
        self.heads, self.dim = len(pairs), means.shape[1]
        segment_class, order = pairs.flatten().sort(stable=True)
        present, heads_per_class = segment_class.unique_consecutive(return_counts=True)
        sizes = torch.tensor([len(block) for block in blocks], device=pairs.device)
        self.blocks = [blocks[label] for label in present.tolist()]
        self.heads_per_block = heads_per_class.tolist()
        self.margins_per_block = (heads_per_class * sizes[present]).tolist()
        self.segment_head = order // 2
        self.segment_sign = (order % 2 * 2 - 1).to(means.dtype)[:, None]
        self.segment_size = sizes[segment_class]
        self.margin_head = self.segment_head.repeat_interleave(self.segment_size)
        self.half_gap = (means[pairs[:, 1]] - means[pairs[:, 0]]) / 2

        scatter = torch.zeros_like(means)
        scatter[present] = torch.stack([(block * block).sum(0) for block in self.blocks])
        samples = sizes[pairs].sum(1, keepdim=True)
        spread = scatter[pairs].sum(1) + samples * self.half_gap**2
        self.magnitude = torch.cat([(spread / samples).sqrt(), torch.ones_like(samples)], 1)
        self.radius = self.magnitude.norm(dim=1)
        # A rough inverse Hessian evens out features in different units, and correlated ones.
        typical = C * TYPICAL_CURVATURE
        curvature = torch.cat([1 + typical * spread, typical * samples], 1)
        self.scale = curvature.rsqrt()
        shared = (self.scale * (typical * samples).sqrt()).mean(0)[:-1]
        self.directions, self.damping = _dominant_directions(self.blocks, shared)

    def precondition(self, vector: Tensor) -> Tensor:
        """An estimate of the inverse Hessian, times `vector`."""
        scaled = vector * self.scale
        scaled[:, :-1] -= (scaled[:, :-1] @ self.directions * self.damping) @ self.directions.T
        return scaled * self.scale

    def margins(self, heads: Tensor) -> Tensor:
        signed = heads[self.segment_head] * self.segment_sign
        shift = (heads[:, :-1] * self.half_gap).sum(1)
        signed[:, -1] += shift[self.segment_head]
        parts = zip(signed.split(self.heads_per_block), self.blocks, strict=True)
        return torch.cat([(h[:, :-1] @ x.T + h[:, -1:]).flatten() for h, x in parts])

    def transposed(self, values: Tensor) -> Tensor:
        parts = zip(values.split(self.margins_per_block), self.blocks, strict=True)
        weight = torch.cat([part.view(-1, len(x)) @ x for part, x in parts])
        segments = torch.cat([weight, self._segment_sums(values)[:, None]], 1)
        heads = self._head_sums(segments * self.segment_sign)
        heads[:, :-1] += self._head_sums(segments[:, -1:]) * self.half_gap
        return heads

    def sum_per_head(self, values: Tensor) -> Tensor:
        return self._head_sums(self._segment_sums(values))

    def _segment_sums(self, values: Tensor) -> Tensor:
        parts = zip(values.split(self.margins_per_block), self.heads_per_block, strict=True)
        return torch.cat([part.view(heads, -1).sum(1) for part, heads in parts])

    def _head_sums(self, segments: Tensor) -> Tensor:
        totals = segments.new_zeros(self.heads, *segments.shape[1:])
        return totals.index_add_(0, self.segment_head, segments)

    def gradient(self, heads: Tensor, margins: Tensor) -> Tensor:
        gradient = self.transposed(-self.C * _misfit(margins))
        gradient[:, :-1] += heads[:, :-1]
        return gradient

    def residual(self, gradient: Tensor, margins: Tensor) -> Tensor:
        """The norm of each gradient beyond its rounding error, with the bias in feature units."""
        mass = self.C * self.sum_per_head(_misfit(margins))
        rounding = 4 * torch.finfo(gradient.dtype).eps * mass[:, None] * self.magnitude
        beyond = (gradient.abs() - rounding).clamp(min=0)
        beyond[:, -1] *= self.radius
        return beyond.norm(dim=1)


def _dominant_directions(blocks: list[Tensor], scale: Tensor) -> tuple[Tensor, Tensor]:
    """The main axes of the scaled features within classes, and how much of each to take away.

    Deep features vary far more along a few axes than along the rest, which slows L-BFGS.
    """
    stride = sum(map(len, blocks)) // SKETCH_ROWS + 1
    sample = torch.cat([block[::stride] for block in blocks]) * scale
    axes = sample[:: len(sample) // DOMINANT_DIRECTIONS + 1].T
    for _ in range(2):
        axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
    projected = sample @ axes
    variances, rotation = torch.linalg.eigh(projected.T @ projected / len(sample))
    floor = variances[0].clamp(min=1)
    return axes @ rotation, 1 - floor / variances.maximum(floor)


def _misfit(margins: Tensor) -> Tensor:
    """The probability of the wrong class, kept clear of subnormal numbers, which are slow."""
    return torch.sigmoid(-margins.clamp(max=40))


def _minimise(problem: _Problem, tolerance: float, max_iterations: int) -> tuple[Tensor, bool]:
    heads = problem.half_gap.new_zeros(problem.heads, problem.dim + 1)
    margins = heads.new_zeros(len(problem.margin_head))
    gradient = problem.gradient(heads, margins)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=CURVATURE_PAIRS)
    for _ in range(max_iterations):
        active = problem.residual(gradient, margins) > tolerance * heads[:, :-1].norm(dim=1)
        if not active.any():
            return heads, True
        direction = -_inverse_hessian_times(gradient, history, problem)
        direction *= active[:, None]
        slopes = problem.margins(direction)
        length = _line_search(problem, heads, direction, margins, slopes)
        step = length[:, None] * direction
        heads += step
        margins += length[problem.margin_head] * slopes
        previous, gradient = gradient, problem.gradient(heads, margins)
        change = gradient - previous
        history.append((step, change, _ratio(torch.ones_like(length), vecdot(step, change))))
    return heads, False


def _inverse_hessian_times(
    gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]], problem: _Problem
) -> Tensor:
    """The two-loop recursion of L-BFGS (Nocedal and Wright, algorithm 7.4), one row per head."""
    vector = gradient.clone()
    alphas = []
    for step, change, rho in reversed(history):
        alphas.append(rho * vecdot(step, vector))
        vector.addcmul_(alphas[-1][:, None], change, value=-1)
    vector = problem.precondition(vector)
    if history:
        step, change, rho = history[-1]
        scale = _ratio(vecdot(step, change), vecdot(change, problem.precondition(change)))
        vector *= torch.where(scale > 0, scale, 1)[:, None]
    for step, change, rho in history:
        vector.addcmul_((alphas.pop() - rho * vecdot(change, vector))[:, None], step)
    return vector


def _line_search(
    problem: _Problem, heads: Tensor, direction: Tensor, margins: Tensor, slopes: Tensor
) -> Tensor:
    along = vecdot(heads[:, :-1], direction[:, :-1])
    squared = vecdot(direction[:, :-1], direction[:, :-1])

    def derivatives(length: Tensor) -> tuple[Tensor, Tensor]:
        misfit = _misfit(margins + length[problem.margin_head] * slopes)
        pull = misfit * slopes
        first = along + length * squared - problem.C * problem.sum_per_head(pull)
        return first, squared + problem.C * problem.sum_per_head(pull * (1 - misfit) * slopes)

    return best_lengths(derivatives, torch.ones_like(along))


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """The quotient, or 0 for a head that has stopped moving."""
    return torch.where(denominator > 1e-30, numerator / denominator, 0)
