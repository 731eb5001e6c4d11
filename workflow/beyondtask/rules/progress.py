"""Say how far a local run has come, from what its jobs say of themselves."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

from beyondtask.pipeline.heartbeat import SUFFIX, Heartbeat
from beyondtask.planner.packs import Job, Planner
from beyondtask.rules.messages import say

SECONDS = 20  # between two lines
MOST_NAMED = 2  # runs in a line


class Progress:
    def __init__(self, planner: Planner, jobs: Sequence[Job]) -> None:
        self._jobs = [job for job in jobs if job.stage == "train"]
        self._seconds = {
            spec.folder: planner.estimator.estimate(task).seconds
            for job in self._jobs
            for task, spec in zip(job.tasks, job.spec.tasks, strict=True)
        }
        self._done: set[str] = set()
        self._first: tuple[float, float] | None = None  # a time, and the share that was then done

    def start(self) -> None:
        def watch() -> None:
            while True:
                time.sleep(SECONDS)
                say(self.line(time.monotonic()))

        Thread(target=watch, daemon=True).start()

    def line(self, now: float) -> str:
        """Empty while nothing trains."""
        shares, running = dict.fromkeys(self._done, 1.0), []
        for job in self._jobs:
            left = [task for task in job.spec.tasks if task.folder not in self._done]
            heartbeat = Heartbeat.read(job.spec.path.with_suffix(SUFFIX)) if left else Heartbeat()
            for task in left if heartbeat.attempts else ():
                epochs = task.settings.get("recipe", task.settings).get("epochs", 0)
                if Path(task.folder).is_dir():
                    self._done.add(task.folder)
                    shares[task.folder] = 1
                elif heartbeat.is_alive and task.folder in heartbeat.running:
                    ended = len(heartbeat.running[task.folder]["history"])
                    shares[task.folder] = min(1, ended / epochs) if epochs else 0
                    at = f", epoch {min(ended + 1, epochs)} of {epochs}" if epochs else ""
                    running.append(task.title + at)
        if not running:
            return ""
        share = sum(self._seconds[f] * shares[f] for f in shares) / sum(self._seconds.values())
        counted = f"{len(self._done):,} of {len(self._seconds):,} runs are done"
        more = f"; and {len(running) - MOST_NAMED} more" if running[MOST_NAMED:] else ""
        return f"{counted}{self._left(now, share)}. Now: {'; '.join(running[:MOST_NAMED])}{more}"

    def _left(self, now: float, share: float) -> str:
        """At the pace since the first line, which leaves out the time that starting took."""
        then, before = self._first = self._first or (now, share)
        if share <= before:
            return ""
        minutes = (now - then) * (1 - share) / (share - before) / 60
        amount = f"{math.ceil(minutes)} min" if minutes < 120 else f"{minutes / 60:,.1f} hours"
        return f", and about {amount} left"
