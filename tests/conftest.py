import importlib
import os
import sys
from pathlib import Path

# Before NumPy and torch load: test workers share the cores, and rounding follows the thread count.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
import torch
from hypothesis import settings

from tests.training.support import replay_on_cpu

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def pytest_collection_modifyitems(items):
    """The long end-to-end tests start first, so that the others fill the time."""
    first = ("test_slurm.py", "test_run.py")
    items.sort(key=lambda item: (item.path.name not in first, item.path.parent.name != "workflow"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[NO_GPU, pytest.mark.cuda])])
def device(request):
    return request.param


@pytest.fixture
def replaying(device, monkeypatch):
    """A device on which steps are replayed."""
    if device == "cpu":
        replay_on_cpu(monkeypatch.setattr)
    return device


@pytest.fixture
def mine(monkeypatch):
    """Writes a user's modules, and forgets any earlier ones as a new process would."""
    from beyondtask.own_code import definitions
    from beyondtask.planner import tasks
    from beyondtask.store import fingerprints

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.startswith("mine")]:
            del sys.modules[name]
        for cached in (
            definitions._nodes_behind,
            fingerprints.code_of,
            fingerprints._read_plugin,
            tasks._edits,
            tasks._fingerprint,
        ):
            cached.cache_clear()
        importlib.invalidate_caches()

    def write(text, path="mine.py"):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
        forget()

    yield write
    forget()


@pytest.fixture
def drawn(monkeypatch):
    """The figures by name, which are not saved. None may have text that is clipped or covered."""
    from beyondtask.drawing import job
    from tests.drawing.support import faults_of

    found = {}

    def keep(figure, _, name):
        assert not faults_of(figure), name
        found[name] = figure

    monkeypatch.setattr(job, "save", keep)
    return found
