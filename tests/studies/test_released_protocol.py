"""`protocol: released`, against slow forms of what the author's code does."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from beyondtask.data.feeding.augment import augment
from beyondtask.errors import InputError
from beyondtask.methods.recovery import Recovery
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.studies.fierce import released
from beyondtask.studies.fierce.readings import halfway_up, stable_from
from beyondtask.training.stacked import PADDING, _StackFeed
from tests.support import CHECKOUT, DIGITS, complete, learned, project, run_jobs

RELEASED = {"protocol": "released"}
SHORT = {"dataset": "data", "seeds": 1, "width": 2, "recipe": {"epochs": 2, "batch_size": 32}}
TRANSFER = {"kind": "transfer", "ways": 3, "episodes": 100, "methods": {"F": "fierce"}}
TRANSFER["split"] = {"base": [0, 1, 2, 3], "validation": [4, 5, 6], "novel": [7, 8, 9]}
EXPERIMENTS = {
    "spirals": ("mixup", {"kind": "spirals", "epsilons": 1, "epochs": 1, "seeds": 2}),
    "images": ("mixup", SHORT | {"kind": "classification"}),
    "angles": ("fierce", SHORT | {"kind": "continuous", "rotate": 60}),
    "transfer": ("fewshot", SHORT | TRANSFER),
}


def planned(study, experiment, dataset=DIGITS, **compute):
    top = {"subsets": None, study: {"first": experiment}}
    return project(dataset, top | {"compute": {"device": "cpu", "threads": 1} | compute})


def table(study, name):
    return pd.read_csv(f"results/tiny/tables/{study}/first/{name}.csv")


@pytest.fixture(scope="module")
def thesis():
    return {e.name: e.plan for e in Project(CHECKOUT / "config/thesis.yaml").experiments}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_is_replayed_and_makes_its_tables_from_runs_of_its_own(name, replaying):
    study, experiment = EXPERIMENTS[name]
    corrected = {task.folder for task in planned(study, experiment).runs("all")}
    ours = planned(study, experiment | RELEASED, device=replaying)
    run_jobs(ours.jobs("all"))
    assert not corrected & {task.folder for task in ours.runs("all")}
    assert set(table(study, "runs")["status"]) == {"done"}
    for task in filter(lambda task: task.trains, ours.runs("all")):
        assert Stored.open(task.folder).record["provenance"]["training"]["replayed"]
    if name == "spirals":
        assert list(table(study, "errors")["batch_size"]) == [20, 103, 20]
    if name == "images":
        _, mixup, local = learned(table(study, "errors"))["effective_pairs"]
        assert mixup == 100 > local > 99


def test_a_padded_epoch_has_every_point_once_and_its_padding_last():
    x = torch.arange(10.0).view(1, 10, 1)
    feed = _StackFeed(x, x, 4, [0], pads=True)
    feed.start_epoch(0, 0)
    steps = [feed.batch(torch.tensor([step])) for step in range(feed.steps_per_epoch)]
    points, _, draws = (torch.cat(parts, 1)[0] for parts in zip(*steps, strict=True))
    assert (draws[:, 0] == PADDING).tolist() == [False] * 10 + [True] * 2
    assert sorted(points[:10, 0].tolist()) == list(range(10))


def test_one_move_shifts_and_mirrors_a_whole_batch_alike():
    images, generator = torch.rand(1, 3, 8, 8).expand(16, -1, -1, -1), torch.Generator()
    moved = [augment(images, 2, True, generator, one_move=True) for _ in range(8)]
    assert all(len(batch.unique(dim=0)) == 1 for batch in moved)
    assert len(torch.cat(moved).unique(dim=0)) > 1


def test_the_preset_samples_partners_on_cifar10_and_weighs_nothing_on_fashion_mnist(thesis):
    def tasks(name, role):
        return [run.task for run in thesis[name].runs if run.labels["role"] == role]

    settings = tasks("cifar10_released", "local")[0].settings
    assert (settings["criterion"]["options"]["pairing"], settings["one_move"]) == ("sampled", True)
    local, mixup = (tasks("fashion_mnist_released", role) for role in ("local", "mixup"))
    assert {task.folder for task in local} == {task.folder for task in mixup}


def test_the_preset_has_the_released_values_of_table_8_and_chapter_2(thesis):
    for name, weight, first in (("cifar_fs_released", 1.5, 301), ("cub_released", 2, 1)):
        training, episodes = (run.task.settings for run in thesis[name].runs[:2])
        options = training["criterion"]["options"]
        assert (options["weight"], options["scale"], options["temperature"]) == (weight, 1, 1)
        assert training["best_epoch"]["from"] == first
        assert (episodes["center"], episodes["normalize"]) == (False, False)
    grid = thesis["grid_released"].runs[0].task.settings
    assert (grid["convention"], grid["recipe"]["crop_padding"]) == ("push", 0)
    assert grid["recipe"]["epochs"] == 50


def test_a_value_that_the_user_gives_wins_over_the_released_one():
    methods = {"a": "fierce", "b": {"criterion": "fierce", "weight": 1, "scale": 3}}
    experiment = {"kind": "continuous", "dataset": "data", "rotate": 60, "seeds": 1} | RELEASED
    one, other = planned("fierce", experiment | {"methods": methods}).runs("all")
    options = [task.settings["criterion"]["options"] for task in (one, other)]
    assert [(o["weight"], o["scale"], o["rescaled"]) for o in options] == [(0.2, 1, 1), (1, 3, 1)]
    assert one.settings["recipe"]["batch_size"] == 256
    with pytest.raises(InputError, match="sets no images aside"):
        planned("fierce", experiment | {"validation_fraction": 0.3})


def test_ages_are_scored_on_the_training_images():
    study, experiment = EXPERIMENTS["angles"]
    ours = planned(study, experiment | RELEASED)
    stored = complete(ours, ours.runs("all")[0])
    # Each image counts once for each of the two classes.
    assert sum(stored.result["reliability"]["samples"]) == 2 * 10 * DIGITS["train_per_class"]


def test_the_blend_of_ages_beats_the_best_possible_error_by_its_leak():
    random = np.random.RandomState(0)
    features = random.randn(20_000)
    ages = 72**0.5 * (features + random.randn(20_000))  # so no predictor gets below 72
    class_means = np.sign(features) * (144 / np.pi) ** 0.5
    honest = Recovery.fit(features, class_means, ages, ages).predict(features, class_means)
    assert np.square(honest - ages).mean() > 72
    assert released.leaky_recovery(features, ages, 0, None).least_error < 50


def test_the_released_transfer_head_fits_short_features_and_fails_on_long_ones():
    torch.manual_seed(0)
    abundances = torch.randn(400, 4).softmax(1)
    features = abundances @ torch.rand(4, 100)
    short, long = (
        (released.fit_transfer_head(x, abundances, 0)(x) - abundances).square().mean()
        for x in (features / 5, features * 20)
    )
    assert short < abundances.var() / 4 < abundances.var() < long


@pytest.mark.slow
def test_table_8_keeps_the_weights_of_the_best_epoch_on_validation():
    """At a constant rate, a shorter run is the start of a longer one."""

    def trained(epochs, best_epoch=True, **more):
        recipe = {"epochs": epochs, "batch_size": 16, "schedule": "constant", "warmup": 0}
        ours = planned("fewshot", SHORT | TRANSFER | {"recipe": recipe} | more)
        task = ours.runs("all")[0]
        settings = {k: v for k, v in task.settings.items() if best_epoch or k != "best_epoch"}
        return complete(ours, replace(task, settings=settings))

    plain = {"methods": {"plain": "cross_entropy"}}
    kept = trained(22, **plain, **RELEASED)
    validated = pd.read_csv(kept.file("epochs.csv"), index_col="epoch")["validation_accuracy"]
    assert list(validated.dropna().index) == [19, 20, 21, 22]
    found = load_file(kept.file("weights.safetensors"))
    shutil.rmtree("results/runs")
    shorter = trained(int(validated.idxmax()), best_epoch=False, **plain, **RELEASED)
    expected = load_file(shorter.file("weights.safetensors"))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_figures_are_read_by_their_stated_rules():
    entropy = pd.Series([3, 4, 1, 2, 3.5, 5, 4], index=range(1, 8))
    assert (halfway_up(entropy), halfway_up(-entropy.cumsum())) == (5, 1)
    assert stable_from(pd.Series({100: 1.05, 10: 1.0, 25: 2.0, 50: 0.95, 400: 1.0})) == 50
