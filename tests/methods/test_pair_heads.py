from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from beyondtask.methods import dual_logistic, pairwise_logistic
from beyondtask.methods.separability import PairHeads

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def blobs(seed, sizes, dim, labels=None):
    rng = np.random.default_rng(seed)
    positions = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    features = rng.normal(size=(len(sizes), dim))[positions] + rng.normal(size=(sum(sizes), dim))
    return features, positions if labels is None else np.asarray(labels)[positions]


def oracle(features, labels, pair, C, solver="newton-cholesky", tol=1e-12):
    rows = np.isin(labels, pair)
    exact = LogisticRegression(alpha=1 / C, solver=solver, tol=tol, max_iter=1000)
    return exact.fit(features[rows], labels[rows])


@given(
    seed=st.integers(0, 10**6),
    sizes=st.lists(st.integers(1, 30), min_size=2, max_size=4),
    dim=st.integers(1, 12),
    C=st.sampled_from([0.01, 1.0, 100.0]),
)
def test_heads_are_scikit_learns(seed, sizes, dim, C):
    features, labels = blobs(seed, sizes, dim, labels=[-4, 0, 7, 1000])
    heads = PairHeads.fit(features, labels, C=C, tolerance=1e-7)
    for pair, weight, bias in zip(heads.pairs, heads.weight, heads.bias, strict=True):
        expected = oracle(features, labels, pair, C)
        np.testing.assert_allclose(weight, expected.coef_[0], atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(bias, expected.intercept_[0], atol=1e-3, rtol=1e-4)


def test_errors_on_digits_agree_with_scikit_learn(device):
    features, labels = load_digits(return_X_y=True)
    (train, test), (known, truth) = np.split(features, [900]), np.split(labels, [900])
    pairs = list(combinations(range(10), 2))

    def theirs(**options):
        errors = []
        for pair in pairs:
            positive = oracle(train, known, pair, 0.1, **options).predict(test) == pair[1]
            wrong = [positive[truth == i].mean() + (~positive[truth == j]).mean() for i, j in pairs]
            errors.append([min(error, 2 - error) / 2 for error in wrong])
        return np.array(errors)

    def ours(dtype, **options):
        x = torch.tensor(features, dtype=dtype, device=device)
        return PairHeads.fit(x[:900], known, C=0.1, **options).separation(x[900:], truth).errors

    exact = theirs()
    np.testing.assert_allclose(ours(torch.float64, tolerance=1e-8), exact, atol=1e-12)
    # Either side's default tolerance moves a few samples that lie on a boundary.
    their_default = theirs(solver="lbfgs", tol=1e-4)
    assert np.abs(ours(torch.float32) - exact).mean() < np.abs(their_default - exact).mean()


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-3, 0), (255, 0), (1, 1000), (np.logspace(-2, 3, 6), 5)]
)
def test_float32_heads_hold_their_tolerance_in_any_units(scale, offset):
    features, labels = blobs(0, [200, 20, 90], 6)
    features = (features * scale + offset).astype(np.float32)
    heads = PairHeads.fit(features, labels)
    for pair, weight in zip(heads.pairs, heads.weight.numpy(), strict=True):
        expected = oracle(features.astype(float) - offset, labels, pair, 1.0).coef_[0]
        assert np.linalg.norm(weight - expected) <= 0.01 * np.linalg.norm(expected)


def test_constant_features_leave_the_log_odds_in_the_bias():
    heads = PairHeads.fit(np.ones((40, 3), np.float32), [0] * 10 + [1] * 30)
    np.testing.assert_allclose(heads.weight, 0, atol=1e-6)
    np.testing.assert_allclose(heads.bias, np.log(3), atol=1e-4)


def test_a_head_depends_on_neither_its_chunk_nor_other_classes(monkeypatch):
    features, labels = blobs(1, [20] * 5, 4)
    together = PairHeads.fit(features, labels, tolerance=1e-8)
    alone = PairHeads.fit(features[labels >= 3], labels[labels >= 3], tolerance=1e-8)
    torch.testing.assert_close(alone.weight[0], together.weight[-1], atol=1e-5, rtol=0)
    monkeypatch.setattr(pairwise_logistic, "HEADS_PER_CHUNK", 3)
    chunked = PairHeads.fit(features, labels, tolerance=1e-8)
    torch.testing.assert_close(chunked.weight, together.weight, atol=1e-5, rtol=0)


