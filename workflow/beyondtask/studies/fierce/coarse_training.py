"""What the three kinds of run share: training on coarse labels while watching the features."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from beyondtask.data.feeding.labelled import Labelled
from beyondtask.data.store.arrays import save_arrays
from beyondtask.methods.calibration import Reliability, mutual_information, stability
from beyondtask.methods.fierce import FeatureEntropy
from beyondtask.methods.geometry import effective_rank, histogram_entropy
from beyondtask.models.classifier import Classifier
from beyondtask.pipeline.work import Work
from beyondtask.studies.fierce import released
from beyondtask.training.criteria.named import criterion_of
from beyondtask.training.devices import choose_precision, place, seeded
from beyondtask.training.engine import Evaluation, Outcome, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.probing import fit_head
from beyondtask.training.settings import Recipe

WATCHED = ("error", "entropy", "own_entropy", "histogram_entropy", "norm", "rank")
MOST_SHOWN = 1000
DIVERGED = {"diverged": True}


@dataclass(frozen=True)
class Outputs:
    features: NDArray[np.float32]
    logits: NDArray[np.float32]
    labels: NDArray[np.int64]

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.features).all() and np.isfinite(self.logits).all())

    @property
    def errors(self) -> NDArray[np.float64]:
        """In percent."""
        return 100.0 * (self.logits.argmax(1) != self.labels)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return softmax(self.logits.astype(np.float64), axis=1)


class CoarseTraining:
    """A run's network and criterion. `network` gives the network, and is called under the seed."""

    def __init__(
        self,
        work: Work,
        device: torch.device,
        network: Callable[[], Classifier],
        *,
        small: bool = False,
    ) -> None:
        settings = work.task.settings
        self.work, self.seed, self._is_pretrained = work, settings["seed"], "backbone" in settings
        self.as_released = settings.get("protocol") == "released"
        self.recipe = Recipe.model_validate(settings["recipe"])
        self._precision = choose_precision(work, device, small=small)
        with seeded(self.seed, device):
            self.model = network()
            criterion = criterion_of(settings, self.model)
        # Features can spread over the anchors that they train toward, and over no others.
        dim = self.model.head.in_features
        own = getattr(getattr(criterion, "penalty", criterion), "entropy", None)
        self._monitor = FeatureEntropy(dim, seed=2**31)
        self._own = deepcopy(own) or FeatureEntropy(dim, seed=self.seed)  # it stays on the CPU
        self._modules = place(self.model, device), place(criterion, device)

    def training(
        self,
        samples: Labelled,
        watched: Sequence[Labelled],
        finish: Callable[[list[dict[str, float]]], dict[str, Any]],
        more: Callable[..., Sequence[float]] = lambda *_: (),
        names: Sequence[str] = (),
    ) -> Training:
        """`watched` has the held-out samples, and any for validation. `more` takes their outputs.

        Each epoch's row has those under `names`. `finish` gets the rows, unless the run diverged.
        """
        labels = [data.labels.cpu().numpy() for data in watched]
        keys = [*WATCHED, *names, *["validation_error"] * (len(watched) - 1)]
        if self._is_pretrained:
            fit_head(self.model, samples, self._precision)

        def measure(*computed: Tensor) -> dict[str, float]:
            arrays = [tensor.numpy() for tensor in computed]
            seen = list(map(Outputs, arrays[::2], arrays[1::2], labels))
            if not seen[0].finite:
                return dict.fromkeys(keys, math.nan)
            values = [*self._watch(seen[0]), *more(*seen), *(one.errors.mean() for one in seen[1:])]
            return dict(zip(keys, map(float, values), strict=True))

        def finish_unless_diverged(outcome: Outcome) -> dict[str, Any]:
            diverged = outcome.diverged or any(map(math.isnan, outcome.history[-1].values()))
            return DIVERGED if diverged else finish(outcome.history)

        return Training(
            *self._modules,
            ImageFeed(samples, self.recipe, self.seed),
            self.recipe,
            self.seed,
            self._precision,
            finish_unless_diverged,
            Evaluation(
                lambda: [tensor for data in watched for tensor in self._computed(data)],
                measure,
                reads_disk=any(data.on_disk for data in watched),
            ),
            fusable=self.model.body,
        )

    def outputs(self, data: Labelled) -> Outputs:
        return Outputs(*(tensor.cpu().numpy() for tensor in (*self._computed(data), data.labels)))

    @torch.no_grad()
    def _computed(self, data: Labelled) -> list[Tensor]:
        """The features and the logits."""
        batches = []
        for inputs, _ in data.batches(4 * self.recipe.batch_size):
            with self._precision():
                features = self.model.features(inputs).float()
            batches.append((features, self.model.head(features)))
        return [torch.cat(parts) for parts in zip(*batches, strict=True)]

    def result(
        self,
        last: dict[str, float],
        seen: Outputs,
        as_released: released.OfOutputs | None = None,
        **measures: float,
    ) -> dict[str, Any]:
        reliability, information, steadiness = as_released or (
            Reliability.of(seen.probabilities, seen.labels),
            mutual_information(seen.probabilities),
            stability(seen.probabilities),
        )
        measures |= {name: value for name, value in last.items() if name not in ("epoch", "rate")}
        measures |= {
            "ece": reliability.expected_error,
            "mce": reliability.maximum_error,
            "mutual_information": information,
            "stability": steadiness,
        }
        return {
            "diverged": False,
            "measures": {name: float(value) for name, value in measures.items()},
            "reliability": {name: sums.tolist() for name, sums in asdict(reliability).items()},
        }

    def keep_samples(self, seen: Outputs, **per_sample: NDArray[Any]) -> None:
        """Figures show one seed, and the same held-out samples for every method."""
        if self.seed == 0:
            rows = np.random.RandomState(0).permutation(len(seen.labels))[:MOST_SHOWN]
            per_sample |= {"features": seen.features, "labels": seen.labels}
            shown = {name: array[rows] for name, array in per_sample.items()}
            save_arrays(shown, self.work.out / "samples.safetensors")

    def _watch(self, seen: Outputs) -> list[float]:
        features = seen.features.astype(np.float64)
        watched = features
        if features.shape[1] == 1:  # one feature has no set range, so stretch it over the anchors
            watched = np.interp(features, (features.min(), features.max()), self._monitor.span)
        entropy, counted = self._monitor.hard(torch.from_numpy(watched)).item(), features
        if self.as_released and features.shape[1] == 1:
            entropy = histogram_entropy(features, released.AGE_BINS)
        elif self.as_released:
            counted = released.watched_pixels(features).astype(np.float64)
        return [
            100 * np.mean(seen.logits.argmax(1) != seen.labels),
            entropy,
            self._own.hard(torch.from_numpy(features)).item(),
            histogram_entropy(counted),
            np.linalg.norm(features, axis=1).mean(),
            effective_rank(features),
        ]
