from functools import partial
from importlib import import_module
from itertools import permutations
from types import SimpleNamespace

import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.flop_counter import FlopCounterMode

from beyondtask.methods.fierce import FeatureEntropy
from beyondtask.methods.mixup import LocalMixup
from beyondtask.models import lenet
from beyondtask.models.classifier import Classifier
from beyondtask.models.normalise import Normalise
from beyondtask.models.plan import plan_network
from beyondtask.models.resnet import body
from beyondtask.models.settings import WithModel
from beyondtask.training.criteria import (
    adamixup,
    confidence,
    cutmix,
    fierce,
    local_mixup,
    manifold_mixup,
    smoothing,
    squared,
    triplet,
)
from beyondtask.training.criteria.mixing import draw


@pytest.fixture
def batch():
    torch.manual_seed(0)
    model = Classifier(Normalise([0.5], [0.25]), *body(1, width=2), 3)
    return model, torch.rand(12, 1, 8, 8), torch.arange(12) % 3


def seeded():
    return torch.Generator().manual_seed(1)


def test_distances_are_between_standardised_inputs(batch):
    criterion = local_mixup.Criterion(batch[0], "inputs", graph="exponential", alpha=0.5)
    torch.testing.assert_close(criterion(*batch, seeded()), LocalMixup(alpha=2.0)(*batch, seeded()))


def test_feature_distances_leave_batch_norm_to_the_training_pass(batch):
    model = batch[0]
    before = model.eval().features(batch[1]).detach()
    criterion = local_mixup.Criterion(model.train(), "features", graph="exponential", alpha=9.0)
    loss = criterion(*batch, seeded())
    assert model.training
    assert model.body[1].num_batches_tracked == 1
    torch.testing.assert_close(
        loss, LocalMixup(alpha=9.0, embed=lambda _: before)(*batch, seeded())
    )


def test_adamixup_adds_its_three_losses_and_mixes_within_its_interval(batch):
    model, x, y = batch
    criterion = adamixup.Criterion(model.eval())
    with torch.no_grad():
        criterion.policy.bias.copy_(torch.tensor([0.2, 0.1, 0.7]).log())
    generator = seeded()
    partners = torch.randperm(12, generator=generator)
    start, width, _ = criterion.policy.bias.softmax(0)
    share = start + width * torch.rand(12, 1, generator=generator)
    assert 0.2 <= share.min() <= share.max() <= 0.3
    mixed = (share * x.flatten(1) + (1 - share) * x[partners].flatten(1)).view_as(x)
    targets = (share * one_hot(y) + (1 - share) * one_hot(y[partners])).detach()
    is_mixed = [criterion.discriminator(model.features(z)).sigmoid() for z in (x, mixed)]
    expected = cross_entropy(model(torch.cat([x, mixed])), torch.cat([one_hot(y), targets]))
    expected -= torch.cat([1 - is_mixed[0], 1 - is_mixed[0], is_mixed[1]]).log().mean()

    loss = criterion(model, x, y, seeded())
    torch.testing.assert_close(loss, expected)
    learned = criterion.policy.bias, criterion.discriminator.weight
    gradients = torch.autograd.grad(loss, learned)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected, learned))
    assert all(gradient.any() for gradient in gradients)


@pytest.mark.parametrize(
    ("parts", "share"), [([0.2, 0.1, 0.7], 1), ([0.001, 0.001, 1], 0), ([1, 0.001, 0.001], 0)]
)
def test_adamixup_says_whether_it_mixes(batch, parts, share):
    criterion = adamixup.Criterion(batch[0])
    with torch.no_grad():
        criterion.policy.bias.copy_(torch.tensor(parts).log())
    assert criterion.effective_share(*batch) == share


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "optimizer_of",
    [partial(torch.optim.SGD, lr=0.1, momentum=0.9), partial(torch.optim.AdamW, lr=0.01)],
    ids=["sgd", "adamw"],
)
def test_adamixup_still_mixes_once_the_classifier_has_learned(optimizer_of, seed):
    digits = load_digits()
    x, y = torch.tensor(digits.images[:, None]).float() / 16, torch.tensor(digits.target)
    torch.manual_seed(seed)
    layers = nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    model = Classifier(Normalise([0.3], [0.38]), nn.Sequential(*layers), 64, 10)
    criterion, generator = adamixup.Criterion(model), torch.Generator().manual_seed(seed)
    optimizer = optimizer_of([*model.parameters(), *criterion.parameters()])
    for rows in torch.randint(len(x), (400, 32)):
        optimizer.zero_grad()
        criterion(model, x[rows], y[rows], generator).backward()
        optimizer.step()
    assert (model(x).argmax(1) == y).float().mean() > 0.9
    assert criterion.effective_share(model, x, y) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "slowdown", "features"), [("lenet5", 10, 84), ("densenet", 1, 384)]
)
def test_the_other_architectures_have_their_planned_size(name, slowdown, features):
    images = SimpleNamespace(is_table=False, size=32, channels=3)
    planned = plan_network(WithModel(model=name), 64, images)
    gflop = planned.gflop / slowdown
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network, dim = import_module(planned.module).body(3)
        assert network.eval()(torch.empty(1, 3, 32, 32)).shape == (1, features) == (1, dim)
        assert counter.get_total_flops() / 1e9 == pytest.approx(gflop, rel=0.03)
        assert network(torch.empty(1, 3, 28, 28)).shape == (1, features)


