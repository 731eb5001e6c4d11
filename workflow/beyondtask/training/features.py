"""Job: cache a dataset's features under a frozen backbone."""

import math
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from beyondtask.data.feeding.labelled import Labelled, read_split
from beyondtask.data.store.arrays import row_writer
from beyondtask.data.store.resuming import Resumable
from beyondtask.errors import InputError
from beyondtask.models.backbone import Backbone
from beyondtask.pipeline.work import Work
from beyondtask.training.devices import Precision, choose_precision, claim_device, place

BATCH_SIZE = 64
GPU_BATCH_PIXELS, LARGEST_GPU_BATCH = 256 * 224**2, 2048
SMALLEST_SCALE = 0.01  # of the mean one, so that a feature that is all but dead is not blown up


def run(work: Work) -> dict[str, Any]:
    device, task = claim_device(work), work.task
    network: nn.Module = nn.Flatten()
    precision, size = Precision(device, "float32"), BATCH_SIZE
    if "backbone" in task.inputs:
        network = backbone = Backbone.fetched(task.input("backbone"), task.settings["input_size"])
        precision = choose_precision(work, device)
        if device.type == "cuda":
            size = min(GPU_BATCH_PIXELS // math.prod(backbone.size), LARGEST_GPU_BATCH)
    network = place(network, device).eval()

    def features(batch: Tensor) -> Tensor:
        with precision():
            return network(batch).float()

    with Resumable(work) as kept:
        state = dict(kept.state)
        for split in ("train", "test"):
            images = read_split(task.input("data"), split, device, resident=False)
            np.save(work.out / f"{split}_labels.npy", images.labels.cpu().numpy())
            if (ties := f"{split}_ties.npy") in task.input("data").record["files"]:
                shutil.copyfile(task.input("data").file(ties), work.out / ties)
            path, start = kept.folder / f"{split}_features.npy", int(state.get(split, 0))
            for done, rows in _extract(features, images, start, size, path, task.name):
                state[split] = np.array(done)
                if split == "train":
                    _add_to_sums(state, rows)
                kept.save_if_due(state)
    np.save(work.out / "standardisation.npy", _mean_and_scale(state))
    return {"dim": len(state["origin"])}


def _add_to_sums(state: dict[str, np.ndarray], rows: np.ndarray) -> None:
    """Taken about the first sample, so that a large offset does not swamp the variance."""
    origin = state.setdefault("origin", rows[0].astype(float))
    powers = np.array([((rows - origin) ** power).sum(0) for power in (1, 2)])
    state["powers"] = state.get("powers", 0) + powers


def _mean_and_scale(state: dict[str, np.ndarray]) -> np.ndarray:
    shift, square = state["powers"] / state["train"]
    std = np.sqrt((square - shift**2).clip(min=0))
    scale = std.clip(min=SMALLEST_SCALE * std.mean() or 1)
    return np.stack([state["origin"] + shift, scale]).astype(np.float32)


@torch.inference_mode()
def _extract(
    features: Callable[[Tensor], Tensor],
    images: Labelled,
    done: int,
    size: int,
    path: Path,
    name: str,
) -> Iterator[tuple[int, np.ndarray]]:
    """Each batch after the rows that are `done`, once it is written, with their new number."""
    if done == len(images):
        return
    batches = _on_host(features(batch) for batch, _ in images.batches(size, done))
    first = next(batches)
    with (
        row_writer(path, np.float32, (len(images), first.shape[1])) as write,
        tqdm(desc=name, total=len(images), initial=done, leave=False, disable=None) as bar,
    ):
        for rows in chain([first], batches):
            if not np.isfinite(rows).all():
                raise InputError(f"{name} are not finite; check the backbone's weights.")
            write(done, rows)
            done += len(rows)
            bar.update(len(rows))
            yield done, rows


def _on_host(batches: Iterable[Tensor]) -> Iterator[np.ndarray]:
    """Each only once the next is queued, so that a GPU works while the host writes."""

    def sent(rows: Tensor) -> tuple[Tensor, torch.cuda.Event | None]:
        copy = rows.to("cpu", non_blocking=True)
        return copy, torch.cuda.current_stream().record_event() if rows.is_cuda else None

    for (copy, arrival), _ in pairwise(chain(map(sent, batches), [(torch.empty(0), None)])):
        if arrival:
            arrival.synchronize()
        yield copy.numpy()
