"""Job: store a table's rows, standardised, as float32 images of one pixel with many channels."""

from typing import Any

import numpy as np

from beyondtask.data.declared.settings import Preparation
from beyondtask.data.reading.tables.any_format import standardisation
from beyondtask.data.store.labels import load_samples, split_of, write_labels
from beyondtask.pipeline.work import Work


def run(work: Work) -> dict[str, Any]:
    settings = Preparation.model_validate(work.task.settings)
    samples = load_samples(settings, work.task.context)
    chosen = split_of(work.out, samples, settings, work.task.context)
    for split in ("train", "test"):
        values = np.stack([row for _, row in samples.read(chosen[split])], dtype=np.float64)
        if split == "train":
            center, scale = standardisation(values)
        values -= center
        values /= scale
        np.save(work.out / f"{split}_images.npy", values.astype(np.float32)[..., None, None])
    return write_labels(work.out, samples, chosen, work.task.context) | {
        "columns": list(samples.columns),
        "center": center.tolist(),
        "scale": scale.tolist(),
        "mean": [0.0] * len(center),
        "std": [1.0] * len(center),
    }
