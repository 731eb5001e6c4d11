from pathlib import Path

import numpy as np
import pytest
import torch

from beyondtask.analysis.tables import read_tables
from beyondtask.errors import InputError
from beyondtask.methods.transferability import h_score
from beyondtask.pipeline.work import Work
from beyondtask.store.records import Stored
from beyondtask.studies.robustness.bench import Bench
from beyondtask.studies.robustness.items.certificates import affine_layers
from tests.support import DIGITS, TINY_SCRATCH, project, run_jobs, tinted_photos, write_files

DATA = DIGITS | {"train_per_class": 60}
SMALL = {
    "dataset": "data",
    "seeds": 1,
    "hidden": 32,
    "recipe": {"epochs": 10, "learning_rate": 0.01},
}
SWEEP = {"sizes": [3], "train": "scratch", "sample": 6, "scratch": TINY_SCRATCH, "epsilon": 0.25}


def robustness(records_only=False, datasets=None, sweep=None, **experiment):
    top = {"robustness": {"a": SMALL | experiment}, "datasets": {"data": DATA} | (datasets or {})}
    return project(DATA, top, records_only, **sweep or SWEEP)


def tables(planned):
    run_jobs(planned.jobs("robustness"), skip=())
    return read_tables(Stored.open("results/tiny/tables/robustness/a"))


def means(item, *index, **experiment):
    found = tables(robustness(items=item.replace("distillation", "ensembles"), **experiment))[item]
    return found.set_index(["measure", *index])["mean"].sort_index()


@pytest.mark.slow
def test_predictors_are_joined_to_the_subsets_that_were_trained():
    found = tables(robustness(items="predictors", subsets="first"))
    theirs = read_tables(Stored.open("results/tiny/tables/subsets/first"))
    scores, fits = found["scores"], found["predictors"].set_index("predictor")
    assert scores["after"].equals(theirs["separability"]["after"])
    assert fits["pearson"]["separability"] == theirs["table11"]["pearson"][0]
    [folder] = Path("results/features").glob("*/*")
    x, y, (mean, scale) = (
        np.load(folder / f"{n}.npy") for n in ("train_features", "train_labels", "standardisation")
    )
    for classes, score in zip(scores["classes"], scores["H-score"], strict=True):
        rows = np.isin(y, list(map(int, classes.split("|"))))
        assert score == pytest.approx(
            h_score(torch.tensor((x[rows] - mean) / scale), torch.tensor(y[rows])), rel=1e-4
        )
    strengths = fits["pearson"].abs()
    assert fits["minus_separability"]["MMD"] == pytest.approx(
        strengths["MMD"] - strengths["separability"], abs=1e-4
    )

    assert robustness(items="predictors", subsets="first").jobs("robustness") == []
    again = robustness(sweep=SWEEP | {"epsilon": 0.2}, items="predictors", subsets="first")
    assert sorted(job.spec.rule for job in again.jobs("robustness")) == [
        "figures",
        "tables",
        "tables",
    ]


@pytest.mark.slow
def test_every_criterion_learns_the_groups():
    assert means("criteria", "method")["error"].max() < 12


@pytest.mark.slow
def test_an_ensemble_never_has_a_higher_log_loss_than_its_members_and_teaches():
    losses = means("ensembles", "size", ensemble_sizes=[1, 2, 4])["log_loss"]
    assert (losses.diff().dropna() < 0).all()
    students = means("distillation", "method", ensemble_sizes=[1, 2, 4])["error"]
    assert students.max() < 15
    assert students.nunique() == 2


@pytest.mark.slow
def test_only_a_wide_network_fits_wrong_labels():
    found = means(
        "double_descent", "width", widths=[2, 64], descent_samples=100, descent_epochs=300
    )
    assert found["training_error"][64] < 1 < 20 < found["training_error"][2]
    assert found["disagreement"].min() > 0


@pytest.mark.slow
def test_exposure_to_noise_helps_to_detect_scrambled_digits():
    found = means("outliers", "exposed", "method")["auroc"]
    assert found[1].min() > 95
    assert found[1]["cross-entropy"] > found[0]["cross-entropy"] + 2


@pytest.mark.slow
def test_outliers_of_another_size_and_colour_are_fitted_to_the_dataset():
    others = {
        name: {"kind": "images", "source": write_files(name, tinted_photos(each=each)), "size": 12}
        for name, each in (("a", 10), ("b", 12))
    }
    experiment = {
        "known_outliers": "a",
        "unseen_outliers": "b",
        "recipe": {"epochs": 3, "learning_rate": 0.01},
    }
    assert means("outliers", "exposed", datasets=others, **experiment)["auroc"][1].min() > 95


