import numpy as np
import pytest
import torch
from sklearn.manifold import TSNE, trustworthiness

from beyondtask.analysis.tsne import compute_affinities, compute_gradient, compute_tsne


def make_clusters(sample_count, seed=0):
    random = np.random.default_rng(seed)
    centers = 3 * random.standard_normal((5, 12))
    return centers[np.arange(sample_count) % 5] + random.standard_normal((sample_count, 12))


def compute_kl_divergence(points, affinities):
    kernel = 1 / (1 + (points[:, None] - points).square().sum(2))
    similarities = kernel / (kernel.sum() - len(points))
    return torch.xlogy(affinities, affinities).sum() - (affinities * similarities.log()).sum()


@pytest.mark.parametrize("sample_count", [5, 200])
def test_gradient_matches_autograd(sample_count):
    affinities = compute_affinities(make_clusters(sample_count), perplexity=1.5)
    points = torch.tensor(make_clusters(sample_count, seed=1)[:, :2], requires_grad=True)
    compute_kl_divergence(points, torch.tensor(affinities).double()).backward()
    gradient = compute_gradient(points.detach().float().numpy(), affinities)
    np.testing.assert_allclose(gradient, points.grad, atol=1e-3 * points.grad.abs().max())


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_affinities_have_the_requested_perplexity(scale):
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)  # symmetric, so P is 1/100 of each row
    circle = scale * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    conditional = 100 * torch.tensor(compute_affinities(circle, perplexity=9))
    assert torch.special.entr(conditional).sum(1).exp().numpy() == pytest.approx(9, rel=1e-3)


def test_embedding_is_as_good_as_that_of_scikit_learn():
    features = make_clusters(200)
    reference = TSNE(perplexity=30, random_state=0).fit(features)
    points = compute_tsne(features, perplexity=30)
    affinities = torch.tensor(compute_affinities(features, perplexity=30))
    assert compute_kl_divergence(torch.tensor(points), affinities) < 1.1 * reference.kl_divergence_
    assert (
        trustworthiness(features, points) > trustworthiness(features, reference.embedding_) - 0.01
    )


@pytest.mark.parametrize(
    "features",
    [np.arange(3.0)[:, None], np.repeat(np.eye(3), 50, axis=0), 1e-30 * make_clusters(20)],
    ids=["one dimension", "duplicates", "tiny"],
)
def test_degenerate_features_give_distinct_finite_points(features):
    points = compute_tsne(features.astype(np.float32), perplexity=min(30, len(features) / 3))
    assert np.isfinite(points).all()
    assert len(np.unique(points, axis=0)) >= 3
