import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from beyondtask.methods.mixup import LocalMixup

GRAPHS = [
    {"graph": "exponential", "alpha": 0.7},
    {"graph": "threshold", "epsilon": 2.5},
    {"graph": "knn", "k": 2},
    {"graph": "complete"},
    {"graph": "constant", "weight": 0.3},
]


def batch(seed=0, size=9, device="cpu"):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Flatten(), nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3))
    return (
        model.to(device),
        torch.randn(size, 2, 2).to(device),
        torch.randint(3, (size,)).to(device),
    )


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def observe(mix, y, points, seed):
    """The partners and λ of one call, read from its mixtures of one-hot inputs."""
    seen = []
    spy = LocalMixup(**vars(mix) | {"embed": lambda _: points})
    spy(lambda x: seen.append(x) or torch.zeros(len(x), 3), torch.eye(len(y)), y, seeded(seed))
    others = seen[0].clone().fill_diagonal_(0)
    return torch.where(others.any(1), others.argmax(1), torch.arange(len(y))), 1 - others.max()


def weight_matrix(x, y, graph, alpha=0, epsilon=0, k=0, weight=1, classes="any"):
    weights = torch.zeros(len(x), len(x))
    for i in range(len(x)):
        distances = [math.dist(x[i].flatten(), other.flatten()) for other in x]
        for j, distance in enumerate(distances):
            weights[i, j] = {
                "exponential": math.exp(-alpha * distance),
                "threshold": distance <= epsilon,
                "knn": sum(other < distance for other in distances) <= k,
            }.get(graph, weight) * (classes in ("any", "same" if y[i] == y[j] else "different"))
    return weights


@given(
    seed=st.integers(0, 999),
    graph=st.sampled_from(GRAPHS),
    classes=st.sampled_from(["any", "same", "different"]),
    normalize=st.booleans(),
)
def test_the_loss_is_equation_7_pair_by_pair(seed, graph, classes, normalize):
    model, x, y = batch(seed)
    partners, share = observe(LocalMixup("complete"), y, x, seed)
    assert sorted(partners.tolist()) == list(range(9))
    weights, soft = weight_matrix(x, y, **graph, classes=classes), one_hot(y, 3).float()
    total, mass = 0.0, 0.0
    for i, j in enumerate(partners):
        output = model((share * x[i] + (1 - share) * x[j])[None])[0]
        target = share * soft[i] + (1 - share) * soft[j]
        total -= (weights[i, j] * target @ output.log_softmax(0)).item()
        mass += weights[i, j].item()
    expected = total / ((mass or 1) if normalize and graph["graph"] != "constant" else 9)
    mix = LocalMixup(**graph, classes=classes, normalize=normalize)
    for targets in (y, soft):
        assert mix(model, x, targets, seeded(seed)).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("pairing", ["weighted", "sampled"])
def test_its_limits_are_plain_training_and_mixup(pairing, device):
    model, x, y = batch(device=device)

    def loss(**graph):
        return LocalMixup(**graph, pairing=pairing)(model, x, y, seeded(1))

    torch.testing.assert_close(loss(graph="threshold", epsilon=0), cross_entropy(model(x), y))
    mixup = loss(graph="complete")
    assert mixup != cross_entropy(model(x), y)
    assert loss(graph="exponential", alpha=0) == mixup
    assert loss(graph="threshold", epsilon=math.inf) == mixup
    assert loss(graph="knn", k=8) == loss(graph="knn", k=99) == mixup
    torch.testing.assert_close(loss(graph="constant", weight=0.3), 0.3 * mixup)


@pytest.mark.parametrize("pairing", ["weighted", "sampled"])
def test_with_no_surviving_pair_nothing_is_mixed_and_nothing_is_learned(pairing):
    model, x, y = batch()
    seen = []
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    loss = LocalMixup("threshold", epsilon=1e-3, classes="different", pairing=pairing)(model, x, y)
    loss.backward()
    assert loss == 0
    assert not any(parameter.grad.any() for parameter in model.parameters())
    assert torch.equal(seen[0], x)


def test_weights_that_would_underflow_still_give_a_loss():
    model, x, y = batch()
    assert 0 < LocalMixup(alpha=1e4, classes="different")(model, x, y, seeded(0)) < math.inf


@pytest.mark.slow
@pytest.mark.parametrize("graph", GRAPHS[:3])
def test_sampled_partners_follow_the_weights(graph):
    _, x, y = batch(size=5)
    mix, counts = LocalMixup(**graph, pairing="sampled"), torch.zeros(5, 5)
    for seed in range(1500):
        counts += one_hot(observe(mix, y, x, seed)[0], 5)
    weights = weight_matrix(x, y, **graph)
    torch.testing.assert_close(counts / 1500, weights / weights.sum(1, True), atol=0.04, rtol=0)
    assert not counts[weights == 0].any()


