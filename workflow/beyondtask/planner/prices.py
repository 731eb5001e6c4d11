"""How long tasks will take, and what to ask a scheduler for."""

import math
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

from beyondtask.pipeline.provenance import cpu_name
from beyondtask.planner.tasks import Cost, Task
from beyondtask.settings.base import USUAL_RUNS_PER_GPU, Compute
from beyondtask.store import older
from beyondtask.store.records import SPEEDS, Stored, settings_folders, siblings

GPU_STAGES = ("features", "train", "probe")
CPU_WORK = "cpu_work"

# Assumed until a task of the same name has finished. Small batches leave a GPU far below its peak.
GPU_GFLOPS = 10_000
CPU_GFLOPS_PER_THREAD = 50  # between what narrow and wide networks reached on an EPYC core
SECONDS_PER_TASK = 2

MAX_DEFAULT_THREADS = 4
BATCH_GFLOP_PER_THREAD = 10  # with less, threads mostly wait for each other

START_SECONDS = 15
BASE_MEMORY_MB = 1500  # Python and torch
CUDA_MEMORY_MB = 4000  # its libraries and the compiler, on the host
CHECKPOINT_MB = 400  # a run's state passes through the host as it is saved
TIMINGS_PER_NAME = 16


@dataclass(frozen=True)
class Estimate:
    seconds: float
    basis: str
    is_measured: bool = False


@dataclass(frozen=True)
class _Timing:
    finished: str
    hardware: str
    seconds_per_gflop: float
    source: str

    @property
    def basis(self) -> str:
        return f"{self.source} on {self.hardware}"


class Estimator:
    def __init__(self, compute: Compute, *, on_cluster: bool) -> None:
        self.compute = compute
        finds_gpu = on_cluster or shutil.which("nvidia-smi") is not None
        wants_gpu = compute.device == "cuda" or (compute.device == "auto" and finds_gpu)
        self.on_gpu = wants_gpu and not compute.fake_gpus
        self.asks_for_gpus = self.on_gpu or compute.fake_gpus
        self._rates: dict[str, _Timing | None] = {}

    def rule(self, task: Task) -> str:
        """Where there are GPUs, work that needs none has a rule of its own, and so a partition."""
        spares_gpu = self.asks_for_gpus and task.stage in GPU_STAGES and not task.wants_gpu
        return CPU_WORK if spares_gpu else task.stage

    def together(self, task: Task) -> int:
        """How many such runs may share a job's device."""
        if not task.trains or self.rule(task) == CPU_WORK:
            return 1
        return self.compute.runs_per_gpu or (USUAL_RUNS_PER_GPU if self.on_gpu else 1)

    def estimate(self, task: Task) -> Estimate:
        rule = self.rule(task)
        on_gpu = self.on_gpu and rule in GPU_STAGES
        if task.stage in GPU_STAGES and (measured := self._measured(task, on_gpu)):
            return Estimate(task.cost.gflop * measured.seconds_per_gflop, measured.basis, True)
        gflops = (
            GPU_GFLOPS if on_gpu else CPU_GFLOPS_PER_THREAD * self.get_thread_count(rule, task.cost)
        )
        basis = f"operation counts at {gflops:,} GFLOP/s on {'a GPU' if on_gpu else 'the CPU'}"
        return Estimate(SECONDS_PER_TASK + task.cost.gflop / gflops, basis)

    def is_charged(self, rule: str) -> bool:
        """Whether its hours count against a budget, which is in GPU-hours where there are GPUs."""
        return not self.on_gpu or rule in GPU_STAGES

    def price(self, task: Task) -> float:
        """The seconds that a budget pays for it, with about its share of a job's start."""
        if not self.is_charged(self.rule(task)):
            return 0
        seconds = self.estimate(task).seconds
        share = min(1, seconds / max(self.compute.pack_seconds, 1)) if task.stage == "train" else 1
        return seconds + share * START_SECONDS

    def get_thread_count(self, rule: str, cost: Cost) -> int:
        """Return `compute.threads` if it is set, or else as many as one batch can keep busy."""
        if rule not in GPU_STAGES:
            return 1
        if self.compute.threads or self.on_gpu:  # beside a GPU they read batches and compile
            return self.compute.threads or MAX_DEFAULT_THREADS
        return min(max(int(cost.batch_gflop / BATCH_GFLOP_PER_THREAD), 1), MAX_DEFAULT_THREADS)

    def resources(
        self, rule: str, seconds: float, costs: Sequence[Cost], together: int = 1
    ) -> dict[str, int]:
        """For the first attempt. Coarse steps keep a spec the same as timings come in."""
        on_gpu = self.on_gpu and rule in GPU_STAGES
        if on_gpu:
            data_mb = 1.5 * max(cost.memory_mb for cost in costs)
            memory_mb = CUDA_MEMORY_MB + data_mb + together * CHECKPOINT_MB
        else:
            memory_mb = 1.5 * together * max(cost.memory_mb + cost.activations_mb for cost in costs)
        return {
            "gpu": int(rule in GPU_STAGES and self.asks_for_gpus),
            "threads": max(self.get_thread_count(rule, cost) for cost in costs),
            "runtime": 15 * math.ceil((3 * seconds / 60 + 5) / 15),
            "mem_mb": 1000 * math.ceil((BASE_MEMORY_MB + memory_mb) / 1000),
        }

    def _measured(self, task: Task, on_gpu: bool) -> _Timing | None:
        """From finished tasks of this name on our hardware, or else from `cluster_check`."""
        if task.name not in self._rates:
            runs, tests = self._timings(task.label), _speed_tests(task.label)
            # Take what was used last: a login node cannot see the GPUs, and `--cores` can leave
            # a job fewer threads than it asks for.
            thread_count = self.get_thread_count(self.rule(task), task.cost)
            cpus = tuple(cpu_name(1 + n) for n in range(thread_count))
            ours = [t for t in runs + tests if t.hardware.startswith("GPU" if on_gpu else cpus)]
            hardware = max(ours, key=lambda t: t.finished).hardware if ours else ""
            runs, tests = ([t for t in some if t.hardware == hardware] for some in (runs, tests))
            found = runs or tests
            rate = median(timing.seconds_per_gflop for timing in found) if found else 0
            self._rates[task.name] = replace(found[0], seconds_per_gflop=rate) if found else None
        return self._rates[task.name]

    def _timings(self, name: str) -> list[_Timing]:
        folders = sorted(self._folders[name], key=lambda folder: folder.stat().st_mtime)
        timings: list[_Timing] = []
        while folders and len(timings) < TIMINGS_PER_NAME:
            for stored in siblings(folders.pop(), skip_damaged=True):
                made, gflop = stored.record["provenance"], stored.record["gflop"]
                if "origin" in made:  # imported, so it says nothing of this machine
                    continue
                if gflop and not stored.result.get("diverged") and older.is_timed_as_today(made):
                    rate, source = made["seconds"] / gflop, "finished runs"
                    timings.append(_Timing(made["finished"], made["hardware"], rate, source))
        return timings

    @cached_property
    def _folders(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for folder in settings_folders():
            by_name[folder.name.rpartition("-")[0]].append(folder)
        return by_name


def _speed_tests(name: str) -> list[_Timing]:
    if not (test := Stored.find_intact(SPEEDS / name)):
        return []
    made, rate = test.record["provenance"], test.result["seconds_per_gflop"]
    return [_Timing(made["finished"], made["hardware"], rate, "`cluster_check`")]
