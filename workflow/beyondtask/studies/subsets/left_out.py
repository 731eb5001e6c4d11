"""How well a network's features tell apart the classes that it was not trained on."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from beyondtask.data.feeding.labelled import Labelled, read_split
from beyondtask.data.store.rows import StoredRows
from beyondtask.methods.fewshot import ncm_accuracy
from beyondtask.methods.probes import linear_probe
from beyondtask.store.records import Stored

WAYS, SHOTS, QUERIES, EPISODES = 5, 5, 15, 2000  # the first three as far as the samples allow
PROBE_PER_CLASS = 200


class LeftOut:
    def __init__(self, data: Stored, subset: Sequence[int], device: torch.device) -> None:
        others = [label for label in range(len(data.result["classes"])) if label not in subset]
        known = read_split(data, "train", device, others, resident=False)
        held_out = StoredRows(data, "images", "test", others, for_episodes=True)
        self._held_out = Labelled(held_out, torch.from_numpy(held_out.labels).to(device))
        labels, random = known.labels.cpu().numpy(), np.random.RandomState(0)
        classes = (random.permutation(np.flatnonzero(labels == n)) for n in range(len(others)))
        rows = np.sort(np.concatenate([members[:PROBE_PER_CLASS] for members in classes]))
        chosen = torch.from_numpy(rows).to(device)
        self._known = Labelled(known.inputs, known.labels[chosen], chosen)
        fewest = int(self._held_out.labels.bincount().min())
        shots = min(SHOTS, fewest // 2)
        self._episodes = min(WAYS, len(others)), shots, min(QUERIES, fewest - shots), EPISODES

    @torch.no_grad()
    def accuracies(self, features: Callable[[Tensor], Tensor], batch: int) -> dict[str, float]:
        """In percent, on held-out samples; or nothing, if a feature is not finite."""
        known, seen = (
            torch.cat([features(x).float() for x, _ in part.batches(batch)]).cpu()
            for part in (self._known, self._held_out)
        )
        if not (known.isfinite().all() and seen.isfinite().all()):
            return {}
        labels = self._held_out.labels.cpu()
        episodes = ncm_accuracy(seen, labels, *self._episodes, center=known.mean(0), normalize=True)
        probe = linear_probe()
        probe.fit(known.numpy(), self._known.labels.cpu().numpy())
        return {
            "few_shot_accuracy": 100 * episodes.mean().item(),
            "probe_accuracy": 100 * float(probe.score(seen.numpy(), labels.numpy())),
        }
