"""Train the runs of a job: as many at once as suit its device, each with a fate of its own."""

import logging
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from threading import Event
from typing import Any, TypeVar

from beyondtask.data.feeding.labelled import resident_bytes
from beyondtask.errors import KEPT, InputError
from beyondtask.pipeline.distrust import take_plain_path_if_distrusted
from beyondtask.pipeline.work import FreshProcess, Interrupted, Work
from beyondtask.settings.base import USUAL_RUNS_PER_GPU
from beyondtask.training.contract import Evaluation, Outcome, Training
from beyondtask.training.devices import device_is_broken, lacks_memory, reserved_bytes, usable_bytes
from beyondtask.training.gpu.replay import Unrecordable
from beyondtask.training.loop import Run

# Jobs import the contract from here, which puts the whole engine in their fingerprints.
__all__ = ["Engine", "Evaluation", "Outcome", "Training"]

log = logging.getLogger(__name__)

Value = TypeVar("Value")
Result = dict[str, Any]
Ended = tuple[Work, Result | Exception]

IDLE_SECONDS = 1e-4
HEADROOM = 1.5  # another run starts if this many times the last one's memory is free


class Engine:
    def __init__(
        self,
        works: Iterable[Work],
        build: Callable[[Work], Training | Result],
        *,
        heeds_check: bool = True,
    ) -> None:
        """`build` may give a result at once, if there is nothing to train. Only `cluster_check`
        itself does not heed what an earlier one found.
        """
        self._heeds_check = heeds_check
        self.runs: dict[Run, int] = {}  # and the GPU bytes of each, without shared samples
        self._works, self._build = iter(works), build
        self._postponed: Work | None = None
        self._parts = 1  # that the batches of the next run are cut into
        self._has_room = True
        self._stop, self._terminated = Event(), False
        self._spoiled: Unrecordable | None = None

    def results(self) -> Iterator[Ended]:
        """Each run's result or error, as it ends. On SIGTERM or Ctrl-C they are all saved."""
        handlers = {n: signal.signal(n, self._terminate) for n in (signal.SIGTERM, signal.SIGINT)}
        try:
            yield from self.fill()
            while self.runs:
                yield from self.advance()
                yield from self.fill()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        self.raise_if_stopped()

    def raise_if_stopped(self) -> None:
        if self._terminated:
            raise Interrupted(f"stopped as asked. {KEPT}")
        if self._spoiled:
            raise FreshProcess

    def fill(self) -> Iterator[Ended]:
        """Start runs while there is room."""
        while self._has_room and not self._stop.is_set():
            work, self._postponed = self._postponed or next(self._works, None), None
            if work is None:
                return
            yield from self._alone(work, partial(self._start, work))

    def advance(self) -> Iterator[Ended]:
        """Give each run a turn. They are charged equal shares of the time."""
        started = time.monotonic()
        turns = {run: self._guarded(run.work, run.advance) for run in self.runs}
        if not any(turns.values()):
            time.sleep(IDLE_SECONDS)
        share = (time.monotonic() - started) / len(turns)
        for run, turn in turns.items():
            run.work.seconds += share
            if not isinstance(turn, bool):
                del self.runs[run]
                self._has_room = True
                if turn is None:
                    yield from self._alone(run.work, run.finish)
                elif not self._spoiled:
                    yield run.work, turn

    def _start(self, work: Work) -> Result | None:
        before, training = reserved_bytes(tidy=True) - resident_bytes(), None
        try:
            if isinstance(training := self._build(work), dict):
                return training
            if self._heeds_check:
                take_plain_path_if_distrusted(work)
            run = Run(training, work, self._stop, self._parts)
        except RuntimeError as error:
            if not lacks_memory(error):
                raise
            self._make_room(work, training, error)
            return None
        self.runs[run], self._parts = reserved_bytes() - resident_bytes() - before, 1
        for other in self.runs:
            together = other.work.notes.get("most_together", 1)
            other.work.notes["most_together"] = max(together, len(self.runs))
        self._has_room = self._another_fits(run)
        return None

    def _another_fits(self, last: Run) -> bool:
        device, wanted = last.training.feed.device, last.work.compute.runs_per_gpu
        if last.work.setbacks.one_at_a_time:
            return False
        if wanted or device.type != "cuda":
            return len(self.runs) < (wanted or 1)
        needed = resident_bytes() + sum(self.runs.values()) + HEADROOM * self.runs[last]
        return len(self.runs) < USUAL_RUNS_PER_GPU and needed < usable_bytes(device)

    def _make_room(self, work: Work, training: object, error: Exception) -> None:
        if self.runs:
            self._has_room = False
        elif (
            isinstance(training, Training)
            and training.divisible
            and self._parts < training.recipe.batch_size
        ):
            self._parts *= 2
            log.info("a batch does not fit in memory, so it is taken in %d parts", self._parts)
        else:
            self._parts = 1
            words = str(error).partition("\n")[0]
            raise InputError(
                f"{work.task.name} does not fit in the memory of this {work.hardware}, so it was "
                "not trained. Use a larger card, or smaller batches or images. "
                "`compute: {replay: false}` saves a little. "
                f"Torch said: {words}"
            ) from None
        self._postponed = work

    def _alone(self, work: Work, action: Callable[[], Result | None]) -> Iterator[Ended]:
        """Do what holds up the other runs, at the expense of this one."""
        started = time.monotonic()
        ended = self._guarded(work, action)
        work.seconds += time.monotonic() - started
        if ended is not None and not (self._spoiled and isinstance(ended, Exception)):
            yield work, ended

    def _guarded(self, work: Work, action: Callable[[], Value]) -> Value | Exception:
        try:
            return action()
        except Unrecordable as error:
            log.warning("%s: %s. The job goes on in a new process.", work.task.name, error)
            work.setbacks.unrecordable[work.task.name] = str(error)
            self._spoiled = error  # kept, because even freeing that recording can be fatal
            self._stop.set()  # the others save themselves, if they still can
            return error
        except Exception as error:
            if not device_is_broken():
                return error
            log.warning("the GPU failed (%s). The job goes on in a new process.", error)
            if self.runs and not work.setbacks.one_at_a_time:  # a fault does not say whose it is
                work.setbacks.one_at_a_time = True
            else:
                work.setbacks.failed[work.task.folder] = f"{work.task.name} failed: {error}"
            raise FreshProcess from error

    def _terminate(self, *_: object) -> None:
        self._terminated = True
        self._stop.set()
