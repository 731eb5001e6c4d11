"""`protocol: released` against the numbers that the author's own code gave on `cases`.

They came from github.com/raphael-baena/Local-Mixup (84ee255) and FIERCE-repo (b238e21), whose
functions were called on the same inputs, weights and draws, in double precision where they train.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from beyondtask.claims.thesis import _plan
from beyondtask.methods.fewshot import ncm_accuracy
from beyondtask.methods.geometry import histogram_entropy
from beyondtask.methods.lipschitz import lipschitz_lower_bound
from beyondtask.models.named import body_of
from beyondtask.models.normalise import Normalise
from beyondtask.studies.fierce import released
from beyondtask.studies.mixup.spirals.job import compensated_recipe
from beyondtask.studies.mixup.spirals.points import two_spirals
from beyondtask.studies.mixup.spirals.released import released_loss
from beyondtask.training.contract import Training
from beyondtask.training.criteria.named import criterion_of
from beyondtask.training.feeds import Feed
from beyondtask.training.optimisation import Sgd
from beyondtask.training.settings import Recipe
from beyondtask.training.stacked import PADDING
from beyondtask.training.step import Step
from tests.author import cases

HIS = json.loads(Path(__file__).with_name("numbers.json").read_text())


class Given(Feed):
    def __init__(self, batches):
        super().__init__(torch.device("cpu"), 1)
        self._batches = iter(batches)

    def batch(self, cursor):
        return next(self._batches)


def length(tensors):
    return math.sqrt(sum(tensor.square().sum().item() for tensor in tensors))


def assert_trains_as_his(his, network, criterion, batches, recipe, **sgd):
    """Each loss, the first gradient, and how far the steps move the weights."""
    before = [weight.detach().clone() for weight in network.parameters()]
    parts = Given(batches), recipe, 0, torch.enable_grad, None
    step, losses = Step(Training(network, criterion, *parts, sgd=Sgd(**sgd))), []
    for number in range(len(batches)):
        step.ready(number)
        step()
        losses.append(step.state.loss_sum.item())
        step.state.loss_sum.zero_()
        if number == 0:
            gradient = length(weight.grad for weight in network.parameters())
    moved = length(now - then for now, then in zip(network.parameters(), before, strict=True))
    assert [*losses, gradient, moved] == pytest.approx(
        [*his["losses"], his["gradient"], his["moved"]], rel=2e-4
    )


@pytest.mark.parametrize("case", HIS["training"])
def test_the_presets_runs_train_as_his_scripts_do(case, monkeypatch):
    name, method = case.split(": ")
    settings, draws = cases.settings_of(name, method), cases.Draws()
    network = cases.network_of(name, settings)
    criterion = criterion_of(settings, network).double()
    if method == "FIERCE" and name != "ages":  # whose anchors are not drawn
        criterion.entropy.anchors.copy_(cases.anchors(name, network.head.in_features))
    recipe = Recipe.model_construct(**settings["recipe"])
    recipe = recipe.model_copy(update={"epochs": cases.STEPS, "decay_epochs": cases.DROP_AFTER})
    monkeypatch.setattr(torch.Tensor, "exponential_", lambda like, **_: draws.waits(like))
    monkeypatch.setattr(torch, "randperm", draws.order)
    monkeypatch.setattr(torch, "rand", draws.noise)
    monkeypatch.setattr(torch, "_sample_dirichlet", lambda *_: torch.tensor([draws.share()]))
    batches = [cases.batch(name, step) for step in range(cases.STEPS)]
    his = HIS["training"][case]
    assert_trains_as_his(his, network, criterion, batches, recipe, **settings.get("sgd", {}))


@pytest.mark.parametrize("epsilon", HIS["spirals"])
def test_the_spirals_train_as_in_his_notebook_with_a_partial_batch_too(epsilon):
    class Criterion(torch.nn.Module):
        def forward(self, *arguments):
            return released_loss(float(epsilon))(*arguments[:-1])

    whole, (x, y, draws) = cases.spiral_batch(30), cases.spiral_batch(11)
    padded = pad(x, (0, 0, 0, 19)), pad(y, (0, 19)), pad(draws, (0, 0, 0, 19), value=PADDING)
    recipe, network = compensated_recipe("released", 0, 3), cases.spiral_network()
    batches = [whole, padded, whole]
    assert_trains_as_his(HIS["spirals"][epsilon], network, Criterion(), batches, recipe)


def test_the_spirals_are_those_of_his_generator():
    x, y = two_spirals("released", 0, mirrored=True)
    assert [*x[y == 0].mean(0), *np.abs(x).mean(0), *x.max(0)] == pytest.approx(HIS["points"])


def test_the_densenet_has_his_size_and_starts_as_large():
    torch.manual_seed(0)
    body, dim = body_of(cases.settings_of("fashion_mnist", "plain")["model"], 1, on_rows=False)
    weights, his = list(body.parameters()), HIS["densenet"]
    assert sum(weight.numel() for weight in weights) + 10 * (dim + 1) == his["parameters"]
    assert length(w for w in weights if w.ndim == 4) == pytest.approx(his["convolutions"], rel=0.01)


def test_spectra_are_scored_as_in_his_notebook():
    features, probabilities, abundances = cases.pixels(1410)
    x, truth = torch.from_numpy(features), torch.from_numpy(abundances)
    head = released.fit_transfer_head(x[:410], truth[:410], seed=0)
    outputs = released.of_spectra(probabilities[:1010], probabilities, abundances.argmax(1))
    ours = {
        "raw_error": released.squared_error(torch.from_numpy(probabilities), truth).item(),
        "transfer_error": released.squared_error(head(x), truth).item(),
        "histogram_entropy": histogram_entropy(released.watched_pixels(features)),
    }
    assert ours | of_outputs(outputs) == pytest.approx(HIS["spectra"], rel=1e-3)


def of_outputs(outputs):
    reliability, information, stability = outputs
    errors = {"ece": reliability.expected_error, "mce": reliability.maximum_error}
    return errors | {"mutual_information": information, "stability": stability}


@pytest.mark.parametrize("sign", HIS["ages"])
def test_ages_are_scored_as_in_his_scripts_and_his_notebook(sign):
    ages, features, logits = cases.faces(int(sign))
    ours = {"threshold": (threshold := released.median(ages))}
    for criterion, blend in released.PLOTTED_BLENDS.items():
        found = released.leaky_recovery(features, ages, threshold, blend)
        ours |= {criterion: found.plotted_error, "least_error": found.least_error}
    ours |= {"blend": found.blend, "entropy": histogram_entropy(features, released.AGE_BINS)}
    probabilities = torch.from_numpy(logits).softmax(1).numpy()
    ours |= of_outputs(released.of_ages(probabilities, (ages > threshold).astype(int)))
    assert ours == pytest.approx(HIS["ages"][sign], rel=1e-4)


@pytest.mark.parametrize("epsilon", HIS["gaps"])
def test_the_lipschitz_bound_is_that_of_his_script(epsilon):
    images, labels = cases.pictures()
    x = Normalise.of({}, _plan("mixup", "lipschitz_released").runs[0].task.settings)(images)
    bound = lipschitz_lower_bound(x, labels, float(epsilon), point_to_segment=True)
    assert 1 / bound == pytest.approx(HIS["gaps"][epsilon], rel=1e-5)


def test_episodes_are_scored_as_in_his_script():
    settings = _plan("fewshot", "cifar_fs_released").runs[1].task.settings
    assert not settings["center"]
    found = ncm_accuracy(*cases.novel_features(), episodes=200, normalize=settings["normalize"])
    assert found.mean().item() == pytest.approx(HIS["one_shot"], rel=1e-6)
