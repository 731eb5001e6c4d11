"""What a job says of itself while it runs: for `beyondtask status`, and for a budget's accounts."""

import os
import platform
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, RLock, Thread
from typing import Any, Self

import psutil

from beyondtask.errors import InputError
from beyondtask.pipeline.work import Work
from beyondtask.store.records import read_json, write_json

BEAT_SECONDS = 10
SILENT_SECONDS = 120  # after which a job is taken for dead. Shared disks show a change late.
SUFFIX = ".pulse"
KILLED = "its job ended without a word: it was killed, crashed, or ran out of memory or time"


def is_process_running(pid: int) -> bool:
    """Return False for a process that has exited, even if its parent has not yet reaped it."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Heartbeat:
    attempts: list[list[float]] = field(default_factory=list)  # when each began, and was last heard
    ended: bool = False
    # By folder, the tasks that it has started and not finished: their `seconds` and `history`.
    running: dict[str, dict[str, Any]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)  # why, by folder
    host: str = ""
    process: int = 0
    was_stopped: bool = False  # by a signal, as before a time limit

    @classmethod
    def read(cls, path: Path) -> Self:
        """An empty one if there is none. Nothing rests on it that is worth stopping for."""
        try:
            return cls(**read_json(path))
        except (OSError, InputError):
            return cls()

    @property
    def is_alive(self) -> bool:
        gone = self.host == platform.node() and not is_process_running(self.process)
        return not self.ended and not gone and time.time() - self.heard < SILENT_SECONDS

    @property
    def heard(self) -> float:
        return self.attempts[-1][1] if self.attempts else 0

    def seconds(self, first_attempt: int = 0) -> float:
        return sum(heard - began for began, heard in self.attempts[first_attempt:])


class HeartbeatWriter:
    def __init__(self, spec: Path) -> None:
        self._path, self._lock = spec.with_suffix(SUFFIX), RLock()
        attempts = [*Heartbeat.read(self._path).attempts, [time.time()] * 2]
        self._heartbeat = Heartbeat(attempts, host=platform.node(), process=os.getpid())
        self._works: dict[str, Work] = {}

    @contextmanager
    def kept_up(self) -> Iterator[None]:
        stop = Event()

        def beat() -> None:
            while not stop.wait(BEAT_SECONDS):
                self._write()

        def die(number: int, _: object) -> None:
            """Those that train have a handler of their own, which saves them first."""
            self.stopped()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

        self._write()
        (thread := Thread(target=beat, daemon=True)).start()
        handler = signal.signal(signal.SIGTERM, die)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, handler)
            stop.set()
            thread.join()
            self._heartbeat.ended = True
            self._write()

    def stopped(self) -> None:
        self._heartbeat.was_stopped = True
        self._write()

    def started(self, work: Work) -> Work:
        with self._lock:
            self._works[work.task.folder] = work
        return work

    def finished(self, work: Work) -> None:
        with self._lock:
            self._works.pop(work.task.folder, None)

    def give_up(self, folders: list[str], why: str) -> None:
        """A task keeps the first cause that it is given."""
        with self._lock:
            self._heartbeat.failed = dict.fromkeys(folders, why) | self._heartbeat.failed

    def _write(self) -> None:
        with self._lock, suppress(OSError):  # a full disk is for the run to report
            self._heartbeat.attempts[-1][1] = time.time()
            self._heartbeat.running = {
                folder: {"seconds": work.seconds, "history": list(work.history)}
                for folder, work in self._works.items()
            }
            write_json(self._path, vars(self._heartbeat))
