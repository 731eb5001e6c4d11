import copy
import logging
import math
from dataclasses import replace
from itertools import combinations

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, softplus

from beyondtask.errors import InputError
from beyondtask.pipeline.work import Interrupted
from beyondtask.training.criteria.pairwise import PairwiseCrossEntropy
from beyondtask.training.devices import choose_precision, claim_device, place
from beyondtask.training.engine import Evaluation
from beyondtask.training.optimisation import learning_rate
from beyondtask.training.settings import Recipe
from tests.training.support import result_of, terminate_after, train, training, work

RECIPE = Recipe(epochs=3, batch_size=50, crop_padding=1, learning_rate=0.01, warmup=0.3)


class Criterion(nn.Module):
    """Cross-entropy that remembers its batches, and can draw noise."""

    def __init__(self, noise=0.0):
        super().__init__()
        self.noise, self.batches = noise, []

    def forward(self, model, x, y, generator):
        self.batches.append(x)
        if self.noise:
            x = x + self.noise * torch.randn(x.shape, generator=generator, device=x.device)
        return cross_entropy(model(x), y)


def network(device="cpu", bias=True):
    torch.manual_seed(0)
    layers = *(nn.Conv2d(c, 4, 3, bias=bias) for c in (1, 4)), nn.BatchNorm2d(4), nn.Dropout(0.2)
    return place(nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 10)), torch.device(device))


@pytest.fixture
def data(digits):
    return digits()


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_the_loop_takes_the_steps_of_a_plain_one(name, data):
    recipe = Recipe(
        epochs=5, batch_size=999, optimizer=name, warmup=0, crop_padding=0, flip=False, momentum=0.8
    )
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 3, 3), nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(64, 10))
    plain = copy.deepcopy(model)
    place(model, torch.device("cpu"))  # fused optimisers must cope with channels-last weights
    outcome = train(model, Criterion(), data, recipe, 0, work())

    if name == "sgd":
        optimizer = torch.optim.SGD(plain.parameters(), 0.1, 0.8, weight_decay=5e-4)
    else:
        optimizer = torch.optim.AdamW(plain.parameters(), 0.1, (0.8, 0.999), weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)
    x, y = data.take(torch.arange(len(data)))
    for row in outcome["history"]:
        loss = cross_entropy(plain(x), y)
        assert row["loss"] == pytest.approx(loss.item(), rel=1e-4)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    assert len(outcome["history"]) == 5
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), atol=1e-3, rtol=0)


def test_the_warm_up_is_linear():
    recipe = Recipe(learning_rate=1, warmup=0.3, schedule="constant")
    assert [learning_rate(recipe, step, 10) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


def test_a_step_schedule_drops_between_epochs():
    recipe = Recipe(epochs=5, learning_rate=1, warmup=0, schedule="step", decay=0.5, decay_epochs=2)
    assert [learning_rate(recipe, step, 10) for step in range(10)] == [1] * 4 + [0.5] * 4 + [
        0.25
    ] * 2


def test_methods_at_one_seed_see_the_same_batches_and_leave_global_chance_alone(data):
    def batches(seed, noise):
        model, criterion = network(), Criterion(noise)
        before = torch.get_rng_state()
        train(model, criterion, data, RECIPE, seed, work())
        assert torch.equal(before, torch.get_rng_state())
        return torch.stack(criterion.batches)

    assert torch.equal(batches(0, noise=0), batches(0, noise=0.1))
    assert not torch.equal(batches(0, noise=0), batches(1, noise=0))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
@pytest.mark.parametrize("stop_at", [1, 3, 5, 9])
def test_a_run_stopped_at_any_step_ends_as_an_uninterrupted_plain_one(
    stop_at, optimizer, digits, replaying, monkeypatch
):
    recipe, data = RECIPE.model_copy(update={"optimizer": optimizer}), digits(replaying)
    # Adam would blow up the rounding in the gradient of a bias before batch norm.
    whole, resumed, stopped = (network(replaying, bias=False) for _ in range(3))
    start = copy.deepcopy(whole.state_dict())
    expected = train(whole, Criterion(0.1), data, recipe, 0, work(replay=False))
    taken = terminate_after(monkeypatch, stop_at)
    with pytest.raises(Interrupted, match=f"at step {stop_at};"):
        train(stopped, Criterion(0.1), data, recipe, 0, first := work())
    outcome = train(resumed, Criterion(0.1), data, recipe, 0, again := work())
    assert len(taken) == 9
    assert first.notes["replayed"]
    assert again.earlier_makers == [first.maker]
    tolerance = 0 if replaying == "cpu" else 1e-4
    assert (whole[0].weight - start["0.weight"]).abs().max() > 20 * 1e-4
    torch.testing.assert_close(outcome["history"], expected["history"], atol=30 * tolerance, rtol=0)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=tolerance, rtol=0)