@pytest.mark.parametrize("beta", [0.4, 1.0, 4.0])
def test_lambda_follows_its_beta_distribution(beta):
    _, x, y = batch()
    shares = [observe(LocalMixup("complete", beta=beta), y, x, seed)[1] for seed in range(400)]
    assert stats.kstest(shares, stats.beta(beta, beta).cdf).pvalue > 0.01


def test_a_generator_is_the_only_source_of_chance():
    model, x, y = batch()
    mix, before = LocalMixup(alpha=0.1, pairing="sampled"), torch.get_rng_state()
    assert mix(model, x, y, seeded(1)) == mix(model, x, y, seeded(1)) != mix(model, x, y, seeded(2))
    assert torch.equal(before, torch.get_rng_state())


def test_distances_may_be_measured_between_features_and_carry_no_gradient():
    model, x, y = batch()
    scale = torch.tensor(2.0, requires_grad=True)
    loss = LocalMixup(alpha=0.5, embed=lambda inputs: scale * inputs)(model, x, y, seeded(0))
    loss.backward()
    torch.testing.assert_close(loss, LocalMixup(alpha=1.0)(model, x, y, seeded(0)))
    assert scale.grad is None


@pytest.mark.parametrize(
    ("epsilon", "line"), [(math.inf, (-1 / 14, 3 / 7)), (1, (-1 / 17, 39 / 85))]
)
def test_theorem_4_fails_as_the_best_line_depends_on_the_graph(epsilon, line):
    """Over many batches, the gradient of the loss vanishes at the closed-form line."""
    x, y = (torch.tensor(values).repeat(200)[:, None] for values in ([0.0, 1, 3], [0.0, 1, 0]))
    squared = partial(mse_loss, reduction="none")
    mix = LocalMixup("threshold", epsilon=epsilon, loss=squared, normalize=False)

    def mean_loss(coefficients):
        losses = (
            mix(lambda inputs: coefficients[0] * inputs + coefficients[1], x, y, seeded(seed))
            for seed in range(300)
        )
        return sum(losses) / 300

    origin = torch.zeros(2)
    curvature = torch.autograd.functional.hessian(mean_loss, origin)
    best = -torch.linalg.solve(curvature, torch.autograd.functional.jacobian(mean_loss, origin))
    assert best.tolist() == pytest.approx(line, abs=0.005)


@pytest.mark.parametrize("graph", GRAPHS)
def test_one_sample_and_half_precision_work(graph):
    model, x, y = batch()
    assert LocalMixup(**graph)(model, x[:1], y[:1]).isfinite()
    assert LocalMixup(**graph, pairing="sampled")(model.bfloat16(), x.bfloat16(), y).isfinite()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graph": "threshold"}, "threshold graph needs `epsilon`"),
        ({"graph": "treshold"}, "graph must be one of"),
        ({"graph": "complete", "epsilon": 1}, "does not take `epsilon`"),
        ({"alpha": -1}, "alpha must be finite and at least 0"),
        ({"graph": "threshold", "epsilon": math.nan}, "epsilon must be at least 0"),
        ({"graph": "knn", "k": 1.5}, "k must be a whole number"),
        ({"alpha": 1, "beta": 0}, "beta must be positive"),
        ({"alpha": 1, "loss": cross_entropy}, "a value per sample"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        LocalMixup(**arguments)(*batch())


def test_bad_batches_are_refused():
    model, x, y = batch()
    with pytest.raises(ValueError, match=r"not torch.float32 \(9, 2, 2\) and \(8,\)"):
        LocalMixup("complete")(model, x, y[1:])
    with pytest.raises(ValueError, match="floating-point inputs"):
        LocalMixup("complete")(model, x.byte(), y)
    with pytest.raises(ValueError, match="`classes` needs class numbers"):
        LocalMixup("complete", classes="same")(model, x, y.float())


def test_the_effective_share_of_pairs_is_kishs():
    x, y = torch.randn(12, 3, generator=torch.Generator().manual_seed(0)), torch.arange(12) % 2
    distances = torch.pdist(x)
    weights = (-0.7 * distances).exp()
    for mix, expected in (
        (LocalMixup(alpha=0.7), weights.mean() ** 2 / weights.square().mean()),
        (LocalMixup("threshold", epsilon=2), (distances <= 2).float().mean()),
        (LocalMixup("threshold", epsilon=0), 0),
        (LocalMixup("complete", classes="same"), 5 / 11),
    ):
        assert mix.effective_share(x, y) == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.parametrize("normalize", [True, False])
def test_ignored_labels_count_as_in_cross_entropy(normalize):
    torch.manual_seed(0)
    model, x, y = torch.nn.Linear(3, 4), torch.randn(10, 3), torch.tensor([0, -100, 1, -100, 2] * 2)
    mix = LocalMixup("threshold", epsilon=0, normalize=normalize)
    torch.testing.assert_close(mix(model, x, y), torch.nn.functional.cross_entropy(model(x), y))
    assert mix(model, x, torch.full((10,), -100)) == 0
