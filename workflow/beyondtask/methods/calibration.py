"""What Section 4.4.3 measures on predicted probabilities, of shape (samples, classes)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import entropy

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Reliability:
    """Sums over the samples in each of some equal bins of confidence, (0, 1/bins] first.

    >>> found = Reliability.of(np.array([[0.75, 0.25], [0.25, 0.75]]), np.array([0, 0]))
    >>> found.expected_error, found.maximum_error
    (0.25, 0.25)
    """

    samples: NDArray[np.integer]
    confidence: Floats
    correct: Floats

    @classmethod
    def of(
        cls, probabilities: Floats, labels: NDArray[np.integer], bins: int = 10
    ) -> "Reliability":
        confidence, correct = probabilities.max(1), probabilities.argmax(1) == labels
        which = np.searchsorted(np.arange(1, bins) / bins, confidence)
        return cls(
            np.bincount(which, minlength=bins),
            np.bincount(which, confidence, bins).astype(float),
            np.bincount(which, correct, bins).astype(float),
        )

    @property
    def expected_error(self) -> float:
        """ECE (Guo et al., 2017): the gap between confidence and accuracy, averaged by sample."""
        return float(np.abs(self.confidence - self.correct).sum() / self.samples.sum())

    @property
    def maximum_error(self) -> float:
        """MCE: the widest gap of any bin, however few samples it holds."""
        return float((np.abs(self.confidence - self.correct) / self.samples.clip(min=1)).max())


def mutual_information(probabilities: Floats) -> float:
    """H(mean p) − mean H(p), in bits: between a sample and a class drawn from its prediction."""
    each = entropy(probabilities, base=2, axis=1)
    return float(entropy(probabilities.mean(0), base=2) - each.mean())


def stability(probabilities: Floats) -> float:
    """1 − the mean over classes of the standard deviation of that class's probability."""
    return float(1 - probabilities.std(0).mean())
