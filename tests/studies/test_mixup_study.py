"""The study's jobs, run in this process."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy import stats
from scipy.spatial.distance import cdist

from beyondtask.errors import InputError
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.studies.mixup.classification import job
from beyondtask.studies.mixup.spirals.job import compensated_recipe
from beyondtask.studies.mixup.spirals.points import TRAINING, two_spirals
from tests.data.test_official_formats import cifar_batches
from tests.support import CHECKOUT, DIGITS, learned, project, run_jobs, write_files

CLASSIFICATION = {
    "kind": "classification",
    "dataset": "data",
    "width": 2,
    "recipe": {"epochs": 2, "batch_size": 32, "crop_padding": 1},
}
SPIRALS = {
    "kind": "spirals",
    "noise": "released",
    "epsilons": 1,
    "epochs": 1,
    "seeds": 3,
    "stack": 2,
}
LINE = {"kind": "line", "x": [0, 1, 2], "y": [0, 1, 0], "epsilons": 1, "steps": 600, "seeds": 2}
LIPSCHITZ = {"kind": "lipschitz", "dataset": "data", "per_class": 16}


def planned(settings, records_only=False):
    return project(DIGITS, {"subsets": None, "mixup": {"first": settings}}, records_only)


def table(name):
    return pd.read_csv(f"results/tiny/tables/mixup/first/{name}.csv")


@pytest.mark.slow
def test_methods_are_compared_in_pairs_and_the_limits_coincide():
    methods = {
        "plain": "none",
        "Mixup": "complete",
        "Local": {"mix": "exponential", "alpha": [0, 0.5]},
    }
    run_jobs(planned(CLASSIFICATION | {"methods": methods, "reproduces": "table2"}).jobs("all"))
    errors, runs = learned(table("errors")), table("runs")
    runs["error"] = [Stored.open(folder).result["error"] for folder in runs["folder"]]
    by_seed = {
        key: rows["error"].tolist()
        for key, rows in runs.fillna({"value": -1}).groupby(["method", "value"])
    }
    assert by_seed["Local", 0] == by_seed["Mixup", -1] != by_seed["plain", -1]
    assert errors["method"].tolist() == ["plain", "Mixup", "Local", "Local"]

    row, ours = errors.iloc[3], by_seed["Local", 0.5]
    interval = stats.ttest_rel(ours, by_seed["Mixup", -1]).confidence_interval()
    found = row[["error", "minus_mixup_low", "minus_mixup_high"]].tolist()
    assert found == pytest.approx([np.mean(ours), *interval], rel=1e-4)
    assert table("epochs").query("epoch == 2")["error"].tolist() == errors["error"].tolist()
    assert table("noise").groupby(["reading", "level"]).size().tolist() == [4] * 8


@pytest.mark.slow
def test_table_2_has_the_thesiss_rows_and_the_users_in_a_block_for_each_protocol():
    local = {"mix": "exponential", "alpha": [1e-3, 3e-3]}
    shared = CLASSIFICATION | {"seeds": 1, "reproduces": "table2", "recipe": {"epochs": 1}}
    experiments = {
        "first": shared | {"methods": {"plain": "none", "Local Mixup": local, "cut": "cutmix"}},
        "second": shared | {"methods": {"plain": "none"}, "protocol": "released"},
    }
    write_files("cifar", cifar_batches(binary=True))
    top = {"subsets": None, "mixup": experiments}
    run_jobs(project({"kind": "cifar10", "source": "cifar"}, top).jobs("all"), report=True)
    text = Path("results/tiny/report/table2.md").read_text("utf-8")
    rows = [line.split(" | ") for line in text.splitlines() if re.match(r"\| \w", line)]
    last = [
        "majority class",
        *(f"{name} (published)" for name in ("plain", "Mixup", "Local Mixup")),
    ]
    assert [row[0][2:] for row in rows] == [
        *("method", "plain", "Local Mixup", "cut", *last),
        *("method, as released", "plain", *last),
    ]
    assert rows[0][1:] == ["CIFAR-10", "CIFAR-100", "Fashion-MNIST", "SVHN |"]
    errors = table("errors").set_index("value")["error"]
    assert float(rows[2][1]) == pytest.approx(errors[3e-3], abs=0.05)
    assert "the thesis's value is taken: Local Mixup, α = 0.003." in text


@pytest.mark.slow
def test_a_threshold_of_zero_has_the_losses_of_plain_training():
    methods = {"plain": "none", "cut": {"mix": "threshold", "epsilon": 0}, "Mixup": "complete"}
    # Real steps would amplify rounding errors, and differently on each processor.
    recipe = CLASSIFICATION["recipe"] | {"learning_rate": 1e-12}
    run_jobs(planned(CLASSIFICATION | {"methods": methods, "recipe": recipe}).jobs("all"))
    losses = {
        method: np.array([pd.read_csv(Path(run, "epochs.csv"))["loss"] for run in folders])
        for method, folders in table("runs").groupby("method")["folder"]
    }
    assert losses["cut"] == pytest.approx(losses["plain"], rel=1e-5)
    assert losses["Mixup"] != pytest.approx(losses["plain"], rel=1e-3)


def test_noise_has_the_size_of_each_reading(monkeypatch):
    sigmas, real = [], job._noisy
    monkeypatch.setattr(
        job, "_noisy", lambda x, **own: sigmas.append(own["sigma"]) or real(x, **own)
    )
    run_jobs(planned(CLASSIFICATION | {"seeds": 1, "methods": {"a": "adamixup"}}).jobs("all"))
    levels = [0.0025, 0.005, 0.0075, 0.01]
    assert list(dict.fromkeys(sigmas)) == pytest.approx([*levels, *np.sqrt(levels)])
    assert table("errors")[["low", "minus_plain"]].isna().all(axis=None)
    assert table("errors")["effective_pairs"][0] == 100


def test_a_diverged_classifier_is_counted():
    recipe = CLASSIFICATION["recipe"] | {"learning_rate": 1e30}
    run_jobs(planned(CLASSIFICATION | {"recipe": recipe, "seeds": 1}).jobs("all"))
    assert table("errors")[["runs", "diverged"]].to_numpy().tolist() == [[0, 1]] * 3


def test_one_more_alpha_or_seed_adds_only_its_runs_and_names_do_not_count():
    def folders(alphas, seeds, name="a"):
        methods = {name: {"mix": "exponential", "alpha": alphas}}
        runs = planned(CLASSIFICATION | {"methods": methods, "seeds": seeds}).runs("all")
        return {task.folder for task in runs}

    few, more = folders([0.1], 2), folders([0.2, 0.1], 3, "renamed")
    assert few < more
    assert (len(few), len(more)) == (2, 6)


def test_each_method_depends_on_its_own_code_alone():
    methods = {"a": "none", "b": "complete", "c": "adamixup"}
    plain, mixup, ada = planned(CLASSIFICATION | {"methods": methods, "seeds": 1}).runs("all")
    assert ["beyondtask.methods.mixup" in t.code for t in (plain, mixup, ada)] == [
        False,
        True,
        False,
    ]
    assert "beyondtask.training.criteria.adamixup" in ada.code.keys() - mixup.code.keys()
    assert "beyondtask.models.densenet" not in plain.code


def test_the_spirals_are_opposite_and_their_batches_are_the_released_ones():
    points, labels = two_spirals("released", 0)
    assert np.bincount(labels).tolist() == [1000, 1000]
    np.testing.assert_allclose(points[:TRAINING].std(0), 1)
    assert np.median(cdist(-points[labels == 0], points[labels == 1]).min(1)) < 0.05
    assert cdist(points[labels == 0], points[labels == 1]).min() > 0.03
    released = {0: 20, 0.6: 241, 1: 103, 1.5: 50, 2: 33, 2.5: 25, 3: 22, 4: 20, math.inf: 20}
    found = {epsilon: compensated_recipe("released", epsilon, 1).batch_size for epsilon in released}
    assert found == pytest.approx(released, rel=0.06)


@pytest.mark.slow
def test_the_sweep_pools_its_stacks():
    run_jobs(planned(SPIRALS).jobs("all"))
    errors, runs = table("errors").set_index("epsilon"), table("runs")
    assert errors.index.tolist() == [0, 1, math.inf]
    blocks = [
        load_file(f"{f}/outputs.safetensors")["errors"]
        for f in runs.query("epsilon == 1")["folder"]
    ]
    assert list(map(len, blocks)) == [2, 1]
    assert errors.loc[1, ["error", "runs"]].tolist() == pytest.approx(
        [np.concatenate(blocks).mean(), 3], 1e-5
    )
    assert errors.loc[math.inf, ["pairs_kept", "intra_class"]].tolist() == pytest.approx(
        [1, 0.5], abs=1e-3
    )
    assert table("distances")[["intra_class", "inter_class"]].sum(axis=None) == pytest.approx(1)


@pytest.mark.slow
def test_trained_networks_find_the_corrected_function_not_the_printed_one():
    run_jobs(planned(LINE).jobs("all"))
    distance = table("distances").set_index(["epsilon", "version"])["rms_distance"]
    assert distance[1, "corrected"] < 0.02
    functions = table("functions").query("epsilon > 1")
    middle = functions[(functions["x"] - 0.5).abs() < 0.1]
    assert middle["trained"].mean() == pytest.approx(1 / 3, abs=0.035)
    assert middle["printed"].mean() == pytest.approx(1 / 4, abs=0.005)


def test_the_bound_runs_from_plain_training_to_mixup():
    run_jobs(planned(LIPSCHITZ).jobs("all"))
    [data] = Path("results/data").glob("prepared-*/*")
    x, y = np.load(data / "train_images.npy").reshape(160, -1), np.load(data / "train_labels.npy")
    gap = cdist(x / x.std(), x / x.std())[y[:, None] != y].min()
    bounds = table("bounds")
    assert bounds["q"].iloc[0] == pytest.approx(1 / gap, rel=1e-4)
    assert bounds["segments_kept"].iloc[[0, -1]].tolist() == [0, 1]
    assert bounds["q"].is_monotonic_increasing
    assert bounds["q"].iloc[-1] > bounds["q_point_to_segment"].iloc[-1] > bounds["q"].iloc[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "figures"),
    [(CLASSIFICATION | {"seeds": 1}, 3), (SPIRALS, 4), (LINE | {"steps": 10}, 4), (LIPSCHITZ, 1)],
)
def test_tables_and_figures_are_made_with_some_runs(settings, figures, drawn):
    first = planned(settings)
    run_jobs(first.planner.jobs_for(first.runs("all")[:1]))
    run_jobs(planned(settings, records_only=True).jobs("all"), skip=())
    for path in Path("results/tiny/tables/mixup/first").glob("*.csv"):
        found = table(path.stem)
        assert not found.empty, path
        assert path.stem == "runs" or found[["runs", "planned"]].notna().all(axis=None), path
    assert (table("runs")["status"] == "done").sum() == 1
    assert len(drawn) == figures


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "spiral"}, r"mixup.first.kind: unknown value 'spiral'.*is 'spirals'"),
        (SPIRALS | {"dataset": "data"}, r"mixup.first: unknown key 'dataset'"),
        (CLASSIFICATION | {"methods": {"a": "knn"}}, r"methods.a: `mix: knn` needs `k`"),
        (CLASSIFICATION | {"methods": {"a": {"mix": "none", "beta": 2}}}, "does not take `beta`"),
        (
            CLASSIFICATION | {"methods": {"a": "complete", "b": "complete"}},
            "'a' and 'b' are the same",
        ),
        (CLASSIFICATION | {"model": "lenet5"}, "only resnet18 and resnet12 have a `width`"),
        (CLASSIFICATION | {"recipe": {"decay": 0.5}}, "`decay` needs `schedule: step`"),
        (LINE | {"y": [0]}, "`x` has 3 values and `y` has 1"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        planned(settings)


def test_the_thesis_has_the_published_seeds_and_shares_runs_between_experiments():
    thesis = Project(CHECKOUT / "config/thesis.yaml")
    runs = {
        e.name: {run.task.folder for run in e.plan.runs} for e in thesis.experiments_of("mixup")
    }
    sizes = [len(runs[name]) for name in ("cifar10", "cifar100", "svhn", "adamixup_cifar10")]
    assert sizes == [300, 30, 30, 10]
    assert len(runs["cifar10"] & runs["cifar10_variants"]) == 30
