"""Job: try a pack of runs as the campaign will train it, against the same runs plain and alone.

Each is cut short and discarded. If the two ways disagree, that kind of card is distrusted.
"""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from beyondtask.errors import InputError
from beyondtask.pipeline import distrust
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.store.identifiers import module_of
from beyondtask.training.devices import caught_up, claim_device
from beyondtask.training.engine import Engine, Training

SECONDS = 5  # for which each way is timed
COMPARED_STEPS = 4  # at least. After many more, rounding alone would set two runs far apart.
# As shares of how far those steps move the weights. Wrong memory or a wrong batch is off by all.
LEAST_TOLERANCE, MOST_TOLERANCE = 0.1, 0.7
ROUNDING_MARGIN = 3  # times what the choice between bfloat16 and float32 changes


@dataclass
class _Tried:
    moves: dict[str, Tensor] = field(default_factory=dict)  # of the weights, by a run's number
    step_seconds: float = math.nan
    run_seconds: float = math.nan
    together: int = 0
    first: Work | None = None


def run(work: Work) -> dict[str, Any]:
    device, tasks = claim_device(work), [TaskSpec(**one) for one in work.task.settings["tasks"]]
    name = tasks[0].name
    if work.setbacks.failed:
        raise InputError(f"{name} cannot be trained on this {work.hardware}.")
    plain = _try(work, device, tasks, SECONDS, distrust.PLAIN_PATH)
    fast = _try(work, device, tasks, SECONDS, {})
    assert fast.first and plain.first
    gap, finding = _largest_gap(plain, fast), ""
    if work.setbacks.one_at_a_time:
        finding = f"the card failed while runs of {name} shared it."
    elif not gap <= LEAST_TOLERANCE and not gap <= _tolerance(work, device, tasks, plain):
        finding = f"the weights of {name} were off by {gap:.0%} of what its steps moved them."
    distrust.note(work.hardware, name, finding)

    notes = fast.first.notes
    ways = [way for way in ("replayed", "compiled") if notes[way]] or ["plain"]
    ways += [fast.first.precision, f"{fast.together} of {len(tasks)} at once"]
    if why := notes.get("why_not_replayed"):
        ways.append(f"NOT REPLAYED: {why}")
    cells = [name, ", ".join(ways), *(f"{1000 * one.step_seconds:,.2f}" for one in (plain, fast))]
    cells += [f"NO ({gap:.2g})" if finding else f"yes ({gap:.2g})"]
    cells += [f"{plain.step_seconds / fast.step_seconds:.2f}x"]
    (work.out / "seen.txt").write_text(f"| {' | '.join(cells)} |\n", encoding="utf-8")
    work.precision, work.notes = fast.first.precision, notes
    return {"seconds_per_gflop": (plain if finding else fast).run_seconds / tasks[0].gflop}


def _tolerance(work: Work, device: torch.device, tasks: Sequence[TaskSpec], plain: _Tried) -> float:
    """Compiled kernels round otherwise, and some networks magnify that."""
    assert plain.first
    other = "float32" if plain.first.precision == "bfloat16" else "bfloat16"
    try:
        rounded = _try(work, device, tasks, 0, distrust.PLAIN_PATH | {"precision": other})
    except InputError:  # this card has no bfloat16
        return LEAST_TOLERANCE
    return min(ROUNDING_MARGIN * _largest_gap(plain, rounded), MOST_TOLERANCE)


def _largest_gap(plain: _Tried, other: _Tried) -> float:
    """A run that diverges the plain way too says nothing of the card."""
    gaps = [
        (other.moves[folder] - move).norm() / move.norm().clamp(min=1e-30)
        for folder, move in plain.moves.items()
        if move.isfinite().all()
    ]
    return torch.stack(gaps).max().item() if gaps else 0


def _try(
    work: Work,
    device: torch.device,
    tasks: Sequence[TaskSpec],
    seconds: float,
    changes: dict[str, Any],
) -> _Tried:
    compute = work.compute.model_copy(update={"checkpoint_seconds": math.inf, **changes})
    with TemporaryDirectory() as scratch:
        unkept = {"continues": None, "keeps_weights": False}
        own = (replace(one, folder=f"{scratch}/{n}", **unkept) for n, one in enumerate(tasks))  # type: ignore[arg-type]
        works = (replace(work, task=task, out=Path(scratch), compute=compute) for task in own)
        return _Pack(works, device).tried(seconds)


class _Pack:
    def __init__(self, works: Iterable[Work], device: torch.device) -> None:
        self._device, self._tried = device, _Tried()
        self._engine = Engine(works, self._build, heeds_check=False)
        self._starts: dict[str, Tensor] = {}

    def tried(self, seconds: float) -> _Tried:
        """The runs that start together are timed. The first of them then outlives the others, as a
        long run would.
        """
        engine = self._engine
        _raise_any(engine.fill())
        if engine.runs:
            self._time(seconds)
        while engine.runs:
            self._end_those_compared()
            self._advance()
            _raise_any(engine.fill())
        engine.raise_if_stopped()
        return self._tried

    def _build(self, work: Work) -> Training | dict[str, Any]:
        if isinstance(training := module_of(work.task.module).build(work), dict):
            return training
        self._starts[_name(work)] = _weights(model := training.model)
        return replace(training, finish=lambda _: self._note_move(work, model))

    def _time(self, seconds: float) -> None:
        engine, tried, runs = self._engine, self._tried, list(self._engine.runs)
        start_seconds, started = fmean(run.work.seconds for run in runs), caught_up(self._device)
        while any(_name(run.work) not in tried.moves for run in engine.runs):
            self._advance()
        taken = 0
        if seconds and all(run.state.step < run.steps for run in runs):
            # Anew, without the copying of weights. Or else the runs are too short for that.
            taken, started = sum(run.state.step for run in runs), caught_up(self._device)
            self._advance()
        while engine.runs and time.monotonic() - started < seconds:
            self._advance()
        elapsed = caught_up(self._device) - started
        tried.step_seconds = elapsed / max(1, sum(run.state.step for run in runs) - taken)
        tried.run_seconds = start_seconds + runs[0].steps * tried.step_seconds
        tried.together, tried.first = len(runs), runs[0].work
        _raise_any(engine.fill())

    def _advance(self) -> None:
        """A run's turns end at the same steps whichever way it trains."""
        _raise_any(self._engine.advance())
        for run in self._engine.runs:
            if run.state.step >= COMPARED_STEPS:
                self._note_move(run.work, run.training.model)

    def _end_those_compared(self) -> None:
        first, *others = self._engine.runs
        for run in others or [first]:
            if _name(run.work) in self._tried.moves:
                run.steps = min(run.steps, run.state.step)

    def _note_move(self, work: Work, model: nn.Module) -> dict[str, Any]:
        if _name(work) not in self._tried.moves:
            caught_up(self._device)
            self._tried.moves[_name(work)] = _weights(model) - self._starts.pop(_name(work))
        return {"diverged": False}


def _name(work: Work) -> str:
    return Path(work.task.folder).name


def _weights(model: nn.Module) -> Tensor:
    return torch.cat([one.detach().flatten().float().cpu() for one in model.parameters()])


def _raise_any(ended: Iterable[tuple[Work, object]]) -> None:
    for _, result in list(ended):
        if isinstance(result, Exception):
            raise result
