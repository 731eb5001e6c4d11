"""5-way episodes on 20 classes x 600 samples x 512 features, as in CIFAR-FS."""

import torch
from torch import Tensor

from benchmarks.timing import Measured, agree, race
from beyondtask.methods.fewshot import ncm_accuracy

CLASSES, EACH, DIM, WAYS, QUERIES = 20, 600, 512, 5, 15


def one_at_a_time(features: Tensor, labels: Tensor, shots: int, count: int) -> Tensor:
    members = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    truth, accuracies = torch.arange(WAYS).repeat_interleave(QUERIES), []
    for _ in range(count):
        chosen = [members[label] for label in torch.randperm(len(members))[:WAYS].tolist()]
        rows = torch.stack([own[torch.randperm(len(own))[: shots + QUERIES]] for own in chosen])
        means, queries = features[rows[:, :shots]].mean(1), features[rows[:, shots:].flatten()]
        accuracies.append((torch.cdist(queries, means).argmin(1) == truth).float().mean())
    return torch.stack(accuracies)


def episodes(shots: int, count: int, rounds: int) -> Measured:
    torch.manual_seed(0)
    labels = torch.arange(CLASSES).repeat(EACH)
    features = 0.4 * torch.randn(CLASSES, DIM)[labels] + torch.randn(len(labels), DIM)
    measured, own, theirs = race(
        lambda: ncm_accuracy(features, labels, WAYS, shots, QUERIES, count),
        lambda: one_at_a_time(features, labels, shots, count),
        rounds,
    )
    noise = ((own.var() + theirs.var()) / count).sqrt().item()
    agree("the mean accuracy", abs(own.mean() - theirs.mean()), 4 * noise)
    return measured
