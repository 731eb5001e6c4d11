"""Give each job on a machine with several GPUs a card that no other job has."""

import fcntl
import os
import tempfile
from collections.abc import Sequence
from functools import cache
from itertools import count
from pathlib import Path

import torch


@cache
def free_gpu() -> int:
    cards = range(torch.cuda.device_count())
    return take_one([str(torch.cuda.get_device_properties(card).uuid) for card in cards])


def take_one(cards: Sequence[str]) -> int:
    """The position of a card that is ours until this process ends, however it does.

    If there are more jobs than cards, they spread evenly.
    """
    for place in count():
        for position, card in enumerate(cards):
            # Not under results/: these must be on the machine's own disk, and span all folders.
            path = Path(tempfile.gettempdir(), f"beyondtask-{os.getuid()}-{card}-{place}.lock")
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
            else:
                return position
    raise AssertionError("there is always another place")
