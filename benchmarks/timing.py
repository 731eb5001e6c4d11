"""Time two ways of doing one thing, in turns, so that a drift in speed reaches both alike."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Self


@dataclass(frozen=True)
class Measured:
    """Medians, in seconds. The ratio is the median over rounds of the baseline's time to ours."""

    ours: float
    peak_mb: float  # of the process, or on the GPU, before the baseline's first turn
    baseline: float | None = None
    ratio: float | None = None
    per_step: "Measured | None" = None  # a training step, against the compiled baseline

    @classmethod
    def of(cls, ours: Sequence[float], baseline: Sequence[float], peak_mb: float) -> Self:
        ratios = [theirs / own for own, theirs in zip(ours, baseline, strict=True)]
        return cls(median(ours), peak_mb, median(baseline), median(ratios))


def race(
    ours: Callable[[], Any],
    baseline: Callable[[], Any],
    rounds: int,
    *,
    warm_up: int = 0,
    repeats: tuple[float, float] = (1, 1),
) -> tuple[Measured, Any, Any]:
    """The times, divided by how many `repeats` of the work a call holds, and the last results."""
    own_times, their_times, peak = [], [], 0.0
    for _ in range(warm_up + rounds):
        seconds, own = timed(ours)
        own_times.append(seconds / repeats[0])
        peak = peak or peak_megabytes()
        seconds, theirs = timed(baseline)
        their_times.append(seconds / repeats[1])
    return Measured.of(own_times[warm_up:], their_times[warm_up:], peak), own, theirs


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    started = now()
    result = function()
    return now() - started, result


def now() -> float:
    """Once the GPU, if one is in use, has caught up."""
    if gpu := _gpu():
        gpu.synchronize()
    return time.perf_counter()


def peak_megabytes() -> float:
    if gpu := _gpu():
        return gpu.max_memory_allocated() / 1e6
    return _megabytes(resource.getrusage(resource.RUSAGE_SELF))


def command(module: str, *arguments: object) -> tuple[Measured, str]:
    """The time of `python -m module`, the peak of the largest process under it, and its output."""
    started, words = time.perf_counter(), [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(words)} failed:\n{output}")
    return Measured(time.perf_counter() - started, _megabytes(usage)), output


def agree(what: str, gap: float, tolerance: float) -> None:
    print(f"  {what}: a gap of {float(gap):.2g}, of {tolerance:.2g} allowed", file=sys.stderr)
    if not gap <= tolerance:
        raise RuntimeError(f"ours and the baseline disagree on {what}")


def _megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def _gpu() -> Any:
    torch = sys.modules.get("torch")  # importing it would add to every peak
    return torch.cuda if torch and torch.cuda.is_initialized() else None
