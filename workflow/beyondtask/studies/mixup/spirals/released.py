"""The loss and the batch sizes of the author's notebook on the spirals."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import cross_entropy

from beyondtask.training.stacked import PADDING, RunLoss

BATCH_SIZES = {
    0: 20,
    0.6: 241,
    1: 103,
    1.5: 50,
    2: 33,
    2.5: 25,
    3: 22,
    3.5: 20,
    4: 20,
    math.inf: 20,
}


def released_loss(epsilon: float) -> RunLoss:
    """It has two faults. The scores pass through a softmax before the cross-entropy's own. And the
    weights scale the batch's mean loss, so every pair is mixed, however long it is.
    """

    def loss(model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, draws: Tensor) -> Tensor:
        is_real = (draws[:, 0] < PADDING).to(x.dtype)

        def mean(values: Tensor) -> Tensor:
            return (is_real * values).sum() / is_real.sum()

        if epsilon == 0:
            return mean(cross_entropy(model(x).softmax(1), y, reduction="none"))
        # The padding ends a batch and sorts last, so no real point has it for a partner.
        partners, share = draws[:, 0].argsort(), draws[0, 1]
        chances = model(x[partners].lerp(x, share)).softmax(1)
        theirs, own = (cross_entropy(chances, z, reduction="none") for z in (y[partners], y))
        return mean((x - x[partners]).norm(dim=1) <= epsilon) * mean(theirs.lerp(own, share))

    return loss
