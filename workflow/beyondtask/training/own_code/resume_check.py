"""Before a run with a user's code starts, see that a checkpoint would hold all that it needs."""

import torch

from beyondtask.errors import InputError, some_of
from beyondtask.training.step import Step

STEPS = 2
ON_A_GPU = 1e-2  # whose kernels add in no fixed order


def check_resuming(step: Step) -> None:
    """Some steps are taken twice: straight on, and as if resumed. No trace is left."""
    state = step.state

    def loss_from(first: int) -> torch.Tensor:
        state.loss_sum.zero_()
        for number in range(first, first + STEPS):
            step.ready(number % step.total)
            step()
        return state.loss_sum.clone()

    start, built = state.snapshot(), state.modules.state_dict().keys()
    loss_from(0)
    saved, shared = state.snapshot(), state.own.shared_numbers()
    straight = loss_from(STEPS)
    if moved := [k for k, v in state.own.shared_numbers().items() if str(shared.get(k)) != str(v)]:
        raise InputError(
            f"your code changes {some_of(moved)}, which belongs to its file or its class. Runs "
            "would share that, and a stopped one would lose it. Keep it on `self` instead."
        )
    state.rewind(start)
    if late := sorted(state.modules.state_dict().keys() - built):
        names = (name.removeprefix("criterion.criterion.") for name in late)
        raise InputError(
            f"your code makes {some_of(names, 3)} only as it trains, so a stopped run could not go "
            "on. Make layers and parameters in `__init__`."
        )
    state.rewind(saved)
    resumed, tolerance = loss_from(STEPS), ON_A_GPU if straight.is_cuda else 1e-6
    state.rewind(start)
    if straight.isfinite() and not resumed.isclose(straight, rtol=tolerance, atol=1e-9):
        raise InputError(
            "from the same state, your code gives two different losses, so one run would have two "
            "results. Draw from `generator`, torch, `np.random` or `random`, and keep what changes "
            "on `self`, as numbers, lists or tensors."
        )
