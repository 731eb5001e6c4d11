from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, norm

from beyondtask.methods import fewshot
from beyondtask.methods.fewshot import draw_episodes, ncm_accuracy


def samples(seed, sizes, dim=4):
    random = np.random.default_rng(seed)
    positions = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    features = random.normal(size=(len(sizes), dim))[positions]
    return features + random.normal(size=features.shape), 7 * positions - 3


@given(
    seed=st.integers(0, 10**6),
    sizes=st.lists(st.integers(7, 20), min_size=4, max_size=6),
    shape=st.tuples(st.integers(2, 4), st.integers(1, 3), st.integers(1, 4)),
    centred=st.booleans(),
    normalize=st.booleans(),
)
def test_each_episode_is_scored_as_a_loop_would(seed, sizes, shape, centred, normalize):
    (features, labels), (ways, shots, queries) = samples(seed, sizes), shape
    center = np.arange(4.0) if centred else None
    found = ncm_accuracy(features, labels, *shape, 20, seed, center, normalize)
    x = features - center if centred else features
    x = x / np.linalg.norm(x, axis=1, keepdims=True) if normalize else x
    for rows, accuracy in zip(draw_episodes(labels, *shape, 20, seed).numpy(), found, strict=True):
        assert len(set(rows.ravel())) == ways * (shots + queries)
        assert len(set(labels[rows[:, 0]])) == ways
        assert (labels[rows] == labels[rows[:, :1]]).all()
        means = x[rows[:, :shots]].mean(1)
        right = [
            np.linalg.norm(means - x[query], axis=1).argmin() == way
            for way in range(ways)
            for query in rows[way, shots:]
        ]
        assert accuracy == pytest.approx(np.mean(right))


def test_classes_and_samples_are_uniform_in_every_order_whatever_their_sizes():
    labels = np.repeat([0, 1, 2], [3, 4, 50])
    drawn = draw_episodes(labels, ways=2, shots=1, queries=2, episodes=30_000).numpy()
    ways = Counter(map(tuple, labels[drawn[:, :, 0]]))
    within = Counter(map(tuple, drawn[labels[drawn[:, :, 0]] == 1]))
    assert set(ways) == set(permutations(range(3), 2))
    assert set(within) == set(permutations(range(3, 7), 3))
    assert min(chisquare([*counts.values()]).pvalue for counts in (ways, within)) > 0.01


def test_two_gaussians_give_the_closed_form(device):
    """A query is nearer to its own support s than to t when (s − t)(2q − s − t) > 0."""
    labels = torch.arange(2).repeat(20_000)
    features = 2.0 * labels + torch.randn(40_000, generator=torch.Generator().manual_seed(0))
    one, other = norm.cdf(2 / 2**0.5), norm.cdf(2 / 6**0.5)
    found = ncm_accuracy(features[:, None].to(device), labels, ways=2, episodes=20_000)
    assert found.device.type == device
    assert found.mean().item() == pytest.approx(one * other + (1 - one) * (1 - other), abs=0.008)


def test_episodes_depend_on_the_seed_and_on_neither_batches_nor_an_offset(monkeypatch):
    features, labels = samples(0, [30] * 6)
    features = features.astype(np.float32)
    usual = ncm_accuracy(features, labels, episodes=200)
    assert not usual.equal(ncm_accuracy(features, labels, episodes=200, seed=1))
    monkeypatch.setitem(fewshot.VALUES_PER_BATCH, "cpu", 1000)
    assert usual.equal(ncm_accuracy(features, labels, episodes=200))
    assert (usual - ncm_accuracy(features + 3000, labels, episodes=200)).abs().mean() < 1e-3


def test_identical_features_score_chance():
    found = ncm_accuracy(np.ones((100, 3)), np.arange(100) % 5, center=np.ones(3), normalize=True)
    assert found.unique().tolist() == [0.2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ways": 4}, "4 ways need 4 classes, and the labels have 3"),
        ({"shots": 5}, r"class 4 has 17 sample\(s\), and 5 shot\(s\) with 15 queries need 20"),
        ({"ways": 1}, "ways must be a whole number of at least 2"),
        ({"queries": 0}, "queries must be"),
        ({"episodes": 1.5}, "episodes must be"),
        ({"center": True}, r"the mean to subtract, of shape \(4,\)"),
        ({"center": [np.nan] * 4}, "center must be finite"),
    ],
)
def test_an_impossible_request_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ncm_accuracy(*samples(0, [30, 17, 25]), **{"ways": 2} | options)
