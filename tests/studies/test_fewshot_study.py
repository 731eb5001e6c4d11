"""The study's jobs, run in this process, against numbers worked out the slow way."""

import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression

from beyondtask.analysis.tables import read_tables
from beyondtask.errors import InputError
from beyondtask.methods.fewshot import ncm_accuracy
from beyondtask.models.named import Given
from beyondtask.store.records import Stored
from beyondtask.studies.fewshot.pairs.ranking import _title
from tests.support import DIGITS, learned, project, republish, run_jobs

TINY = {"width": 2, "seeds": 2, "recipe": {"epochs": 2, "batch_size": 16, "crop_padding": 0}}
TRANSFER = TINY | {
    "kind": "transfer",
    "split": {"base": [0, 1, 2, 3], "validation": [4, 5, 6], "novel": [7, 8, 9]},
    "ways": 3,
    "episodes": 200,
    "methods": {"plain": "cross_entropy", "F": {"criterion": "fierce", "sweep": {"weight": 0.1}}},
}
RANKED = {
    "kind": "pairs",
    "split": {"base": [0, 2, 4, 6, 8], "novel": [1, 3, 5, 7, 9]},
    "backbone": "none",
    "share": 0.3,
    "episodes": 300,
}


def fewshot(experiment, top=None, records_only=False, **changes):
    section = {"first": {"dataset": "data"} | experiment | changes}
    return project(DIGITS, {"subsets": None, "fewshot": section} | (top or {}), records_only)


def tables(planned, skip=("figures",)):
    run_jobs(planned.jobs("all"), skip)
    return read_tables(Stored.open("results/tiny/tables/fewshot/first"))


def pooled(pattern, kind):
    [folder] = Path("results").glob(pattern)
    return [
        np.concatenate([np.load(folder / f"{split}_{name}.npy") for split in ("train", "test")])
        for name in (kind, "labels")
    ]


@pytest.mark.slow
def test_table_8_follows_from_the_weights_and_the_validation_classes_choose(device):
    found = tables(fewshot(TRANSFER, {"compute": {"device": device}}), skip=())
    images, labels = pooled("data/prepared-*/*", "images")
    facts = Stored.open(next(Path("results/data").glob("prepared-*/*"))).result
    scores = {}
    for run in found["runs"].query("step == 'training'").fillna(0).itertuples():
        stored = Stored.open(run.folder)
        settings = stored.record["settings"]
        model = Given(settings, facts).classifier(len(settings["base"])).eval()
        model.load_state_dict(load_file(stored.file("weights.safetensors")))
        assert model.head.out_features == 4
        x = model.features(torch.from_numpy(images) / 255).detach()
        options = {"ways": 3, "episodes": 200, "center": x[labels < 4].mean(0), "normalize": True}
        scores.setdefault(run.weight, []).append(
            [
                100 * ncm_accuracy(x[rows], labels[rows], shots=5, **options).mean()
                for rows in (np.isin(labels, [4, 5, 6]), labels > 6)
            ]
        )
    means = {weight: np.mean(values, 0) for weight, values in scores.items()}
    rows = learned(found["accuracy"]).query("shots == 5").fillna({"weight": 0})
    tolerance = 0.05 if device == "cpu" else 2
    for row in rows.itertuples():
        assert (row.validation_accuracy, row.accuracy) == pytest.approx(
            means[row.weight], abs=tolerance
        )
        assert row.episode_ci95 == pytest.approx(1.96 * row.episode_std / 200**0.5, rel=1e-3)
    plain, chosen = learned(found["table8"]).query("shots == 5").itertuples()
    best = rows.query("method == 'F'").set_index("weight")["validation_accuracy"].idxmax()
    assert (chosen.weight, chosen.runs) == (best, 2)
    assert chosen.minus_cross_entropy == pytest.approx(chosen.accuracy - plain.accuracy, abs=1e-3)
    assert len(list(Path("results/tiny/figures/fewshot/first").glob("*.png"))) == 2


