"""The training loop."""

import csv
import logging
import math
from collections.abc import Iterator
from threading import Event
from typing import Any

from beyondtask.errors import KEPT
from beyondtask.pipeline.work import Interrupted, Work
from beyondtask.training.checkpoints import Checkpoints
from beyondtask.training.contract import Outcome, Training
from beyondtask.training.gpu.capture import Steps, fastest_steps
from beyondtask.training.gpu.replay import Evaluate
from beyondtask.training.saved_model import keep
from beyondtask.training.step import Step
from beyondtask.training.streams import GpuStream, Stream

log = logging.getLogger(__name__)

STEPS_PER_TURN = 8  # before the other runs on its device get theirs


class Run:
    """A training under way. It carries on from the checkpoint of `work`, if there is one."""

    def __init__(self, training: Training, work: Work, stop: Event, parts: int = 1) -> None:
        self.training, self.work, self._stop = training, work, stop
        device, self._step = training.feed.device, Step(training, parts)
        self.state, self.steps = self._step.state, self._step.total
        self._checkpoints = Checkpoints(work, device)
        stream = GpuStream if device.type == "cuda" else Stream
        self._stream = stream(device, training.seed, flush_denormals=training.flush_denormals)
        with self._stream.entered():
            self._checkpoints.resume(self.state)  # first, as it replaces the optimiser's tensors
            work.history = self.state.history
            self._turns = self._loop(fastest_steps(self._step, work))
        self._checkpoints.start_clock()

    def advance(self) -> bool | None:
        """Take a turn. False means that it is waiting, and None that the training is over."""
        with self._stream.entered():
            return next(self._turns, None)

    def _loop(self, steps: Steps) -> Iterator[bool]:
        state, feed = self.state, self.training.feed
        while state.step < self.steps and not self._diverged:
            self._step.seek(state.step)
            taken = state.step % feed.steps_per_epoch
            for left in reversed(range(feed.steps_per_epoch - taken)):
                self._step.stage(state.step)
                steps.take()
                self._count_step()
                if left == 0:
                    yield from self._end_epoch(steps.evaluate)
                    told = ", ".join(
                        f"{key} {value:.4g}" for key, value in state.history[-1].items()
                    )
                    log.info("%s: %s", self.work.task.title, told)
                if left % STEPS_PER_TURN == 0:
                    yield from self._stream.end_turn()
                if self._stop.is_set() or self._checkpoints.is_due(state):
                    steps.check()  # so that nothing is saved of a replay that went wrong
                    yield from self._save()
                if state.step >= self.steps:  # `cluster_check` ends its runs early
                    break
        steps.check()
        yield from self._stream.drain()  # `finish` works outside the stream

    def _count_step(self) -> None:
        self.state.step += 1

    @property
    def _diverged(self) -> bool:
        history = self.state.history
        return bool(history) and not math.isfinite(history[-1]["loss"])

    def _end_epoch(self, evaluate: Evaluate) -> Iterator[bool]:
        state, steps = self.state, self.training.feed.steps_per_epoch
        epoch, evaluation = state.step // steps, self.training.evaluation
        evaluation = evaluation if evaluation and epoch >= evaluation.first_epoch else None
        computed = evaluate() if evaluation else ()
        yield from self._stream.drain()
        row = {
            "epoch": epoch,
            "loss": state.loss_sum.item() / steps,
            "rate": self._step.rate(state.step - 1),
        }
        if evaluation:
            row |= yield from self._stream.aside(evaluation.measure, *(t.cpu() for t in computed))
            if key := evaluation.keep_best:
                earlier = (one.get(key, math.nan) for one in state.history)
                if row[key] > max(filter(math.isfinite, earlier), default=-math.inf):
                    state.modules["best"].load_state_dict(self.training.model.state_dict())
        state.history.append(row)
        state.loss_sum.zero_()

    def _save(self) -> Iterator[bool]:
        stopping, step = self._stop.is_set(), self.state.step
        yield from self._stream.drain()
        yield from self._stream.aside(self._checkpoints.write, *self._checkpoints.copy(self.state))
        if stopping:
            raise Interrupted(f"{self.work.task.title} stopped at step {step}; it is saved. {KEPT}")

    def finish(self) -> dict[str, Any]:
        """Write epochs.csv, and let the job make its result."""
        self.state.optimizer.zero_grad()
        self.state.modules.eval()
        if "best" in self.state.modules:
            self.training.model.load_state_dict(self.state.modules["best"].state_dict())
        history = self.state.history
        with (self.work.out / "epochs.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, history[-1] if history else (), lineterminator="\n")
            writer.writeheader()
            writer.writerows(history)
        result = self.training.finish(Outcome(history, self._diverged))
        if self.work.task.keeps_weights and not result["diverged"]:
            keep(self.training.model, self.work)
        return result
