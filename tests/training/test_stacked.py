import copy
import math
from functools import partial

import pytest
import torch
from torch import nn

from beyondtask.methods.mixup import LocalMixup
from beyondtask.models.mlp import mlp
from beyondtask.pipeline.work import Interrupted
from beyondtask.training.criteria.stacked_mixup import run_loss
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import Stack, stack_training
from tests.training.support import result_of, terminate_after, work

NETWORK = partial(mlp, 2, 7, 5, 3)
LOSS = run_loss(LocalMixup("threshold", epsilon=1.5))
RECIPE = Recipe(
    epochs=3, batch_size=10, optimizer="adamw", learning_rate=0.01, schedule="constant", warmup=0
)
PROBE = torch.linspace(-1, 1, 10).view(5, 2)


def samples(seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(30, 2, generator=generator), torch.randint(3, (30,), generator=generator)


def train_stack(stack, samples, seeds):
    result_of(work(), lambda own: stack_training(stack, LOSS, samples, RECIPE, seeds, own, dict))


def trained(seeds, poisoned=None, device="cpu"):
    x, y = (torch.stack(part).to(device) for part in zip(*map(samples, seeds), strict=True))
    if poisoned is not None:
        x[poisoned] = math.nan
    train_stack(stack := Stack(NETWORK, seeds), (x, y), seeds)
    return stack(PROBE.to(device).expand(len(seeds), -1, -1)).detach()


def test_a_run_does_not_depend_on_its_stack_even_if_another_diverges(device):
    together = trained([3, 5, 8], poisoned=0, device=device)
    assert together[0].isnan().all()
    tolerance = 1e-5 if device == "cpu" else 1e-4
    torch.testing.assert_close(together[2], trained([8], device=device)[0], atol=tolerance, rtol=0)
    assert not torch.allclose(together[1], together[2], atol=0.01)


def test_a_stacked_run_takes_the_steps_of_an_ordinary_network():
    batches = []

    class Recorded(Stack):
        def each(self, function, *arguments):
            batches.append([argument[1] for argument in arguments])
            return super().each(function, *arguments)

    stack = Recorded(NETWORK, [3, 5])
    data = tuple(map(torch.stack, zip(samples(3), samples(5), strict=True)))
    train_stack(stack, data, [3, 5])
    assert len(batches) == 9
    first_epoch = torch.cat([x for x, _, _ in batches[:3]])
    assert sorted(first_epoch.tolist()) == sorted(samples(5)[0].tolist())

    torch.manual_seed(5)
    alone = NETWORK()
    optimizer = torch.optim.AdamW(alone.parameters(), 0.01, weight_decay=RECIPE.weight_decay)
    for batch in copy.copy(batches):
        optimizer.zero_grad()
        LOSS(alone, *batch).backward()
        optimizer.step()
    torch.testing.assert_close(stack(PROBE.expand(2, -1, -1))[1], alone(PROBE), atol=1e-5, rtol=0)


def test_a_stack_resumes_exactly(monkeypatch):
    expected, taken = trained([0, 1]), terminate_after(monkeypatch, 5)
    with pytest.raises(Interrupted):
        trained([0, 1])
    assert torch.equal(trained([0, 1]), expected)
    assert len(taken) == 9


def test_batch_norm_is_refused():
    with pytest.raises(ValueError, match="buffers cannot be stacked"):
        Stack(partial(nn.BatchNorm1d, 2), [0])
