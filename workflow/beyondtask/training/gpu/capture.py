"""Before a run starts, find the fastest way to take its steps that works. No trace is left."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from beyondtask.pipeline.work import Work
from beyondtask.training.gpu import compilation
from beyondtask.training.gpu.replay import Evaluate, Mismatch, Replay
from beyondtask.training.gpu.tape import obstacle, taped
from beyondtask.training.own_code.resume_check import check_resuming
from beyondtask.training.step import Step

log = logging.getLogger(__name__)

RECORDING_DEVICES = {"cuda"}


class Steps(NamedTuple):
    take: Callable[[], None]
    evaluate: Evaluate
    check: Callable[[], None] = lambda: None  # that replays still agree with plain steps


def fastest_steps(step: Step, work: Work) -> Steps:
    """`work.notes` say how they go."""
    work.notes = {"replayed": False, "compiled": False, "batch_parts": step.parts}
    if work.distrusted:
        work.notes["why_not_replayed"] = work.distrusted
    if step.state.own.modules and not step.state.step:
        check_resuming(step)
    if step.training.feed.device.type not in RECORDING_DEVICES and not work.compute.compile:
        return Steps(step, partial(_evaluate, step))
    start = step.state.snapshot()
    ways = _fastest(step, work)
    step.state.rewind(start)
    return ways


def _fastest(step: Step, work: Work) -> Steps:
    training, evaluate = step.training, partial(_evaluate, step)
    trials = 0, step.total // 2, step.total - 1  # whose rates and temperatures differ most
    evaluation = training.evaluation
    to_record = evaluate if evaluation and not evaluation.reads_disk else None
    replay = work.compute.replay and training.feed.device.type in RECORDING_DEVICES

    def warm_up() -> None:
        step.ready(0)
        step()

    warm_up()  # cuDNN picks its kernels, and the optimiser makes its state
    why_not = work.setbacks.unrecordable.get(work.task.name, "")
    if replay and not why_not:
        why_not = _obstacle(step, to_record, trials)
    if compilation.is_wanted(training, work, step.total, replayed=replay and not why_not):
        work.notes["compiled"] = compilation.fuse(training, warm_up)
    if replay and not why_not:
        try:
            recorded = Replay(step, to_record, trials)
            work.notes |= {"replayed": True, "replay_gap": recorded.gap}
            return Steps(recorded.take_step, recorded.evaluate or evaluate, recorded.check_again)
        except Mismatch as mismatch:
            why_not = str(mismatch)
    if why_not:
        log.warning("%s trains without replay, and so more slowly: %s.", work.task.name, why_not)
        work.notes["why_not_replayed"] = why_not
    return Steps(step, evaluate)


def _obstacle(step: Step, evaluate: Evaluate | None, trials: Sequence[int]) -> str:
    """Found here, it has a clear name and spares a recording that would leave CUDA unusable."""
    tapes, own = [], step.state.own
    for number in (trials[0], trials[-1]):
        step.ready(number)
        before = own.on_host() if own.modules else None
        tapes.append(taped(step))
        if before and before != own.on_host():
            return obstacle(*tapes) or "its Python changes an attribute or draws from NumPy"
    return obstacle(*tapes) or (obstacle(taped(evaluate)) if evaluate else "")


@torch.no_grad()
def _evaluate(step: Step) -> Sequence[Tensor]:
    step.state.modules.eval()
    return step.training.evaluation.compute() if step.training.evaluation else ()