def test_label_smoothing_gives_sigma_to_the_other_classes_alone():
    logits, identity = torch.tensor([[2.0, 1.0, 0.0]]), torch.nn.Identity()
    loss = smoothing.Criterion(identity, 0.1)(identity, logits, torch.tensor([0]), seeded())
    torch.testing.assert_close(loss, cross_entropy(logits, torch.tensor([[0.9, 0.05, 0.05]])))
    assert loss.item() == pytest.approx(0.5576, abs=1e-4)


def test_the_confidence_penalty_subtracts_the_outputs_entropy(batch):
    model, x, y = batch
    entropy = torch.distributions.Categorical(logits=model(x)).entropy().mean()
    loss = confidence.Criterion(model, 0.4)(*batch, seeded())
    torch.testing.assert_close(loss, cross_entropy(model(x), y) - 0.4 * entropy)


def test_fierce_subtracts_the_features_entropy_at_the_runs_own_anchors(batch):
    model, x, y = batch
    torch.manual_seed(7)
    loss = fierce.Criterion(model, 0.4, anchors=9)(*batch, seeded())
    entropy = FeatureEntropy(16, 9, seed=7)(model.features(x), seeded())
    torch.testing.assert_close(loss, cross_entropy(model(x), y) - 0.4 * entropy)


def test_the_triplet_and_squared_losses_are_their_sums():
    torch.manual_seed(0)
    model, x, y = (
        Classifier(torch.nn.Identity(), torch.nn.Linear(4, 5), 5, 3),
        torch.randn(7, 4),
        torch.arange(7) % 3,
    )
    unit = torch.nn.functional.normalize(model.features(x), dim=1)
    losses = [
        ((unit[a] - unit[p]).norm() - (unit[a] - unit[n]).norm() + 0.2).relu()
        for a, p, n in permutations(range(7), 3)
        if y[a] == y[p] != y[n]
    ]
    own, head = torch.stack(losses).mean(), torch.nn.functional.cross_entropy(model(x), y)
    found = triplet.Criterion(model, margin=0.2)(model, x, y, None)
    torch.testing.assert_close(found, own + head)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, model.body.weight) for loss in (found, own))
    )
    expected = (model(x).softmax(1) - torch.eye(3)[y]).square().sum() / 7
    torch.testing.assert_close(squared.Criterion(model)(model, x, y, None), expected)


@pytest.mark.parametrize("seed", range(8))
def test_cutmix_pastes_one_box_and_weighs_the_labels_by_its_area(seed):
    x, y, seen = torch.arange(6.0).view(6, 1, 1, 1).expand(6, 1, 9, 12), torch.arange(6), []
    logits = torch.randn(6, 6, generator=seeded())
    criterion, generator = cutmix.Criterion(None, 1.0), torch.Generator().manual_seed(seed)
    loss = criterion(lambda images: seen.append(images) or logits, x, y, generator)
    shares = one_hot(seen[0].long().flatten(1), 6).float().mean(1)
    torch.testing.assert_close(loss, cross_entropy(logits, shares))
    pasted = (seen[0] != x).any(0)[0]
    assert pasted.equal(pasted.any(1)[:, None] & pasted.any(0))


def test_manifold_mixup_mixes_at_one_place_and_in_time_at_each(batch):
    model, x, y = batch
    layers, used = [*model.eval().body, model.head], set()
    criterion = manifold_mixup.Criterion(model, 2.0)
    for seed in range(30):
        loss = criterion(model, x, y, torch.Generator().manual_seed(seed))
        partners, share = draw(len(x), 2.0, torch.Generator().manual_seed(seed))
        targets = share * one_hot(y) + (1 - share) * one_hot(y[partners])
        matches = []
        for at in (0, 5, 7, 9, 11, 13):  # the input, the end of each stage, and the features
            hidden = torch.nn.Sequential(*layers[:at])(model.normalise(x))
            logits = torch.nn.Sequential(*layers[at:])(
                share * hidden + (1 - share) * hidden[partners]
            )
            matches += [at] * torch.isclose(loss, cross_entropy(logits, targets), 0, 3e-7).item()
        assert matches
        used |= set(matches[:1])
    assert used >= {0, 5, 7, 9}


def test_in_lenet_it_mixes_before_each_layer_that_resizes_and_never_before_a_relu():
    model = Classifier(Normalise([0.5], [0.5]), *lenet.body(1), 10)
    layers = list(model.body)
    places = manifold_mixup._places(model, layers, torch.rand(2, 1, 32, 32))
    last = [type(layers[at - 1]).__name__ for at in places[1:]]
    assert last == ["ReLU", "MaxPool2d", "ReLU", "MaxPool2d", "Flatten", "ReLU"]