@pytest.mark.slow
def test_denoising_features_suffer_least_from_noise():
    found = means(
        "denoising",
        "noise",
        "method",
        noise_levels=[0, 1],
        recipe={"epochs": 60, "learning_rate": 0.01},
    )["error"]
    assert found[0].max() < 15
    assert found[1]["denoising auto-encoder"] < found[1]["auto-encoder"] - 2


def bench(item):
    planned = robustness(items=item)
    [job] = planned.planner.jobs_for(planned.runs("robustness")[:1])
    run_jobs(job.needs)
    return Bench(Work(job.spec.tasks[0], Path(), planned.planner.compute))


@pytest.mark.slow
def test_exactly_the_share_of_labels_is_wrong_and_accuracy_follows_it():
    own = bench("noisy_labels")
    clean, noisy = own.mislabelled(200, 0), own.mislabelled(200, 0.3)
    assert clean.x.equal(noisy.x)
    assert (clean.y != noisy.y).sum() == 60
    found = means("noisy_labels", "samples", "right_labels", wrong_shares=[0, 0.9])["accuracy"]
    assert found[600][60].max() < 25 < 85 < found[600][600].min()
    assert found[150][150].min() > 80, "a quarter of the samples gets as many steps"


@pytest.mark.slow
def test_the_error_of_a_regression_follows_sigma_over_root_n():
    found = means("noisy_targets", "copies", copies=[1, 16], seeds=3)
    assert found["rms_error"].tolist() == pytest.approx([1, 0.25], rel=0.15)


@pytest.mark.slow
def test_certificates_are_about_the_trained_network_on_raw_pixels():
    own = bench("certificates")
    model, x = own.network(), own.held_out.x
    (first, first_bias), (last, last_bias) = affine_layers(model, x.shape[1:])
    logits = (x.flatten(1).numpy() @ first.T + first_bias).clip(0) @ last.T + last_bias
    np.testing.assert_allclose(logits, model(x).detach(), atol=1e-5)
    found = means("certificates", "radius", radii=[0.001, 0.05, 0.5], exact_samples=10)
    assert (found["exact"].to_numpy() >= found["intervals_on_few"].to_numpy()).all()
    assert found["exact"][0.05].mean() > found["intervals_on_few"][0.05].mean()
    assert found["intervals"][0.001].min() > 80
    assert found["exact"][0.5].max() == found["undecided"].max() == 0


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["missing", "diverged"])
def test_every_item_is_drawn_without_a_finished_run(fault):
    experiment = {
        "subsets": "first",
        "widths": 2,
        "wrong_shares": 0,
        "copies": 1,
        "descent_epochs": 2,
    }
    experiment["recipe"] = {"epochs": 1, "learning_rate": 1e30}
    if fault == "diverged":
        del experiment["subsets"]
    else:  # with no run at all, it would get no figure
        planned = robustness(**experiment)
        [one] = planned.experiments_of("robustness")
        first = next(run for run in one.plan.runs if run.labels["item"] == "noisy_targets")
        run_jobs(planned.planner.jobs_for([first.task]))
    found = tables(robustness(records_only=fault == "missing", **experiment))
    counts = found["seeds"].query("item != 'noisy_targets'")[["runs", "diverged"]].drop_duplicates()
    assert counts.to_numpy().tolist() == [[0, fault == "diverged"]]
    assert len(list(Path("results/tiny/figures/robustness/a").glob("*.png"))) == 9 + (
        fault == "missing"
    )


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ({"items": "predictors"}, "`predictors` needs `subsets`"),
        ({"subsets": "frist"}, "subsets: unknown experiment 'frist'"),
        ({"subsets": "first", "sweep": {"sizes": 2}}, "subsets.first trains nothing"),
        ({"items": "criteria", "radii": 0.1}, "radii: it is for `certificates`"),
        ({"unseen_outliers": "dta"}, "unseen_outliers: unknown dataset 'dta'"),
        ({"unseen_outliers": "data"}, "must all differ"),
        ({"recipe": {"flip": True}}, "no crops or flips"),
    ],
)
def test_an_impossible_experiment_is_refused(experiment, message):
    with pytest.raises(InputError, match=message):
        robustness(**experiment)