def test_a_users_own_classes_get_intervals_that_count_their_samples():
    random, labels = np.random.RandomState(0), np.arange(10).repeat(25)
    rows = pd.DataFrame(random.randn(10, 4)[labels] + random.randn(250, 4)).add_prefix("x")
    rows.assign(label=labels).to_csv("rows.csv", index=False)
    experiment = TRANSFER | {"dataset": "data", "shots": 1, "recipe": {"epochs": 1}}
    top = {"subsets": None, "fewshot": {"first": experiment}}
    dataset = {"kind": "table", "source": "rows.csv", "label": "label"}
    found = tables(project(dataset, top))
    assert "the chance in 75 held-out samples" in found["answers"]["answer"][0]
    assert found["comparisons"]["low"].notna().all()
    plain = found["accuracy"].iloc[0]
    scored = found["runs"].query("step == 'episodes' and method == 'plain'")["folder"]
    novel = [Stored.open(folder).result["scores"][0] for folder in scored]
    assert {one["classes"] for one in novel} == {"novel"}
    of_samples = np.square(np.mean([one["noise"] for one in novel], 0)).sum()
    of_seeds = np.var([one["accuracy"] for one in novel], ddof=1) / 2
    assert plain.accuracy - plain.low > 1.96 * (of_samples + of_seeds) ** 0.5 > 1

    for stored in map(Stored.open, scored):  # as earlier releases stored them
        del stored.result["scores"][0]["noise"]
        republish(stored)
    shutil.rmtree("results/tiny")
    older = tables(project(dataset, top))
    bound = 16 / 25 * np.mean([one["std"] ** 2 for one in novel])
    assert older["accuracy"].eval("accuracy - low")[0] > 1.95 * bound**0.5 > 1.95 * of_samples**0.5
    assert older["comparisons"]["low"].notna().all()


@pytest.mark.slow
def test_novel_classes_have_no_say_in_the_choice():
    planned = fewshot(TRANSFER, seeds=1, shots=1)
    run_jobs(planned.planner.jobs_for(planned.runs("all")))
    for task in planned.runs("all")[1:4:2]:
        stored, heavy = Stored.open(task.folder), task.identity["network"]["criterion"]["options"]
        novel, validation = stored.record["result"]["scores"]
        validation["accuracy"], novel["accuracy"] = (90, 10) if heavy["weight"] < 1 else (80, 99)
        republish(stored)
    assert tables(fewshot(TRANSFER, seeds=1, shots=1))["table8"]["accuracy"].iloc[1] == 10


@pytest.mark.slow
def test_other_episodes_retrain_nothing_and_short_runs_share_their_jobs():
    planned = fewshot(TRANSFER)
    assert [len(job.tasks) for job in planned.jobs("all") if job.spec.rule == "train"] == [6, 6]
    tables(planned)
    again = fewshot(TRANSFER, shots=2, center=False).jobs("all")
    assert {task.name for job in again for task in job.tasks} == {"transfer-digits-resnet18"}
    next(Path("results/runs").glob("base-*/*/weights*")).unlink()
    with pytest.raises(InputError, match="was not copied with its run"):
        run_jobs(again)


@pytest.mark.slow
def test_a_diverged_network_is_counted_and_never_chosen():
    methods = {"F": {"criterion": "fierce", "weight": 1e38, "sweep": {"weight": 0.1}}}
    found = tables(fewshot(TRANSFER, methods=methods, shots=1), skip=())["accuracy"]
    assert learned(found)[["chosen", "runs", "diverged"]].to_numpy().tolist() == [
        [0, 0, 2],
        [1, 2, 0],
    ]


@pytest.mark.slow
def test_pairs_are_ranked_by_base_heads_as_scikit_learn_ranks_them():
    found = tables(fewshot(RANKED | TINY), skip=())
    x, y = pooled("features/*/*", "features")
    mean, scale = np.load(next(Path("results/features").glob("*/*/standardisation.npy")))
    x, rates = (x - mean) / scale, []
    for pair in combinations([0, 2, 4, 6, 8], 2):
        head = LogisticRegression(alpha=10, tol=1e-8).fit(x[np.isin(y, pair)], y[np.isin(y, pair)])
        rates.append([np.mean(head.predict(x[y == label]) == pair[1]) for label in range(10)])
    pairs, rates = found["pairs"], np.array(rates)
    for row in pairs.itertuples():
        one, other = map(int, row.classes.split("|"))
        errors = 50 * (1 - abs(rates[:, one] - rates[:, other]))
        assert (row.error, row.mean_error) == pytest.approx((errors.min(), errors.mean()), abs=1.5)
    images, _ = pooled("data/prepared-*/*", "images")
    shown = np.load("results/tiny/tables/fewshot/first/pictures.npy")[:2, 0, 0]
    for picture, name in zip(shown, pairs["classes"].iloc[-1].split("|"), strict=True):
        np.testing.assert_array_equal(picture, images[y == int(name)][0, 0])
    assert pairs["error"].is_monotonic_increasing
    assert pairs["set"].tolist() == ["best"] * 3 + [""] * 4 + ["worst"] * 3
    expected = [pairs["accuracy"][rows].mean() for rows in (slice(3), slice(7, 10), slice(10))]
    assert found["table12"]["accuracy"].tolist() == pytest.approx(expected, rel=1e-5)
    correlation = np.corrcoef(-pairs["error"], pairs["accuracy"])[0, 1]
    assert found["correlation"]["pearson"].item() == pytest.approx(correlation, abs=1e-4)


