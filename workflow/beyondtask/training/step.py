"""One training step, as a function of tensors on the device and of nothing else."""

from copy import deepcopy

import torch
from torch import nn

from beyondtask.models.own_code import seed_numpy_and_python
from beyondtask.training.contract import Training
from beyondtask.training.feeds import at
from beyondtask.training.generators import CRITERION, global_generator, mixed_seed, own_generator
from beyondtask.training.optimisation import forget_momentum, learning_rate, make_optimizer
from beyondtask.training.state import TrainingState


class Step:
    def __init__(self, training: Training, parts: int = 1) -> None:
        """A batch that is cut into `parts` needs less memory, and gives the same gradient."""
        self.training, self.parts, feed = training, parts, training.feed
        self.total = training.recipe.epochs * feed.steps_per_epoch
        modules = nn.ModuleDict({"model": training.model, "criterion": training.criterion})
        optimizer = make_optimizer(modules, training.recipe, feed.device, training.sgd)
        if training.evaluation and training.evaluation.keep_best:
            modules["best"] = deepcopy(training.model)  # here, a checkpoint keeps it
        generators = feed.generators | {
            "criterion": own_generator(feed.device, training.seed, CRITERION),
            "dropout": global_generator(feed.device),
        }
        loss_sum = torch.zeros((), device=feed.device)
        self.state = TrainingState(modules, optimizer, generators, loss_sum)
        self._cursor = torch.zeros(1, dtype=torch.long, device=feed.device)
        self._rates = optimizer.param_groups[0]["lr"].new_zeros(feed.steps_per_epoch)

    def rate(self, step: int) -> float:
        return learning_rate(self.training.recipe, step, self.total)

    def seek(self, step: int) -> None:
        """Make `step` the next one. This holds to the end of its epoch."""
        epoch, first = divmod(step, len(self._rates))
        rates = [self.rate(step - first + later) for later in range(len(self._rates))]
        self._rates.copy_(torch.tensor(rates, dtype=self._rates.dtype))
        self._cursor.fill_(first)
        if self.training.sgd.restarts and step and self.rate(step) < self.rate(step - 1):
            forget_momentum(self.state.optimizer)
        self.training.feed.start_epoch(epoch, first)
        self.state.modules.train()

    def ready(self, step: int) -> None:
        """All that the host does before one step, taken out of its order."""
        self.seek(step)
        self.stage(step)

    def stage(self, step: int) -> None:
        """A user's code may draw from NumPy or Python. Seeded at each step, they need no saving."""
        self.training.feed.stage()
        if self.state.own.modules:
            seed_numpy_and_python(mixed_seed(self.training.seed, CRITERION, step))

    def __call__(self) -> None:
        training, state = self.training, self.state
        for group in state.optimizer.param_groups:
            group["lr"].copy_(at(self._cursor, self._rates))
        state.optimizer.zero_grad()
        batch = training.feed.batch(self._cursor)
        whole = self.parts == 1
        for part in [batch] if whole else zip(*(t.chunk(self.parts) for t in batch), strict=True):
            with training.precision():
                loss = training.criterion(training.model, *part, state.generators["criterion"])
            if not whole:
                loss = loss * (len(part[0]) / len(batch[0]))
            loss.backward()
            state.loss_sum += loss.detach()
        state.optimizer.step()
        self._cursor += 1
