"""Small trainings, and a recorder that does on a CPU what a CUDA graph does."""

import os
import signal
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.settings.base import Compute
from beyondtask.training.devices import choose_precision
from beyondtask.training.engine import Engine, Evaluation, Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.gpu import capture, replay
from beyondtask.training.loop import Run


def work(folder="runs/settings/code", **compute):
    """In float32, where replayed and plain steps can be compared closely."""
    return Work(
        TaskSpec("run", "", folder, {}), Path(), Compute(**{"precision": "float32"} | compute)
    )


def training(model, criterion, data, recipe, seed, work, **more):
    """Its result is the fields of its `Outcome`."""
    two = data.take(torch.arange(2, device=data.device))[0]
    evaluation = Evaluation(lambda: [model(two)], lambda found: {"output": found.sum().item()})
    feed, precision = ImageFeed(data, recipe, seed), choose_precision(work, data.device)
    return Training(model, criterion, feed, recipe, seed, precision, vars, evaluation, **more)


def result_of(work, build):
    """The engine gives errors as results, and this raises them."""
    for _, result in Engine([work], build).results():
        if isinstance(result, Exception):
            raise result
    return result


def train(*parts, **more):
    return result_of(parts[-1], lambda _: training(*parts, **more))


def terminate_after(monkeypatch, steps):
    """Send SIGTERM once that many steps are taken. The list that this gives grows with them."""
    taken = []

    def count(run):
        run.state.step += 1
        taken.append(None)
        if len(taken) == steps:
            os.kill(os.getpid(), signal.SIGTERM)
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(Run, "_count_step", count)
    return taken


class CpuRecorder(TorchDispatchMode):
    """A replay runs no Python of the function's: the same operations, on the same memory."""

    def __init__(self, generators=()):
        super().__init__()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            call = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
            self.calls.append((operation, *call))
        return result

    def record(self, function):
        self.calls = calls = []
        with self:
            result = function()

        @torch.no_grad()
        def again():
            for operation, args, kwargs, outputs in calls:
                if operation.namespace != "profiler":
                    found = tree_leaves(operation(*args, **kwargs))
                    for kept, new in zip(tree_leaves(outputs), found, strict=True):
                        if isinstance(kept, torch.Tensor) and kept.data_ptr() != new.data_ptr():
                            kept.copy_(new)
            return result

        return again


def replay_on_cpu(patch, recorder=CpuRecorder):
    """`patch` is `setattr`, or monkeypatch's."""
    patch(capture, "RECORDING_DEVICES", {"cpu", "cuda"})
    patch(replay, "Recorder", recorder)
