"""What keeps a user's code repeatable, whichever generator it draws from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from beyondtask.own_code import plugins


def seed_numpy_and_python(seed: int) -> None:
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextmanager
def seeded_on_host(seed: int) -> Iterator[None]:
    """Seed the global generators of torch on the CPU, NumPy and Python, for a block."""
    of_numpy, of_python = np.random.get_state(), random.getstate()
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        seed_numpy_and_python(seed)
        try:
            yield
        finally:
            np.random.set_state(of_numpy)
            random.setstate(of_python)


def imported(identifier: str) -> Any:
    """Only a job's first run imports it, so what it draws or seeds must not reach that run."""
    with seeded_on_host(0):
        return plugins.load(identifier)