def own_features():
    """Ten classes on a line, of which 1 and 3 coincide. Class 9 is short."""
    array = np.random.default_rng(0).normal(size=(10, 400, 2)).astype(np.float32)
    array[..., 0] += 100 * np.array([0, 1, 2, 1, 4, 5, 6, 7, 8, 9])[:, None]
    array[9, 20:] = array[9, 19]
    return array


def test_a_users_features_give_one_result_in_either_layout():
    array, order = own_features(), [3, 9, 0, 1, 2, 4, 5, 6, 7, 8]
    np.savez(
        "f.npz",
        features=array.reshape(-1, 2)[:-380],
        labels=np.repeat(range(10), 400)[:-380].astype(str),
    )
    torch.save(torch.from_numpy(array[order]), "f.pt11")
    Path("names.txt").write_text("\r\n".join(f"{n} " for n in order) + "\r\n\r\n", "utf-8-sig")
    flat = tables(fewshot(RANKED, features="f.npz", normalize=False))
    easy = tables(fewshot(RANKED, features="f.pt11", feature_classes="names.txt", normalize=False))
    assert flat["pairs"].equals(easy["pairs"])
    accuracy = flat["pairs"].set_index("classes")["accuracy"]
    assert accuracy.pop("1|3") == pytest.approx(50, abs=2)
    assert (accuracy == 100).all()
    every = flat["table12"].iloc[2]
    assert every["episode_std"] == pytest.approx(15.2, abs=0.6)  # mostly between the pairs
    assert every["episode_ci95"] < 0.2
    assert np.isnan(every["low"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.ones((9, 2))}, "should be a .npz with `features`"),
        ({"features": np.ones((9, 2)), "labels": np.arange(9)}, "has no samples of 9"),
        ({"features": np.ones((10, 2)), "labels": np.arange(10)}, "needs 16 samples.* 1 has 1"),
        ({"features": np.full((2, 2), np.nan), "labels": ["a", "b"]}, "class a .* is not finite"),
        ({"features": np.ones((2, 2)), "labels": np.array([1, "b"], object)}, "as a string array"),
    ],
)
def test_unusable_features_are_named(arrays, message):
    np.savez("f.npz", **arrays)
    with pytest.raises(InputError, match=message):
        tables(fewshot(RANKED, features="f.npz"))


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["ranking-*", "pairs-*", "transfer-*"])
def test_tables_and_figures_are_made_with_runs_missing(lost):
    experiment = (TRANSFER if lost == "transfer-*" else RANKED | TINY) | {"seeds": 1}
    tables(fewshot(experiment))
    for folder in Path("results/runs").glob(lost):
        shutil.rmtree(folder)
    found = tables(fewshot(experiment, records_only=True), skip=())
    headline = found.get("table8", found.get("table12")).iloc[0]
    assert (headline["runs"], headline["planned"], np.isnan(headline["accuracy"])) == (0, 1, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"queries": 32}, "with 5 shot.* needs 37 samples; 4 has 36"),
        ({"ways": 4}, "only 3 validation classes"),
        ({"split": "cifar_fs"}, "published lists do not have the classes 0, 1, 2 and 7 more"),
        ({"split": "cifarfs"}, "split: unknown value 'cifarfs'.*'cifar_fs'"),
        ({"split": {"base": [0, 1], "novel": [1, 2, 3]}}, "the class '1' has 2 roles"),
        ({"split": {"base": [0, 11], "novel": [2, 3]}}, "unknown class '11'"),
        ({"split": {"base": [0, 1], "novel": [2, 3, 4]}}, "a sweep is decided on validation"),
        ({"split": {"base": [0, 1]}}, r"split\.novel: this key is required"),
        ({"split": None, "ways": 9}, "leaves 1 base class"),
    ],
)
def test_an_impossible_experiment_is_refused_before_any_job(changes, message):
    with pytest.raises(InputError, match=message):
        fewshot(TRANSFER, **changes)


def test_without_a_split_the_classes_are_dealt_into_three_roles():
    roles = fewshot(TRANSFER, split=None).runs("all")[1].settings["roles"]
    assert [len(classes) for classes in roles.values()] == [4, 3, 3]
    assert sorted(label for classes in roles.values() for label in classes) == list(range(10))


def test_wordnet_ids_are_put_into_words():
    assert [_title(name) for name in ("n02129165", "n99999999", "cat")] == [
        "lion",
        "n99999999",
        "cat",
    ]
