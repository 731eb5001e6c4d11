"""Job: rank the novel pairs by how well the heads of base pairs separate them."""

import re
from itertools import combinations
from typing import Any

import numpy as np

from beyondtask.data.feeding.features import standardised_features
from beyondtask.data.reading.pictures import resized
from beyondtask.data.store.arrays import save_arrays
from beyondtask.data.store.rows import BOTH, StoredRows
from beyondtask.methods.best_heads import best_heads
from beyondtask.methods.pairwise_logistic import fit_pair_heads
from beyondtask.pipeline.work import Work
from beyondtask.store.records import Stored
from beyondtask.training.devices import claim_device

PAIRS_SHOWN, IMAGES_SHOWN, LARGEST_SIDE = 6, 4, 96


def run(work: Work) -> dict[str, Any]:
    device, settings = claim_device(work), work.task.settings
    features, data = work.task.input("features"), work.task.input("data")
    base, novel = settings["roles"]["base"], settings["roles"]["novel"]
    heads = fit_pair_heads(*standardised_features(features, BOTH, device, base), C=settings["C"])
    samples, labels = standardised_features(features, BOTH, device, novel)
    found = best_heads(heads.count_positives(samples, labels, len(novel)), labels.bincount())
    error, head, mean_error = (values.cpu().numpy() for values in found)

    order = np.lexsort((mean_error, error))
    pairs = np.array(list(combinations(novel, 2)))
    arrays = {"order": order, "error": error, "head": head, "mean_error": mean_error}
    if "columns" not in data.result:
        hardest = pairs[order[::-1][:PAIRS_SHOWN]].flatten()
        arrays["pictures"] = np.stack([_pictures(data, label) for label in hardest])
    save_arrays(arrays, work.out / "ranking.safetensors")
    return {"diverged": False, "titles": [_title(data.result["classes"][n]) for n in novel]}


def _pictures(data: Stored, label: int) -> np.ndarray:
    """A few images that are spread over the class, as (images, 3, side, side)."""
    rows = StoredRows(data, "images", BOTH, [label])
    images = rows.read(np.linspace(0, len(rows.labels) - 1, IMAGES_SHOWN).astype(int))
    side = min(images.shape[-1], LARGEST_SIDE)
    coloured = np.broadcast_to(images, (len(images), 3, *images.shape[2:])).transpose(0, 2, 3, 1)
    return np.stack([resized(np.ascontiguousarray(image), side) for image in coloured])


def _title(name: str) -> str:
    """ImageNet's classes are WordNet ids, which timm can put into words."""
    if not re.fullmatch(r"n\d{8}", name):
        return name
    from timm.data import ImageNetInfo  # late: it takes seconds to load

    return ImageNetInfo().label_descriptions(as_dict=True).get(name, name).partition(",")[0]  # type: ignore[union-attr]
