from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from beyondtask.methods import certificates
from beyondtask.methods.certificates import exact_radius, interval_radius, is_robust

MOST = 4


def network(seed, sizes):
    random = np.random.default_rng(seed)
    layers = [(random.normal(size=(b, a)), random.normal(size=b) / 2) for a, b in pairwise(sizes)]
    x = random.normal(size=sizes[0])
    return layers, x, int(logits(layers, torch.tensor(x)).argmax())


def logits(layers, x):
    for number, (weight, bias) in enumerate(layers):
        x = (x.relu() if number else x) @ torch.tensor(weight).T + torch.tensor(bias)
    return x


def least_lead(layers, x, label, radius):
    """Over every corner, random points, and projected gradient descent from all of those."""
    corners = torch.tensor([*product([-1.0, 1.0], repeat=len(x))])
    inside = 2 * torch.rand(300, len(x), generator=torch.Generator().manual_seed(0)) - 1
    moves, least = torch.cat([corners, inside]).double().requires_grad_(), np.inf
    for step in range(25):
        scores = logits(layers, torch.tensor(x) + radius * moves)
        leads = scores[:, label] - scores.index_fill(1, torch.tensor(label), -np.inf).amax(1)
        least = min(least, leads.min().item())
        [slope] = torch.autograd.grad(leads.sum(), moves)
        moves = (moves - 0.4 * 0.85**step * slope.sign()).clamp(-1, 1)
    return least


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), sizes=st.sampled_from([(2, 5, 3), (4, 4, 4, 2), (2, 3, 3, 3)]))
def test_no_perturbation_breaks_a_certificate_and_the_exact_one_is_tight(seed, sizes):
    layers, x, label = network(seed, sizes)
    [by_intervals] = interval_radius(layers, x[None], np.array([label]), MOST)
    exact = exact_radius(layers, x, label, MOST, steps=9)
    assert exact >= by_intervals > 0
    assert min(least_lead(layers, x, label, radius) for radius in (by_intervals, exact)) > 0
    if exact < MOST - 0.05 and len(x) == 2:
        assert least_lead(layers, x, label, exact + 0.02) <= 0


def test_the_program_alone_proves_all_that_intervals_do_and_more(monkeypatch):
    cases = [network(seed, (3, 5, 5, 3)) for seed in range(8)]
    radii = [interval_radius(layers, x[None], np.array([y])).item() for layers, x, y in cases]
    monkeypatch.setattr(
        certificates,
        "interval_margins",
        lambda _, x, y, r: np.where(np.arange(3) == y, np.inf, -1)[None],
    )
    assert all(is_robust(*case, 0.999 * radius) for case, radius in zip(cases, radii, strict=True))
    assert (
        sum(is_robust(*case, 1.2 * radius) for case, radius in zip(cases, radii, strict=True)) > 4
    )


def test_a_linear_classifier_has_its_closed_form_and_a_wrong_answer_no_radius():
    layers, x, label = network(0, (5, 2))
    [(weight, bias)] = layers
    expected = abs(np.diff(weight @ x + bias).item()) / abs(weight[0] - weight[1]).sum()
    found = interval_radius(layers, np.stack([x, x]), np.array([label, 1 - label]), MOST)
    assert found.tolist() == pytest.approx([expected, 0], abs=1e-6)
    assert exact_radius(layers, x, label, MOST) == pytest.approx(expected, abs=1e-3)


def test_an_undecided_program_is_no_certificate():
    layers, x, label = network(0, (20, 40, 40, 2))
    with pytest.raises(TimeoutError):
        is_robust(layers, x, label, 0.05, time_limit=1e-9)
