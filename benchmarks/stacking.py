"""Spiral networks with Local Mixup at ε = 3: as one stack, and one at a time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.jobs import trained, work_on
from benchmarks.timing import Measured, agree, race
from beyondtask.methods.mixup import LocalMixup
from beyondtask.studies.mixup.spirals.job import compensated_recipe, network
from beyondtask.studies.mixup.spirals.points import TRAINING, two_spirals
from beyondtask.training.criteria.stacked_mixup import run_loss
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import Stack, stack_training

NOISE, EPSILON = "released", 3.0
TRAINED_ALONE = 8


def stacked(x: Tensor, y: Tensor, recipe: Recipe) -> Tensor:
    seeds = range(len(x))
    stack, loss = Stack(network, seeds), run_loss(LocalMixup("threshold", epsilon=EPSILON))
    samples = x[:, :TRAINING], y[:, :TRAINING]
    trained(work_on(), lambda work: stack_training(stack, loss, samples, recipe, seeds, work, dict))
    with torch.no_grad():
        return stack(x[:, TRAINING:])


def one_at_a_time(x: Tensor, y: Tensor, recipe: Recipe) -> Tensor:
    scores = []
    for seed, (points, labels) in enumerate(zip(x, y, strict=True)):
        torch.manual_seed(seed)
        model = network().to(x.device)
        optimizer = torch.optim.Adam(model.parameters(), recipe.learning_rate)
        training = TensorDataset(points[:TRAINING].cpu(), labels[:TRAINING].cpu())
        loader = DataLoader(training, recipe.batch_size, shuffle=True, drop_last=True)
        for _ in range(recipe.epochs):
            for batch in loader:
                inputs, targets = (part.to(x.device) for part in batch)
                partners, share = torch.randperm(len(inputs), device=x.device), torch.rand(())
                weights = ((inputs - inputs[partners]).norm(dim=1) <= EPSILON).float()
                outputs = model(share * inputs + (1 - share) * inputs[partners])
                own = cross_entropy(outputs, targets, reduction="none")
                theirs = cross_entropy(outputs, targets[partners], reduction="none")
                losses = share * own + (1 - share) * theirs
                optimizer.zero_grad()
                ((weights * losses).sum() / weights.sum().clamp(min=1)).backward()
                optimizer.step()
        scores.append(model(points[TRAINING:]))
    return torch.stack(scores)


def spirals(device: str, networks: int, epochs: int, rounds: int) -> Measured:
    points, labels = zip(*(two_spirals(NOISE, seed) for seed in range(networks)), strict=True)
    x = torch.tensor(np.stack(points), dtype=torch.float32, device=device)
    y = torch.tensor(np.stack(labels), device=device)
    recipe, few = compensated_recipe(NOISE, EPSILON, epochs), min(TRAINED_ALONE, networks)
    measured, *scores = race(
        lambda: stacked(x, y, recipe),
        lambda: one_at_a_time(x[:few], y[:few], recipe),
        rounds,
        warm_up=device == "cuda",
        repeats=(networks, few),
    )
    own, theirs = ((s.argmax(2) != y[: len(s), TRAINING:]).float().mean(1) for s in scores)
    noise = (own.var() / networks + theirs.var() / few).sqrt().item()
    agree("the mean held-out error", abs(own.mean() - theirs.mean()).item(), 4 * noise)
    return measured