def test_the_best_epoch_is_kept_across_a_stop(data, monkeypatch):
    seen, merits = [], iter([1, 3, 2])

    def build(own):
        def compute():
            seen.append(copy.deepcopy(model.state_dict()))
            return ()

        evaluation = Evaluation(compute, lambda: {"merit": next(merits)}, keep_best="merit")
        return replace(training(model, Criterion(), data, RECIPE, 0, own), evaluation=evaluation)

    terminate_after(monkeypatch, 7)
    model = network()
    with pytest.raises(Interrupted):
        result_of(work(), build)
    model = network()
    result_of(work(), build)
    torch.testing.assert_close(model.state_dict(), seen[1], atol=0, rtol=0)
    assert not torch.equal(seen[1]["0.weight"], seen[2]["0.weight"])


@pytest.mark.parametrize("fault", ["truncated", "flipped bit", "other code", "other settings"])
def test_a_damaged_or_foreign_checkpoint_is_named_and_never_used(fault, data, caplog, monkeypatch):
    terminate_after(monkeypatch, 4)
    with pytest.raises(Interrupted):
        train(network(), Criterion(), data, RECIPE, 0, first := work())
    content = bytearray(first.task.checkpoint.read_bytes())
    content[-1] ^= fault == "flipped bit"
    folders = {"other code": "runs/settings/new", "other settings": "runs/new/code"}
    second = work(folders.get(fault, first.task.folder))
    second.task.checkpoint.parent.mkdir(exist_ok=True)
    second.task.checkpoint.write_bytes(content[:-9] if fault == "truncated" else content)
    with caplog.at_level(logging.WARNING):
        train(network(), criterion := Criterion(), data, RECIPE, 0, second)
    assert len(criterion.batches) == 9
    assert str(second.task.checkpoint) in caplog.text


def test_a_loss_that_is_not_finite_stops_the_run(data):
    outcome = train(network(), Criterion(noise=math.inf), data, RECIPE, 0, work())
    assert outcome["diverged"]
    assert len(outcome["history"]) == 1


def test_the_pairwise_loss_scores_each_sample_under_its_own_pairs(device):
    torch.manual_seed(0)
    scores, labels = torch.randn(7, 6), torch.tensor([0, 3, 3, 1, 2, 0, 3])
    expected = [
        softplus(scores[row, head] if label == pair[0] else -scores[row, head])
        for row, label in enumerate(labels)
        for head, pair in enumerate(combinations(range(4), 2))
        if label in pair
    ]
    loss = PairwiseCrossEntropy(4).to(device)(nn.Identity(), scores.to(device), labels.to(device))
    torch.testing.assert_close(loss.cpu(), torch.stack(expected).mean())


def test_the_precision_is_as_asked_and_by_default_lower_only_for_large_networks_on_a_gpu(device):
    on, layer = claim_device(work(device=device)), nn.Linear(2, 2).to(device)
    lower = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    for asked, small, expected in [
        ("auto", False, "bfloat16" if lower else "float32"),
        ("auto", True, "float32"),
        ("float32", False, "float32"),
        *([("bfloat16", True, "bfloat16")] if lower or device == "cpu" else []),
    ]:
        with choose_precision(own := work(precision=asked), on, small=small)():
            assert layer(layer.bias).dtype == getattr(torch, expected)
        assert own.precision == expected


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a usable GPU")
def test_a_granted_gpu_that_does_not_work_is_an_error(monkeypatch):
    assert claim_device(work()).type == "cpu"
    with pytest.raises(InputError, match="this job needs a GPU"):
        claim_device(work(device="cuda"))
    monkeypatch.setenv("SLURM_STEP_GPUS", "0")
    with pytest.raises(InputError, match=r"(?s)SLURM granted this job GPU 0.*fake_gpus: true"):
        claim_device(work())
    assert claim_device(work(fake_gpus=True)).type == "cpu"
