import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity, cross_entropy, gumbel_softmax

from beyondtask.methods.fierce import FeatureEntropy

SIMILARITIES = {
    "cosine": lambda r, a: cosine_similarity(r, a, dim=0),
    "dot": lambda r, a: r @ a,
    "euclidean": lambda r, a: -(r - a).square().sum(),
}


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def similarities(entropy, features):
    similarity, anchors = SIMILARITIES[entropy.similarity], entropy.anchors.to(features)
    return torch.stack([torch.stack([similarity(r, a) for a in anchors]) for r in features])


@given(
    st.sampled_from(list(SIMILARITIES)), st.integers(1, 30), st.integers(2, 9), st.integers(0, 99)
)
def test_the_hard_count_is_eq_33(similarity, batch, anchors, seed):
    entropy = FeatureEntropy(3, anchors, similarity, seed=seed)
    features = torch.randn(batch, 3, generator=seeded(seed), dtype=torch.float64)
    counts = Counter(similarities(entropy, features).argmax(1).tolist())
    expected = -sum(n / batch * math.log2(n / batch) for n in counts.values())
    assert entropy.hard(features).item() == pytest.approx(expected)
    assert 0 <= entropy(features, seeded()) <= math.log2(min(batch, anchors)) + 1e-9


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_value_and_gradient_are_those_of_torchs_straight_through_gumbel_softmax(similarity):
    entropy = FeatureEntropy(3, 4, similarity, scale=0.7, temperature=0.5)
    features = torch.randn(80, 3, generator=seeded(), dtype=torch.float64, requires_grad=True)
    torch.manual_seed(1)
    shares = gumbel_softmax(0.7 * similarities(entropy, features), tau=0.5, hard=True).mean(0)
    expected, found = -(shares * shares.log2()).sum(), entropy(features, seeded(1))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(h, features) for h in (found, expected)))


@pytest.mark.parametrize("dim", [1, 2, 64, 512])
def test_the_defaults_see_a_collapse(dim, device):
    entropy = FeatureEntropy(dim).to(device)
    spread = 3 * torch.randn(200, dim, generator=seeded()).to(device)
    collapsed = [*(point.expand(200, dim) for point in spread[:20]), torch.zeros_like(spread)]
    assert entropy(spread, seeded()) > 5.3
    assert max(entropy(features, seeded()) for features in collapsed) < 2.6
    assert {entropy.hard(features).item() for features in collapsed} == {0}


def test_unscaled_cosines_do_not_see_it():
    entropy, spread = FeatureEntropy(64, scale=1), torch.randn(200, 64, generator=seeded())
    assert entropy(spread[0].expand(200, 64), seeded()) > entropy(spread, seeded()) - 0.1


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_awkward_features_give_a_finite_value_and_a_bounded_gradient(similarity, dtype, device):
    entropy = FeatureEntropy(8, similarity=similarity).to(device)
    features = torch.cat([-entropy.anchors[:5], 1e3 * entropy.anchors[:5], 0 * entropy.anchors[:5]])
    features = features.to(dtype).requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        value = entropy(features, seeded())
    value.backward()
    assert value == entropy(features.float(), seeded())
    assert value.dtype == torch.float32
    assert features.grad.abs().max() < 100


def test_features_that_are_not_finite_are_not_hidden():
    features = torch.tensor([[1.0, 2.0], [math.nan, 0.0]])
    assert FeatureEntropy(2)(features).isnan()
    assert FeatureEntropy(2).hard(features).isnan()


@pytest.mark.parametrize("dim", [1, 32])
def test_the_gradient_spreads_features_that_have_all_but_collapsed(dim):
    entropy, generator = FeatureEntropy(dim), seeded()
    features = (1 + 0.01 * torch.randn(64, dim, generator=generator)).requires_grad_()
    optimizer, before = torch.optim.Adam([features], 0.05, maximize=True), entropy.hard(features)
    for _ in range(150):
        optimizer.zero_grad()
        entropy(features, generator).backward()
        optimizer.step()
    assert before < 1.1
    assert entropy.hard(features) > 4


def test_each_one_dimensional_feature_gets_a_gradient():
    features = torch.tensor([0.3, 2.0, 7.0], requires_grad=True)
    FeatureEntropy(1)(features, seeded()).backward()
    assert features.grad.abs().min() > 1e-5


def test_the_defaults_raise_the_entropy_without_stalling_the_classifier():
    def trained(weight):
        torch.manual_seed(0)
        x = torch.randn(512, 8)
        y = (x[:, 0] * x[:, 1] > 0).long()
        body = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU())
        head, entropy = torch.nn.Linear(64, 2), FeatureEntropy(64)
        optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], 0.01)
        for rows in torch.randint(512, (200, 64)):
            optimizer.zero_grad()
            features = body(x[rows])
            (cross_entropy(head(features), y[rows]) - weight * entropy(features)).backward()
            optimizer.step()
        return (head(body(x)).argmax(1) == y).float().mean(), entropy.hard(body(x))

    (_, plain), (accuracy, regularised) = trained(0), trained(0.3)
    assert accuracy > 0.95
    assert regularised > plain + 0.5


def test_anchors_are_fixed_seeded_and_leave_the_global_generator_alone():
    before = torch.get_rng_state()
    entropy = FeatureEntropy(1, 10, span=(0, 10))
    entropy(torch.ones(3), seeded())
    assert torch.equal(torch.get_rng_state(), before)
    assert entropy.anchors.floor().flatten().sort().values.tolist() == list(range(10))
    assert (list(entropy.parameters()), list(entropy.state_dict())) == ([], ["anchors"])
    assert torch.equal(entropy.anchors, FeatureEntropy(1, 10, span=(0, 10)).anchors)
    assert not torch.equal(entropy.anchors, FeatureEntropy(1, 10, seed=1, span=(0, 10)).anchors)


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({"dim": 1, "similarity": "cosine"}, (2, 1), "only its sign"),
        ({"similarity": "cos"}, (2, 4), "not 'cos'"),
        ({"anchors": 1}, (2, 4), "anchors ≥ 2"),
        ({"scale": 0}, (2, 4), "scale must be positive"),
        ({"temperature": math.nan}, (2, 4), "temperature must be positive"),
        ({"span": (1, 0)}, (2, 4), "low < high"),
        ({}, (4,), r"\(batch, 4\), not \(4,\)"),
        ({}, (2, 5), r"\(batch, 4\), not \(2, 5\)"),
        ({}, (0, 4), r"not \(0, 4\)"),
    ],
)
def test_bad_arguments_are_named(options, shape, message):
    with pytest.raises(ValueError, match=message):
        FeatureEntropy(**{"dim": 4} | options)(torch.ones(shape))
