"""Image files that have a number each instead of a class. They are stored as a single class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beyondtask.data.declared.ties import firsts
from beyondtask.data.reading.image_files import decode_all
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError
from beyondtask.store.hashing import digest

FEWEST_IMAGES = 10


@dataclass(frozen=True)
class Targeted:
    entry: Entry
    target: float
    split: str = ""
    subject: str = ""


def samples_of(images: Sequence[Targeted], wanted: Wanted, notes: Sequence[str]) -> Samples:
    if len(images) < FEWEST_IMAGES:
        raise InputError(f"{len(images)} image(s) have a target, and {FEWEST_IMAGES} are needed.")
    # By content, so that neither file names nor the order of rows change the split.
    images = sorted(images, key=lambda image: (image.split, image.entry.md5, image.target))
    targets = np.array([image.target for image in images], dtype=np.float64)
    if not np.ptp(targets):
        raise InputError(f"every target is {targets[0]:g}, so there is nothing to predict.")
    is_test = np.array([image.split == "test" for image in images])
    subjects = [image.subject for image in images] if images[0].subject else None
    described = [[image.split, image.entry.md5, float(image.target)] for image in images]
    return Samples(
        classes=("images",),
        labels=np.zeros(len(images), dtype=np.int64),
        is_test=is_test if 0 < is_test.sum() < len(images) else None,
        content=digest([described, firsts(subjects).tolist()] if subjects else described),
        read=lambda chosen: decode_all([images[sample].entry for sample in chosen], wanted),
        notes=notes,
        targets=targets,
        subjects=subjects,
        files=[image.entry for image in images],
    )
