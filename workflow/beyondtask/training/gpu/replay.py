"""Record a step and an evaluation as CUDA graphs, and check them against plain ones."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from beyondtask.training.devices import lacks_memory
from beyondtask.training.state import Snapshot
from beyondtask.training.step import Step

Value = TypeVar("Value")
Evaluate = Callable[[], Sequence[Tensor]]

# Some kernels add in no fixed order, so two plain steps differ too. This is relative to how far
# the step moves each kind of tensor. A frozen rate or a wrong batch is off by all of that.
TOLERANCE = 0.1
ROUNDING = 1e-6  # relative to the tensors themselves
EVALUATION_TOLERANCE = 0.01


class Mismatch(Exception):
    """A replay did not do what a plain call does."""


class Unrecordable(Exception):
    """A recording failed or went wrong, which may have left CUDA unusable in this process."""


class Recorder:
    """Its recordings share their memory, so what one gives must be read before the next replay."""

    def __init__(self, generators: Iterable[torch.Generator]) -> None:
        self._generators, self._pool = list(generators), torch.cuda.graph_pool_handle()

    def record(self, function: Callable[[], Value]) -> Callable[[], Value]:
        graph = torch.cuda.CUDAGraph()
        # Torch 2.11 must be told of them. Torch 2.14 finds them itself, and means to drop this.
        for generator in self._generators if hasattr(graph, "register_generator_state") else ():
            with warnings.catch_warnings(action="ignore"):
                graph.register_generator_state(generator)
        # On the stream that will replay it: recordings on one stream share cuBLAS's workspace.
        with torch.cuda.graph(graph, self._pool, torch.cuda.current_stream(), "thread_local"):
            result = function()

        def replay() -> Value:
            graph.replay()
            return result

        return replay


class Replay:
    """A step and an evaluation as recordings, which have agreed with plain calls at `trials`.

    Each of those is the number of a step, which is taken both ways from the same state.
    """

    def __init__(self, step: Step, evaluate: Evaluate | None, trials: Sequence[int]) -> None:
        self._step, self._evaluate, state = step, evaluate, step.state
        self.gap = 0.0  # the largest so far between a replayed step and a plain one
        plain = self._plainly(trials)
        step.seek(trials[0])
        state.optimizer.zero_grad()
        recorder = Recorder(state.generators.values())
        try:
            self.take_step = recorder.record(step)
            self.evaluate = recorder.record(evaluate) if evaluate else None
        except RuntimeError as error:
            if lacks_memory(error):
                raise
            cause = error.__context__ or error  # ending the recording fails too, and says less
            raise Unrecordable(f"recording failed ({str(cause).splitlines()[0]})") from error
        self._compare(trials, *plain)

    def check_again(self) -> None:
        """In mid-training, leaving no trace. What has gone wrong by then may be anywhere in the
        process, so that is abandoned.
        """
        step, state = self._step, self._step.state
        start, trials = state.snapshot(), [min(state.step, step.total - 1)]
        try:
            self._compare(trials, *self._plainly(trials))
        except Mismatch as mismatch:
            raise Unrecordable(f"by step {state.step}, {mismatch}") from None
        except RuntimeError as error:
            if not lacks_memory(error):  # a plain step needs memory beside the recording's
                raise
        state.rewind(start)
        if state.step < step.total:
            step.seek(state.step)

    def _plainly(self, trials: Sequence[int]) -> tuple[list[Snapshot], list[Tensor]]:
        """The state before and after each step, and the evaluation at the end."""
        states = [self._step.state.snapshot()]
        for number in trials:
            self._step.ready(number)
            self._step()
            states.append(self._step.state.snapshot())
        return states, [tensor.clone() for tensor in self._evaluate()] if self._evaluate else []

    def _compare(
        self, trials: Sequence[int], states: list[Snapshot], outputs: list[Tensor]
    ) -> None:
        state = self._step.state
        if state.step and not all(tensor.isfinite().all() for tensor in states[-1].values()):
            return  # it has diverged, and then no two calls agree
        parameters = {f"module/{name}" for name, _ in state.modules.named_parameters()}
        for number, before, after in zip(trials, states, states[1:], strict=False):
            state.rewind(before)
            self._step.ready(number)
            self.take_step()
            self.gap = max(self.gap, _gap(before, after, state.export()[0], parameters))
        if self.evaluate:
            state.rewind(states[-1])
            for plain, replayed in zip(outputs, self.evaluate(), strict=True):
                if not _distance([plain], [replayed]) <= EVALUATION_TOLERANCE * _norm([plain]):
                    raise Mismatch("a replayed evaluation differs from a plain one")


def _gap(before: Snapshot, plain: Snapshot, replayed: Snapshot, parameters: set[str]) -> float:
    kinds = defaultdict(list)
    for name in plain:
        kind = "weights" if name in parameters else re.split(r"[/.]", name)[-1]
        kinds[kind].append(name)
    largest = 0.0
    for kind, names in kinds.items():
        start, expected, found = ([one[n] for n in names] for one in (before, plain, replayed))
        gap = _distance(expected, found)
        if gap and expected[0].is_floating_point():
            gap /= _distance(expected, start) + ROUNDING * _norm(expected) or math.nan
        if not gap <= TOLERANCE:
            raise Mismatch(f"a replayed step differs from a plain one ({kind}, by {gap:.2g})")
        largest = max(largest, gap)
    return largest


def _distance(ones: Sequence[Tensor], others: Sequence[Tensor]) -> float:
    return _norm(one.float() - other for one, other in zip(ones, others, strict=True))


def _norm(tensors: Iterable[Tensor]) -> float:
    return torch.stack([tensor.float().norm() for tensor in tensors]).norm().item()