def test_inputs_are_left_alone_and_may_be_any_view():
    features, labels = blobs(2, [9, 9], 3)
    frozen = features[::-1].copy()
    frozen.flags.writeable = False
    tensor = torch.tensor(features, requires_grad=True)
    expected = PairHeads.fit(tensor, labels).weight
    np.testing.assert_array_equal(tensor.detach(), features)
    torch.testing.assert_close(PairHeads.fit(frozen[::-1], labels).weight, expected)


def test_running_out_of_iterations_warns():
    with pytest.warns(RuntimeWarning, match="had not converged"):
        PairHeads.fit(*blobs(0, [30, 30], 10), max_iterations=1)


@pytest.mark.parametrize(
    ("features", "labels", "options", "message"),
    [
        ([1.0, 2.0], [0, 1], {}, r"shape \(samples, dim\)"),
        ([[1.0], [2.0]], [0], {}, r"not \(2, 1\) and \(1,\)"),
        ([[1.0], [2.0]], [0.0, 1.0], {}, "labels must be integers"),
        ([[1.0], [2.0]], ["a", "b"], {}, "expected numbers"),
        ([[1.0], [2.0]], [3, 3], {}, "at least two classes"),
        ([[1.0], [np.nan]], [0, 1], {}, "row 1, column 0 is nan"),
        ([[1.0], [2.0]], [0, 1], {"C": 0}, "C must be"),
    ],
)
def test_bad_training_data_is_refused(features, labels, options, message):
    with pytest.raises(ValueError, match=message):
        PairHeads.fit(features, labels, **options)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        ([[1.0, 0.0]], [2], "expected 1 features"),
        ([[1.0], [1.0]], [2, 3], r"not fitted on the labels \[3\]"),
        ([[1.0]], [2], r"there is none of \[5\]"),
    ],
)
def test_bad_held_out_data_is_refused(features, labels, message):
    with pytest.raises(ValueError, match=message):
        PairHeads.fit([[0.0], [1.0]], [2, 5]).separation(features, labels)


@given(
    seed=st.integers(0, 10**6),
    sizes=st.lists(st.integers(1, 8), min_size=2, max_size=5),
    C=st.sampled_from([0.001, 1.0, 100.0]),
    rank=st.sampled_from([1, 3, 40]),
)
def test_heads_of_small_classes_come_from_the_dual_and_are_scikit_learns(seed, sizes, C, rank):
    features, labels = blobs(seed, sizes, rank)
    features = features @ np.random.default_rng(seed).normal(size=(rank, 40)) + 3
    assert dual_logistic.suits(torch.tensor(sizes), 40)
    heads = PairHeads.fit(features, labels, C=C, tolerance=1e-6)
    for pair, weight, bias in zip(heads.pairs, heads.weight, heads.bias, strict=True):
        expected = oracle(features, labels, pair, C)
        np.testing.assert_allclose(weight, expected.coef_[0], atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(bias, expected.intercept_[0], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (255, 0), (1, 1000), (0, 1)])
def test_many_float32_heads_hold_their_tolerance_and_score_as_their_weights(scale, offset, device):
    features, labels = blobs(0, [3, 4] * 15, 32)
    features = (features * scale + offset).astype(np.float32)
    heads = PairHeads.fit(torch.tensor(features, device=device), labels)
    weight, bias = heads.weight.cpu().double().numpy(), heads.bias.cpu().numpy()
    for row in range(0, 435, 29):
        expected = oracle(features.astype(float) - offset, labels, heads.pairs[row], 1.0).coef_[0]
        assert np.linalg.norm(weight[row] - expected) <= 0.01 * np.linalg.norm(expected)
    positives = (features @ weight.T + bias >= 0).T @ np.eye(30)[labels]
    found = heads.separation(torch.tensor(features, device=device), labels).positives
    assert np.mean(found != positives) < 0.002
