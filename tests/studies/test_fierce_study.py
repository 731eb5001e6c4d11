"""The study's jobs, run in this process."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file
from scipy import stats
from scipy.spatial.distance import cdist

from beyondtask.data.declared.official import OFFICIAL
from beyondtask.errors import InputError
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.studies.fierce import classes
from beyondtask.studies.fierce.continuous import middle, rotate
from beyondtask.studies.fierce.measures import FINAL
from tests.support import (
    CHECKOUT,
    DIGITS,
    complete,
    encoded,
    fierce_project,
    learned,
    project,
    run_jobs,
    write_files,
)

SCENE = {"kind": "generated_scene", "test_fraction": 0.1}
FIERCE = {"criterion": "fierce", "weight": 0.3}
UNMIXING = {"kind": "unmixing", "recipe": {"epochs": 4, "batch_size": 100, "learning_rate": 3e-3}}
TINY = {"width": 2, "seeds": 1, "recipe": {"epochs": 3, "batch_size": 16, "learning_rate": 0.02}}
CONTINUOUS = {"kind": "continuous", "methods": {"FIERCE": FIERCE}} | TINY
PARITY = {"=even": list("02468"), "_odd": list("13579")}
CLASSES = {"kind": "classes", "groups": PARITY, "methods": {"FIERCE": FIERCE}} | TINY


def table(name):
    return pd.read_csv(f"results/tiny/tables/fierce/first/{name}.csv")


def only_run(planned):
    [task] = planned.runs("all")
    return complete(planned, task)


@pytest.mark.slow
def test_criteria_are_compared_in_pairs_and_a_weight_of_zero_is_cross_entropy(drawn):
    methods = {"plain": "cross_entropy", "FIERCE": FIERCE | {"sweep": {"weight": [0, 0.3]}}}
    as_in_the_thesis = {"methods": methods, "seeds": 2, "reproduces": "table6"}  # so, over seeds
    run_jobs(fierce_project(SCENE, UNMIXING | as_in_the_thesis).jobs("all"), ())
    runs, summary = table("runs"), learned(table("summary")).set_index("measure")
    results = [Stored.open(folder).result for folder in runs["folder"]]
    raw = [result["measures"]["raw_error"] for result in results]
    assert runs["weight"].fillna(-1).tolist() == [-1, -1, 0.3, 0.3, 0, 0]
    assert raw[:2] == raw[4:] != raw[2:4]

    interval = stats.ttest_rel(raw[2:4], raw[:2]).confidence_interval()
    row = summary.loc["raw_error"].iloc[1]
    found = row[["mean", "minus_cross_entropy_low", "minus_cross_entropy_high"]].tolist()
    assert found == pytest.approx([np.mean(raw[2:4]), *interval], rel=1e-4)
    assert summary.index.unique().tolist() == list(FINAL["unmixing"])
    assert summary.loc["transfer_error", "mean"].max() < summary.loc["raw_error", "mean"].min() / 2
    assert results[0]["measures"]["raw_root"] ** 2 == pytest.approx(raw[0])
    last = table("epochs").query("measure == 'raw_error' and epoch == 4")
    assert last["mean"].tolist() == summary.loc["raw_error", "mean"].tolist()[:2]
    assert table("reliability").groupby("method")["samples"].sum().tolist() == [2 * 102] * 2

    epochs = [pd.read_csv(Path(folder, "epochs.csv")) for folder in runs["folder"][:2]]
    correlation = np.mean([each["entropy"].corr(each["histogram_entropy"]) for each in epochs])
    assert summary.loc["entropy_correlation", "mean"].iloc[0] == pytest.approx(
        correlation, abs=1e-5
    )

    [data] = Path("results/data").glob("prepared-*/*")
    maps = table("maps").query("method == 'plain'")
    pixels = maps["row"] + 32 * maps["column"]
    assert np.load(data / "abundances.npy")[pixels, maps["material"].map("ABCD".index)] == (
        pytest.approx(maps["reference"].to_numpy(), abs=1e-3)
    )
    held_out = maps[np.load(data / "is_test.npy")[pixels]]
    for readout in ("raw", "transfer"):
        error = 4 * np.square(held_out[readout] - held_out["reference"]).mean()
        assert error == pytest.approx(results[0]["measures"][f"{readout}_error"], rel=0.02)
    assert set(drawn) == {
        *("summary", "epochs", "estimator", "reliability", "embedding"),
        *("sweep_weight", "maps_raw", "maps_transfer"),
    }


def brightness_dataset(test_targets):
    """Each training image is as bright as its target."""
    random = np.random.default_rng(0)
    levels = {"train": random.permutation(200)[:80], "test": np.arange(5, 200, 10)}
    rows, files = ["image,target\n"], {}
    for split, targets in {"train": levels["train"], "test": test_targets}.items():
        for level, target in zip(levels[split], targets, strict=True):
            pixels = level + random.integers(0, 20, (8, 8))
            files[f"{split}/{level}.png"] = encoded(Image.fromarray(pixels.astype(np.uint8)))
            rows.append(f"{split}/{level}.png,{target}\n")
    write_files("photos", files | {"targets.csv": "".join(rows).encode()})
    return {"kind": "regression", "source": "photos", "targets": "photos/targets.csv", "size": 8}


@pytest.mark.slow
def test_targets_are_recovered_and_shuffling_the_held_out_ones_changes_no_prediction():
    true = np.arange(5, 200, 10)
    settings = CONTINUOUS | {"recipe": TINY["recipe"] | {"epochs": 12}}
    honest, shuffled = (
        only_run(fierce_project(brightness_dataset(targets), settings))
        for targets in (true, np.random.default_rng(0).permutation(true))
    )
    kept, other = (load_file(run.file("samples.safetensors")) for run in (honest, shuffled))
    assert not np.array_equal(kept["targets"], other["targets"])
    np.testing.assert_array_equal(kept["predictions"], other["predictions"])

    measures, epochs = honest.result["measures"], pd.read_csv(honest.file("epochs.csv"))
    assert measures["mse"] == pytest.approx(np.square(kept["predictions"] - kept["targets"]).mean())
    assert measures["mse"] < measures["class_mean_mse"] < true.var()
    best = epochs["validation_mse"].idxmin()
    assert measures["early_stopped_mse"] == pytest.approx(epochs["mse"][best])
    assert pd.read_csv(shuffled.file("epochs.csv"))["validation_mse"].idxmin() == best


def test_rotation_is_anticlockwise_by_each_images_own_angle():
    images = torch.rand(3, 1, 6, 6, generator=torch.Generator().manual_seed(0))
    expected = torch.stack([image.rot90(turns, (1, 2)) for turns, image in enumerate(images)])
    torch.testing.assert_close(rotate(images, torch.tensor([0.0, 90, 180])), expected)


def test_the_split_is_at_the_median_and_ties_never_empty_a_class():
    assert middle(np.arange(10.0)) == 4
    assert middle(np.array([1.0, 5, 5, 5, 5])) == 1
    with pytest.raises(InputError, match="every training target is 5"):
        middle(np.full(3, 5.0))


@pytest.mark.slow
def test_angles_become_targets(drawn):
    run_jobs(fierce_project(DIGITS, CONTINUOUS | {"rotate": 40}).jobs("all"), ())
    assert table("samples")["target"].agg(["min", "max"]).tolist() == pytest.approx(
        [-40, 40], abs=2
    )
    assert drawn["samples"].axes[0].get_xlabel() == "angle (degrees)"


@pytest.mark.slow
def test_the_network_sees_groups_and_the_probes_see_classes(monkeypatch, drawn):
    outputs, original = [], classes.CoarseTraining.outputs
    monkeypatch.setattr(
        classes.CoarseTraining, "outputs", lambda *a: outputs.append(original(*a)) or outputs[-1]
    )
    planned = fierce_project(DIGITS, CLASSES)
    run_jobs(planned.jobs("all"), ())
    known, seen = outputs[-2:]
    data = planned.datasets["data"].prepared.folder
    train, test = (np.load(data / f"{split}_labels.npy") for split in ("train", "test"))
    assert (seen.logits.shape, seen.labels.tolist()) == ((200, 2), (test % 2).tolist())
    nearest = cdist(seen.features, known.features, "cosine").argsort(1)[:, :10]
    error = 100 * np.mean(stats.mode(train[nearest], axis=1).mode != test)
    means = learned(table("summary")).set_index("measure")["mean"]
    assert means["knn_error"] == pytest.approx(error, abs=0.51)
    assert means["probe_error"] < 80
    assert table("embedding")["label"].value_counts().to_dict() == {"'=even": 100, "_odd": 100}
    assert [text.get_text().strip() for text in drawn["embedding"].legends[0].texts] == [*PARITY]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "settings"),
    [(SCENE, UNMIXING), (DIGITS, CONTINUOUS | {"rotate": 40}), (DIGITS, CLASSES)],
)
def test_diverged_and_missing_runs_are_counted_and_still_drawn(dataset, settings, drawn):
    settings = settings | {"seeds": 2, "recipe": {"epochs": 2, "learning_rate": 1e30}}
    planned = fierce_project(dataset, settings | {"methods": {"FIERCE": FIERCE}})
    assert complete(planned, planned.runs("all")[0]).result == {"diverged": True}
    shutil.rmtree("results/data")
    methods = {"FIERCE": FIERCE | {"sweep": {"anchors": 10}}, "plain": "cross_entropy"}
    run_jobs(fierce_project(dataset, settings | {"methods": methods}, True).jobs("all"), ())
    summary = table("summary")
    assert summary[["runs", "planned", "diverged"]][:3].to_numpy().tolist() == [
        *([0, 2, 0], [0, 2, 1], [0, 2, 0])
    ]
    assert summary["mean"].isna().all()
    for path in Path("results/tiny/tables/fierce/first").glob("[!r]*.csv"):
        assert pd.read_csv(path)["diverged"].max() == 1 or path.stem == "answers"  # which sums
    assert "sweep_anchors" in drawn


@pytest.mark.parametrize(
    ("dataset", "settings", "message"),
    [
        (DIGITS, UNMIXING, "'data' holds images in classes, and this experiment needs a hypersp"),
        (SCENE, CLASSES, "holds a hyperspectral scene, and this experiment needs images in"),
        (SCENE, UNMIXING | {"recipe": {"flip": True}}, "cannot be cropped or flipped"),
        (DIGITS, CONTINUOUS, "it has no targets"),
        (DIGITS, CONTINUOUS | {"rotate": 9, "recipe": {"flip": True}}, "reverse its angle"),
        (DIGITS, CONTINUOUS | {"rotate": 9, "validation_fraction": 0.99}, "under 6 of 160"),
        (DIGITS, CLASSES | {"groups": {"a": "0", "b": "1"}}, "in no group: 2, 3"),
        (DIGITS, CLASSES | {"groups": PARITY | {"c": "0"}}, "'0' is in 2 groups"),
        (DIGITS, CLASSES | {"groups": PARITY | {"c": "10"}}, "unknown class '10'"),
        (DIGITS, CLASSES | {"methods": {"a": "feirce"}}, "nearest valid choice is 'fierce'"),
        (DIGITS, CLASSES | {"methods": {"a": "fierce", "b": "fierce"}}, "are the same"),
        (DIGITS, CLASSES | {"methods": {"a": FIERCE | {"span": [1]}}}, r"is \[low, high\]"),
        (DIGITS, CLASSES | {"methods": {"a": FIERCE | {"anchors": [5, 9]}}}, "under `sweep`"),
        (
            DIGITS,
            CLASSES | {"methods": {"a": FIERCE | {"sweep": {"smoothing": 0.1}}}},
            "`criterion: fierce` does not take `smoothing`",
        ),
    ],
)
def test_bad_settings_are_named(dataset, settings, message):
    with pytest.raises(InputError, match=f"fierce.first.*{message}"):
        fierce_project(dataset, settings)


def test_other_studies_refuse_a_scene():
    with pytest.raises(InputError, match=r"subsets\.first\.dataset: 'data' holds a hyperspectral"):
        project(SCENE)


def test_one_more_weight_adds_its_own_runs_and_names_alter_none():
    def folders(weights, groups=PARITY):
        methods = {str(weights): FIERCE | {"sweep": {"weight": weights}}}
        planned = fierce_project(DIGITS, CLASSES | {"methods": methods, "groups": groups})
        return {task.folder for task in planned.runs("all")}

    assert len(folders([1, 2]) - folders([1])) == len(folders([1, 2])) - 2 == 1
    assert folders([1]) == folders([1], {"a": PARITY["_odd"], "b": PARITY["=even"]})


def test_the_thesis_runs_without_the_faces_and_says_so():
    thesis = Project(CHECKOUT / "config/thesis.yaml")
    runs = {e.name: e.plan.runs for e in thesis.experiments_of("fierce")}
    assert {name: len(its) for name, its in runs.items()} == {
        "houston": 330,
        "houston_released": 90,
        "cifar10": 9,
        "cifar100": 24,
    }
    notes = [note.split()[:4] for note in thesis.notes() if note.startswith("fierce")]
    assert notes == [[f"fierce.{name}", "is", "not", "run:"] for name in ("ages", "ages_released")]
    with pytest.raises(InputError, match=r"figure21 has nothing to run.*Get imdb_crop\.tar"):
        thesis.jobs("figure21")
    group = dict(
        zip(OFFICIAL["cifar100"].classes, runs["cifar100"][0].task.settings["coarse"], strict=True)
    )
    assert np.bincount(list(group.values())).tolist() == [5] * 20
    assert group["otter"] == group["whale"] != group["shark"]


@pytest.mark.slow
def test_each_readout_of_a_scene_chooses_its_own_value_on_validation_pixels():
    methods = {"F": {"criterion": "fierce", "weight": [0.01, 1, 100]}}
    experiment = {"kind": "unmixing", "seeds": 1, "validation_fraction": 0.3, "methods": methods}
    experiment |= {"recipe": {"epochs": 6, "learning_rate": 1e-3}, "reproduces": "table6"}
    planned = fierce_project({"kind": "generated_scene"}, experiment)
    run_jobs(planned.jobs("all"))
    seeds = pd.read_csv("results/tiny/tables/fierce/first/seeds.csv")
    found = pd.DataFrame(Stored.open(folder).result["measures"] for folder in seeds["folder"])
    for choice, measure in (("chosen", "raw_error"), ("chosen_for_transfer", "transfer_error")):
        validated = found[f"validation_{measure}"]
        assert list(seeds[choice]) == list(validated == validated.min())
        assert (validated != found[measure]).all()
        table = pd.read_csv(f"results/tiny/tables/fierce/first/{choice}.csv")
        assert set(learned(table)["weight"]) == set(seeds["weight"][seeds[choice]])
