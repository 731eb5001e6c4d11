"""Job: write a dataset in the canonical store, as `<split>_images.npy` and `<split>_labels.npy`."""

from typing import Any

import numpy as np
from tqdm import tqdm

from beyondtask.data.declared.settings import Preparation
from beyondtask.data.store.arrays import row_writer
from beyondtask.data.store.labels import load_samples, split_of, write_labels
from beyondtask.data.store.resuming import Resumable
from beyondtask.pipeline.work import Work


def run(work: Work) -> dict[str, Any]:
    settings = Preparation.model_validate(work.task.settings)
    samples = load_samples(settings, work.task.context)
    chosen = split_of(work.out, samples, settings, work.task.context)
    shape = (settings.channels, settings.size, settings.size)
    training, numbers = len(chosen["train"]), np.concatenate([chosen["train"], chosen["test"]])
    with (
        Resumable(work) as kept,
        row_writer(kept.folder / "train_images.npy", np.uint8, (training, *shape)) as write_train,
        row_writer(
            kept.folder / "test_images.npy", np.uint8, (len(chosen["test"]), *shape)
        ) as write_test,
    ):
        histogram = kept.state.get("histogram", np.zeros((settings.channels, 256), np.int64))
        is_done = kept.state.get("is_done", np.zeros(len(numbers), bool))
        left = np.flatnonzero(~is_done)
        images = samples.read(numbers[left]) if len(left) else ()
        for position, image in tqdm(images, work.task.name, len(left), disable=None):
            if (at := left[position]) < training:
                write_train(at, image)
                histogram += [np.bincount(channel.ravel(), minlength=256) for channel in image]
            else:
                write_test(at - training, image)
            is_done[at] = True
            kept.save_if_due({"histogram": histogram, "is_done": is_done})

    shares, levels = histogram / histogram.sum(1, keepdims=True), np.arange(256) / 255
    mean = shares @ levels
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1)).clip(min=1 / 255)
    facts = write_labels(work.out, samples, chosen, work.task.context)
    return facts | {"mean": mean.tolist(), "std": std.tolist()}
