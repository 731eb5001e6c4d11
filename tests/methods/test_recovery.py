"""Reading fine targets from features: transport, the blend, and the transfer head."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from beyondtask.methods.recovery import Recovery, transport
from beyondtask.methods.unmixing import fit_transfer_head, squared_error

few_values = st.lists(st.integers(-4, 4), min_size=1, max_size=9).map(lambda v: np.array(v, float))


@given(few_values, few_values)
def test_transport_matches_ranks_after_repeating_both_sets_to_one_size(features, reference):
    sources = np.sort(features.repeat(len(reference)))
    targets = np.sort(reference.repeat(len(features)))
    expected = [targets[sources == feature].mean() for feature in features]
    np.testing.assert_allclose(transport(features, reference), expected, atol=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_fit_finds_the_sign_and_the_best_blend(sign):
    random = np.random.default_rng(0)
    targets, reference = random.normal(36, 12, (2, 500))
    features = sign * np.tanh((targets + random.normal(0, 8, 500) - 36) / 20)
    means = np.where(sign * features > 0, 45.0, 27.0)

    def error(recovery):
        return np.square(recovery.predict(features, means) - targets).mean()

    found, blends = Recovery.fit(features, means, targets, reference), np.linspace(0, 1, 101)
    assert found.sign == sign
    assert 0 < found.blend < 1
    assert error(found) <= min(error(Recovery(reference, sign, blend)) for blend in blends)


def test_no_blend_beats_the_best_possible_error():
    """Blending an array sorted by target with one sorted by feature would, by leaking."""
    random = np.random.default_rng(0)
    targets = random.normal(36, 12, (3, 20_000))
    features = targets + random.normal(0, 12, targets.shape)  # E[target | feature] leaves 72
    means = np.where(features > 36, 36 + 6.8, 36 - 6.8)
    recovery = Recovery.fit(features[0], means[0], targets[0], targets[1])
    assert 72 < np.square(recovery.predict(features[2], means[2]) - targets[2]).mean() < 85


def test_a_constant_feature_falls_back_on_the_class_mean():
    targets, means = np.array([1.0, 3.0, 5.0, 7.0]), np.array([2.0, 2.0, 6.0, 6.0])
    recovery = Recovery.fit(np.zeros(4), means, targets, targets)
    np.testing.assert_allclose(recovery.predict(np.zeros(4), means), means)


@pytest.mark.parametrize("norm", [1e-3, 1.0, 1e3])
def test_the_transfer_head_finds_a_softmax_layer_whatever_the_features_norm(norm):
    torch.manual_seed(0)
    x = torch.randn(400, 5) * torch.tensor([1, 1, 0.1, 0.01, 0]) + 3
    abundances = ((x - 3) @ (torch.randn(5, 3) * torch.tensor([[1], [1], [9], [99], [1]]))).softmax(
        1
    )
    head = fit_transfer_head(norm * x[:300], abundances[:300])
    assert squared_error(head(norm * x[300:]), abundances[300:]) < 1e-6


def test_dead_features_transfer_to_the_mean_abundances():
    abundances = torch.tensor([[0.9, 0.1], [0.5, 0.5]])
    found = fit_transfer_head(torch.zeros(2, 3), abundances)(torch.zeros(1, 3))
    assert found[0].tolist() == pytest.approx([0.7, 0.3], abs=1e-4)
