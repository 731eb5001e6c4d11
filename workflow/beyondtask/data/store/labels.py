"""What preparing images and preparing a table share."""

import logging
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.declared.inspection import ties_of
from beyondtask.data.declared.settings import Preparation
from beyondtask.data.reading.listing import list_for
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.store.selection import select
from beyondtask.errors import InputError
from beyondtask.store.identifiers import module_of
from beyondtask.store.records import Stored

log = logging.getLogger(__name__)


def load_samples(settings: Preparation, context: dict[str, Any]) -> Samples:
    sources = context["sources"]
    if context["download"]:
        downloaded = Stored.open(context["download"])
        sources = [str(downloaded.file(name)) for name in context["official_files"]]
    wanted = Wanted(
        *(settings.channels, settings.size, context["official_classes"], context["options"]),
        context.get("levels"),
    )
    entries = list_for(settings.format, sources, wanted, context["official_files"])
    samples: Samples = module_of(context["loader"]).load(entries, wanted)
    if samples.content != settings.content:
        raise InputError(
            f"{', '.join(sources)} changed after this job was planned. Run the workflow again."
        )
    return samples


def split_of(
    out: Path, samples: Samples, settings: Preparation, context: dict[str, Any]
) -> dict[str, NDArray[np.int64]]:
    """Sample numbers by split. Their ties are stored, for the jobs that split them further."""
    is_tied = "copies" in context.get("corrected", ()) or samples.subjects is not None
    ties = ties_of(samples, context.get("levels")) if is_tied else None
    chosen = select(samples.labels, samples.is_test, settings, ties)
    for split, rows in chosen.items():
        if ties:
            np.save(out / f"{split}_ties.npy", np.stack([ties.original, ties.cluster])[:, rows])
    return chosen


def write_labels(
    out: Path, samples: Samples, chosen: Mapping[str, NDArray[np.int64]], context: dict[str, Any]
) -> dict[str, Any]:
    """Also shows the counts per class, and returns them for the record."""
    for split, rows in chosen.items():
        np.save(out / f"{split}_labels.npy", samples.labels[rows])
        if samples.targets is not None:
            np.save(out / f"{split}_targets.npy", samples.targets[rows])
    counts = {split: np.bincount(samples.labels[rows]).tolist() for split, rows in chosen.items()}
    listed = zip(samples.classes, counts["train"], counts["test"], strict=True)
    text = ", ".join(f"{name}:\0{train}\0+\0{test}" for name, train, test in listed)
    wrapped = textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ")
    # A warning, because that is the level that reaches the terminal.
    level = logging.INFO if context.get("is_quiet") else logging.WARNING
    log.log(level, "Training + held-out samples of each class:\n%s", wrapped.replace("\0", " "))
    return {"classes": list(samples.classes), **counts}
