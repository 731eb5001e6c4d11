"""Made-up inputs, weights and draws, on which the author's code was run beside ours.

They come from NumPy's `RandomState`, whose streams are the same everywhere.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from beyondtask.claims.thesis import _plan
from beyondtask.models.mlp import mlp
from beyondtask.models.named import Given
from beyondtask.studies.fierce import continuous, unmixing

STEPS, DROP_AFTER = 4, 2  # an epoch is one step here, and a scheduled rate drops after two


@dataclass(frozen=True)
class Script:
    """One of his training loops, and the experiment of the preset that stands for it."""

    study: str
    experiment: str
    shape: tuple[int, ...]
    classes: int
    methods: tuple[str, ...]


THREE = ("cross-entropy", "label smoothing", "FIERCE")
SCRIPTS = {
    "cifar10": Script(
        "mixup", "cifar10_released", (6, 3, 32, 32), 10, ("plain", "Mixup", "Local Mixup")
    ),
    "fashion_mnist": Script(
        "mixup", "fashion_mnist_released", (4, 1, 28, 28), 10, ("plain", "Local Mixup")
    ),
    "spectra": Script("fierce", "houston_released", (200, 144), 4, THREE),
    "ages": Script("fierce", "ages_released", (16, 3, 16, 16), 2, THREE),
    "cifar_fs": Script("fewshot", "cifar_fs_released", (6, 3, 16, 16), 64, THREE),
    "cub": Script("fewshot", "cub_released", (6, 3, 16, 16), 100, THREE[2:]),
}
SPECTRA_SCALE = 0.7


def settings_of(name, method):
    script = SCRIPTS[name]
    runs = _plan(script.study, script.experiment).runs
    given = (run for run in runs if run.labels["method"] == method and not run.labels.get("swept"))
    return next(given).task.settings


def network_of(name, settings):
    """As its job builds it. The dataset's own statistics are absurd, so they must go unused."""
    channels = SCRIPTS[name].shape[1]
    facts = {"mean": [9.0] * channels, "std": [9.0] * channels}
    if name == "spectra":
        facts = {"bands": channels, "materials": "abcd", "scale": SPECTRA_SCALE}
        return with_weights(unmixing._classifier(settings, facts))
    if name == "ages":
        network = with_weights(continuous._classifier(Given(settings, facts)))
        network.body[-1].scale.data *= 9  # so that the feature reaches several anchors
        return network
    return with_weights(Given(settings, facts).classifier(SCRIPTS[name].classes))


def with_weights(network):
    random = np.random.RandomState(0)
    for name, parameter in network.double().named_parameters():
        values = random.uniform(-1, 1, parameter.shape)
        if parameter.ndim > 1:
            values /= parameter[0].numel() ** 0.5
        else:
            values = values / 10 + name.endswith(("weight", "scale"))
        parameter.data.copy_(torch.from_numpy(values))
    return network


def batch(name, step):
    random, script = np.random.RandomState(step), SCRIPTS[name]
    brightness = random.rand(script.shape[0], *[1] * (len(script.shape) - 1))
    x, y = (
        brightness * random.rand(*script.shape),
        random.randint(script.classes, size=len(brightness)),
    )
    return torch.from_numpy(x), torch.from_numpy(y)


def anchors(name, dim):
    values = np.random.RandomState(1).rand(100, dim)
    return torch.from_numpy(values if name == "spectra" else (2 * values - 1) / 100)


class Draws:
    """Stands in for every source of chance. Each kind of draw has a stream of its own."""

    def __init__(self):
        self._waits, self._orders, self._shares, self._noise = map(np.random.RandomState, range(4))

    def waits(self, like, *_, **__):
        return like.copy_(torch.from_numpy(self._waits.exponential(size=like.shape)))

    def order(self, count, **_):
        return torch.from_numpy(self._orders.permutation(count))

    def share(self, *_):
        return self._shares.rand()

    def noise(self, shape, **_):
        return torch.from_numpy(self._noise.rand(*shape))


def spiral_network():
    return with_weights(mlp(2, 100, 100, 100, 2))


def spiral_batch(size):
    random = np.random.RandomState(size)
    x, y, draws = random.randn(size, 2), random.randint(2, size=size), random.rand(size, 2)
    return tuple(map(torch.from_numpy, (x, y, draws)))


def pixels(number):
    """Features, probabilities and abundances. Some probabilities round to 1."""
    random = np.random.RandomState(number)
    abundances = random.dirichlet([0.5] * 4, number)
    features = abundances @ random.rand(4, 100) / 5 + random.rand(number, 100) / 50
    logits = 25 * abundances + 3 * random.randn(number, 4)
    return features.astype(np.float32), softmax(logits, 1), abundances.astype(np.float32)


def faces(sign):
    """Ages, a feature that rises or falls with them, and the logits of young and old."""
    random = np.random.RandomState(0)
    ages = 50 + 10 * random.randn(10_000)
    features = sign * (ages - 50 + 10 * random.randn(10_000)) / 5
    return ages, features, np.outer(sign * features, [-0.5, 0.5])


def pictures():
    """Ten images of each of CIFAR-10's ten classes, at a far lower resolution."""
    return torch.from_numpy(np.random.RandomState(0).rand(100, 3, 2, 2)), torch.arange(100) // 10


def novel_features():
    random, labels = np.random.RandomState(0), torch.arange(200) // 20
    return torch.from_numpy(random.randn(10, 8)[labels] + random.randn(200, 8)), labels
