"""Two methods that are equally good are told apart about one time in twenty, or less."""

import numpy as np
import pandas as pd
import pytest
import torch

from beyondtask.analysis.design import OVER_SEEDS, Design
from beyondtask.analysis.summary import NOISE, Minus, summarise
from beyondtask.methods.fewshot import draw_episodes, episode_hits
from beyondtask.studies.fewshot.transfer.noise import noise_of_episodes
from beyondtask.training.comparing.scoring import noise_of

TRIES, SEEDS, SPLITS, FEATURES = 800, 3, 5, 4
MOST = 0.066  # 5%, and two standard errors of a share of that many tries


def wrong(x, y, train, test, columns, random):
    """The nearest class mean on some columns. Its seed decides which rows it is shown."""
    rows = train[random.rand(len(train)) < 0.9]
    means = np.stack([x[rows][y[rows] == label][:, columns].mean(0) for label in (0, 1)])
    distances = np.square(x[test][:, None, columns] - means).sum(2)
    return 100.0 * (distances.argmin(1) != y[test])


def told_apart(size, splits, design, lead=0.0, tries=TRIES):
    """Each method reads its own columns. They tell as much of the class, but for b's `lead`."""
    random, rows = np.random.RandomState(size), []
    for attempt in range(tries):
        y = np.arange(size) % 2
        x = random.randn(size, 2 * FEATURES) + y[:, None] * np.repeat([1, 1 + lead], FEATURES)
        for split in range(splits):
            test, train = np.split(random.permutation(size), [size // 5])
            for seed in range(1 if split else SEEDS):
                for method, columns in zip(
                    "ab", np.arange(2 * FEATURES).reshape(2, -1), strict=True
                ):
                    errors = wrong(x, y, train, test, columns, random)
                    row = {"attempt": attempt, "method": method, "error": errors.mean()}
                    row |= {"split": split, "seed": 10 * split + seed, "planned": 1, "diverged": 0}
                    rows.append(row | {NOISE: {"error": noise_of(errors) if splits == 1 else None}})
    return share_that_differ(rows, "error", design)


def told_apart_in_episodes(classes, each, shots, design, lead=0.0, tries=TRIES // 2):
    """The classes stay, and each try draws their samples. A seed only disturbs the features."""
    random, rows = np.random.RandomState(each), []
    labels, centres = np.arange(classes).repeat(each), random.randn(classes, FEATURES)
    drawn = draw_episodes(labels, 5, shots, 5, 2000)
    for attempt in range(tries):
        for method, spread in (("a", 1), ("b", 1 + lead)):
            x = spread * centres[labels] + random.randn(len(labels), FEATURES)
            for seed in range(2):
                features = torch.from_numpy(x + 0.05 * random.randn(*x.shape)).float()
                hits = episode_hits(features, drawn, shots, None, False).numpy()
                noise = noise_of_episodes(drawn.numpy(), hits, labels, shots)
                row = {"attempt": attempt, "method": method, "accuracy": 100 * hits.mean()}
                row |= {"seed": seed, "planned": 1, "diverged": 0}
                rows.append(row | {NOISE: {"accuracy": noise}})
    return share_that_differ(rows, "accuracy", design)


def share_that_differ(rows, measure, design):
    seeds = pd.DataFrame(rows)
    beside = {"minus": Minus(seeds["method"] == "a", ["attempt"])}
    table = summarise(seeds, ["attempt", "method"], measure, beside, design).query("method == 'b'")
    assert table["minus_low"].notna().all()
    return ((table["minus_low"] > 0) | (table["minus_high"] < 0)).mean()


def design_of(size, splits):
    return Design(splits, overlap=0.25 * (splits > 1), held_out=size // 5)


@pytest.mark.statistics
@pytest.mark.parametrize("splits", [1, SPLITS], ids=["the user's split", "ours"])
@pytest.mark.parametrize("size", [200, 1000])
def test_equal_methods_are_seldom_told_apart(size, splits):
    assert told_apart(size, splits, design_of(size, splits)) <= MOST


def test_an_interval_over_seeds_alone_would_tell_them_apart_far_too_often():
    assert told_apart(200, 1, OVER_SEEDS, tries=100) > 0.3


@pytest.mark.parametrize("splits", [1, SPLITS])
def test_a_real_lead_is_seen(splits):
    assert told_apart(1000, splits, design_of(1000, splits), lead=0.7, tries=50) > 0.8


@pytest.mark.statistics
@pytest.mark.parametrize(("classes", "each", "shots"), [(5, 40, 1), (10, 12, 5)])
def test_nor_are_they_on_episodes_of_given_classes(classes, each, shots):
    assert told_apart_in_episodes(classes, each, shots, Design(held_out=classes * each)) <= MOST


def test_on_episodes_seeds_alone_would_mislead_and_a_real_lead_is_still_seen():
    assert told_apart_in_episodes(5, 40, 1, OVER_SEEDS, tries=30) > 0.3
    assert told_apart_in_episodes(5, 40, 1, Design(held_out=200), lead=0.7, tries=30) > 0.8


def test_the_terms_of_the_noise_give_the_variance_of_a_mean_and_follow_clusters():
    random = np.random.RandomState(0)
    losses = random.randn(300, 600)
    found = np.mean([np.square(noise_of(one)).sum() for one in losses])
    assert found == pytest.approx(1 / 600, rel=0.05)
    clusters = np.arange(600) // 4
    found = np.mean([np.square(noise_of(one[clusters], clusters)).sum() for one in losses])
    assert found == pytest.approx(1 / 150, rel=0.05)
