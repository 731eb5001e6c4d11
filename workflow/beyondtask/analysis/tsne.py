"""t-SNE (van der Maaten and Hinton, 2008) for the 1,000 or fewer samples of a figure.

At that size the exact gradient, as dense float32 products, is several times faster than
scikit-learn's Barnes-Hut approximation. The initialisation, gains and learning rate are its
defaults. Time and memory grow with the square of the number of samples.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

# The iterations, the exaggeration of the affinities, and the momentum of each phase.
PHASES = ((50, 12.0, 0.5), (250, 1.0, 0.8))
BISECTION_STEPS = 40
BLOCK_ROWS = 128  # so that a block of pairs stays in the CPU's cache


def compute_tsne(features: NDArray[np.floating], perplexity: float) -> Array:
    """Return a deterministic embedding (samples, 2) of `features` (samples, dimensions)."""
    centered = features - features.mean(0, dtype=np.float64)
    centered /= abs(centered).max()
    affinities = compute_affinities(centered, perplexity)

    left_vectors, singular_values, _ = np.linalg.svd(centered, full_matrices=False)
    components = (left_vectors * singular_values)[:, :2]
    points = np.zeros((len(features), 2), np.float32)
    points[:, : components.shape[1]] = 1e-4 * components / components[:, 0].std()

    learning_rate = max(len(features) / 48, 50)
    for iteration_count, exaggeration, momentum in PHASES:
        update, gains = np.zeros_like(points), np.ones_like(points)
        for _ in range(iteration_count):
            gradient = compute_gradient(points, affinities, exaggeration)
            gains = np.where(update * gradient < 0, gains + 0.2, gains * 0.8).clip(min=0.01)
            update = momentum * update - learning_rate * gains * gradient
            points += update
    return points


def compute_affinities(features: NDArray[np.floating], perplexity: float) -> Array:
    """Return the joint probabilities P, over each sample's 3 * `perplexity` nearest neighbours."""
    sample_count, squared_norms = len(features), np.square(features).sum(1)
    distances = squared_norms[:, None] + squared_norms - 2 * features @ features.T
    np.fill_diagonal(distances, np.inf)
    neighbor_count = min(int(3 * perplexity + 1), sample_count - 1)
    neighbors = distances.argpartition(neighbor_count - 1)[:, :neighbor_count]
    distances = np.take_along_axis(distances, neighbors, 1)
    distances -= distances.min(1, keepdims=True)

    # Bisect the logarithm of each row's precision until its entropy is log(perplexity).
    log_precisions, step = np.zeros((sample_count, 1)), 32.0
    for _ in range(BISECTION_STEPS):
        energies = np.exp(log_precisions) * distances
        weights = np.exp(-energies)
        totals = weights.sum(1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(1, keepdims=True) / totals
        log_precisions += np.where(entropies > np.log(perplexity), step, -step)
        step /= 2
    conditional = np.zeros((sample_count, sample_count), np.float32)
    np.put_along_axis(conditional, neighbors, weights / totals, 1)
    return (conditional + conditional.T) / np.float32(2 * sample_count)


def compute_gradient(points: Array, affinities: Array, exaggeration: float = 1) -> Array:
    """Return the gradient of KL(P ‖ Q): 4 Σⱼ (pᵢⱼ − wᵢⱼ / Z) wᵢⱼ (yᵢ − yⱼ).

    Here wᵢⱼ = 1 / (1 + ‖yᵢ − yⱼ‖²), Z is their sum over i ≠ j, and p is `exaggeration` times
    `affinities`.
    """
    squared_norms = np.square(points).sum(1, keepdims=True)
    ones = np.ones_like(squared_norms)
    # (left @ right.T)[i, j] is 1 + ‖yᵢ − yⱼ‖².
    left = np.hstack([-2 * points, 1 + squared_norms, ones])
    right = np.hstack([points, ones, squared_norms])
    attraction, repulsion, normalizer = np.empty_like(right), np.empty_like(right), 0.0
    for start in range(0, len(points), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        kernel = left[rows] @ right.T
        np.fill_diagonal(kernel[:, start:], np.inf)
        np.divide(1, kernel, out=kernel)
        normalizer += float((kernel @ ones).sum())
        attraction[rows] = (affinities[rows] * kernel) @ right
        repulsion[rows] = np.square(kernel, out=kernel) @ right
    forces = exaggeration * attraction - repulsion / normalizer
    return 4 * (forces[:, 2:3] * points - forces[:, :2])
