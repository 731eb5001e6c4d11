"""The heads of `pairwise_logistic` when a pair has few samples, by Newton's method in the dual.

The optimum is a combination of its own pair's samples, w = Σ aᵢ (xᵢ − m), about their midpoint m.
So a head is a system with a row per sample, and all heads read one Gram matrix.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from beyondtask.methods.line_search import best_lengths
from beyondtask.methods.pairs import LinearHeads, all_pairs

LARGEST_CLASS = 64
MOST_SAMPLES = 16_384  # a Gram matrix of 1 GB
VALUES_PER_CHUNK = {"cpu": 2**20, "cuda": 2**26}


@dataclass(frozen=True, eq=False)
class _CombinedHeads(LinearHeads):
    """Scoring through the samples is cheaper where they are fewer than the heads."""

    basis: Tensor  # (classes, vectors, dim)
    shares: Tensor  # [k, l] holds the shares of class k's vectors in the head of k and l

    def scores(self, features: Tensor) -> Tensor:
        if len(self.bias) < 2 * len(self.basis.flatten(0, 1)):
            return super().scores(features)
        products = self.basis.to(features) @ features.T
        return _combined(self.shares.to(features), products).add_(self.bias.to(features)[:, None]).T


def _combined(shares: Tensor, vectors: Tensor) -> Tensor:
    """From vectors (classes, vectors, n), each head's combination: (pairs, n)."""
    halves = shares @ vectors
    combined, done = halves.new_empty(len(halves) * (len(halves) - 1) // 2, halves.shape[2]), 0
    for k, own in enumerate(halves):
        theirs = halves[k + 1 :, k]
        torch.add(own[k + 1 :], theirs, out=combined[done : done + len(theirs)])
        done += len(theirs)
    return combined


def suits(sizes: Tensor, dim: int) -> bool:
    largest = int(sizes.max())
    return largest <= min(LARGEST_CLASS, dim / 4) and largest * len(sizes) <= MOST_SAMPLES


def fit_in_dual(
    features: Tensor, labels: Tensor, C: float, tolerance: float, max_iterations: int
) -> tuple[LinearHeads, bool]:
    """The heads, and whether all of them converged."""
    sizes, device = labels.bincount(), features.device
    classes, largest = len(sizes), int(sizes.max())
    # Classes are padded to one size with samples that count for nothing.
    real = torch.arange(largest, device=device) < sizes[:, None]
    blocks = features.new_zeros(classes, largest, features.shape[1])
    blocks[real] = features[labels.argsort(stable=True)]
    means = blocks.sum(1) / sizes[:, None]
    blocks -= means[:, None] * real[..., None]  # a large offset would swamp float32 products
    gram = _Gram(blocks, means)

    pairs = all_pairs(classes).to(device)
    most = VALUES_PER_CHUNK.get(device.type, VALUES_PER_CHUNK["cuda"])
    signs = torch.tensor([-1.0, 1.0], device=device).double().repeat_interleave(largest)
    solved = [
        _newton(gram.of(chunk), signs * real[chunk].flatten(1), C, tolerance, max_iterations)
        for chunk in pairs.split(max(1, most // (2 * largest) ** 2))
    ]
    shares, bias, converged = (torch.cat(parts) for parts in zip(*solved, strict=True))

    del gram
    # A class's mean is its last vector. Its shares in a head are opposite, so an offset cancels.
    basis = torch.cat([blocks, (means - means.mean(0))[:, None]], 1)
    shares = shares.view(-1, 2, largest)
    of_means = (shares.sum(2) - shares.sum(2).flip(1)) / 2
    by_class = features.new_zeros(classes, classes, largest + 1)
    by_class[pairs, pairs.flip(1)] = torch.cat([shares, of_means[..., None]], 2).to(features)
    weight = torch.cat([_combined(by_class, part) for part in basis.split(128, dim=2)], 1)
    at_means = (weight @ means.T).gather(1, pairs)
    bias = bias.to(features) - at_means.mean(1)
    return _CombinedHeads(weight, bias, basis, by_class), bool(converged.all())


class _Gram:
    """Products between samples, each about its class mean, and the class means."""

    def __init__(self, blocks: Tensor, means: Tensor) -> None:
        classes, largest, _ = blocks.shape
        flat, centred = blocks.flatten(0, 1), means.double() - means.double().mean(0)
        self.across = blocks.new_empty(classes, largest, classes, largest)
        for start in range(0, classes, 16):  # it is symmetric, and only k ≤ l is read
            rows = flat[start * largest : (start + 16) * largest]
            product = rows @ flat[start * largest :].T
            self.across[start : start + 16, :, start:] = product.view(
                -1, largest, classes - start, largest
            )
        self.with_means = (flat.double() @ centred.T).view(classes, largest, classes)
        self.of_means = centred @ centred.T

    def of(self, pairs: Tensor) -> Tensor:
        """In float64, about each pair's midpoint: x − m is (x − its mean) ± half the gap."""
        k, l = pairs.T  # noqa: E741
        across, means = self.across, self.of_means
        top = torch.cat([across[k, :, k], across[k, :, l]], 2)
        bottom = torch.cat([across[k, :, l].mT, across[l, :, l]], 2)
        gram = torch.cat([top, bottom], 1).double()
        toward = [self.with_means[own, :, l] - self.with_means[own, :, k] for own in (k, l)]
        side = gram.new_tensor([-1, 1]).repeat_interleave(across.shape[1])
        squared_gap = means[k, k] + means[l, l] - 2 * means[k, l]
        shift = torch.cat(toward, 1) / 2 + side * squared_gap[:, None] / 8
        return gram.addcmul_(shift[:, :, None], side).addcmul_(shift[:, None], side[:, None])


def _newton(
    gram: Tensor, signs: Tensor, C: float, tolerance: float, max_iterations: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each head's shares a and bias, and whether it converged. `signs` are 0 for padding."""
    radius = gram.diagonal(dim1=1, dim2=2).mean(1).add(1).sqrt()
    # A row holds a, then the samples' scores Ka, then the bias. All are linear in a step's length.
    points = signs.new_zeros(len(signs), 2 * signs.shape[1] + 1)
    rows = torch.arange(len(signs), device=signs.device)  # of the heads that are still moving
    for iteration in range(max_iterations + 1):
        point = points[rows]
        shares, scores, bias = point.split(signs.shape[1], dim=1)
        misfit = torch.sigmoid(-(signs * (scores + bias)).clamp(-200, 200))
        pull = C * signs * misfit
        gap = shares - pull  # the gradient in w is the combination with these shares
        gap_scores = _times(gram, gap)
        residual = (gap * gap_scores).sum(1).abs() + (radius[rows] * pull.sum(1)) ** 2
        rounding = (1e-13 * radius[rows] * pull.abs().sum(1)) ** 2
        moving = residual > tolerance**2 * (shares * scores).sum(1) + rounding
        if not moving.all():
            kept = (part[moving] for part in (rows, point, gram, signs, misfit, pull, gap_scores))
            rows, point, gram, signs, misfit, pull, gap_scores = kept
        if iteration == max_iterations or not len(rows):
            break
        curvature = C * signs.abs() * misfit * (1 - misfit)
        step = _step(gram, point[:, : signs.shape[1]] - pull, gap_scores, pull, curvature)
        points[rows] = _line_search(point, step, signs, C)
    converged = torch.ones_like(radius, dtype=torch.bool).index_fill(0, rows, False)
    return points[:, : signs.shape[1]], points[:, -1], converged


def _step(gram: Tensor, gap: Tensor, gap_scores: Tensor, pull: Tensor, curvature: Tensor) -> Tensor:
    """Solve (I + DK) Δa + D Δb = −gap with Σ Δa = −Σ a, through the symmetric I + √D K √D."""
    root = curvature.sqrt()
    system = gram * root[:, :, None]
    system *= root[:, None]
    system.diagonal(dim1=1, dim2=2).add_(1)
    factor = torch.linalg.cholesky_ex(system.mT).L
    sides = torch.stack([root * gap_scores, root], 1).mT
    half = torch.linalg.solve_triangular(factor, sides, upper=False)
    solution = torch.linalg.solve_triangular(factor.mT, half, upper=True)
    from_gap, from_bias = (root[..., None] * solution).unbind(2)
    bias = (from_gap + pull).sum(1, keepdim=True) / from_bias.sum(1, keepdim=True)
    shares = from_gap - gap - bias * from_bias
    return torch.cat([shares, _times(gram, shares), bias], 1)


def _line_search(point: Tensor, step: Tensor, signs: Tensor, C: float) -> Tensor:
    """On separable classes the best length is well above 1."""
    (shares, scores, bias), (of_shares, of_scores, of_bias) = (
        row.split(signs.shape[1], dim=1) for row in (point, step)
    )
    along, squared = (shares * of_scores).sum(1), (of_shares * of_scores).sum(1)
    margins, slopes = signs * (scores + bias), signs * (of_scores + of_bias)

    def derivatives(length: Tensor) -> tuple[Tensor, Tensor]:
        misfit = torch.sigmoid(-torch.addcmul(margins, length[:, None], slopes).clamp(-200, 200))
        pull = C * misfit * slopes
        first = along + length * squared - pull.sum(1)
        return first, squared + (pull * (1 - misfit) * slopes).sum(1)

    return point + best_lengths(derivatives, torch.ones_like(along))[:, None] * step


def _times(gram: Tensor, vector: Tensor) -> Tensor:
    return (vector[:, None] @ gram)[:, 0]
