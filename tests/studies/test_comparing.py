"""A fair fight on a user's data: splits, trials, the final fit, and criteria that combine."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_wine
from torch import nn
from torch.nn.functional import cross_entropy

from beyondtask.analysis.paper import WITH_TRIALS
from beyondtask.errors import InputError
from beyondtask.methods.mixup import LocalMixup
from beyondtask.models.classifier import Classifier
from beyondtask.store.records import Stored
from beyondtask.training.criteria.named import criterion_of
from beyondtask.training.criteria.settings import Method
from tests.studies.test_own_methods import experiment, table
from tests.support import ONCE, run_jobs

RATES = {"criterion": "label_smoothing", "recipe": {"learning_rate": [1e-6, 0.2]}}


def on_wine(methods, **settings):
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    wine = {"kind": "table", "source": "wine.csv", "label": "target"}
    settings = {"seeds": 1, "width": 4, "recipe": {"epochs": 3, "batch_size": 32}} | settings
    return experiment("mixup", wine, kind="classification", methods=methods, **settings)


def folders_of(planned, method):
    return {r.task.folder for r in planned.experiments[0].plan.runs if r.labels["method"] == method}


def test_tuning_one_method_trains_no_other_again():
    before, after = (on_wine({"plain": "none", "ours": ours}) for ours in ("mixup", RATES))
    assert folders_of(before, "plain") == folders_of(after, "plain")
    assert len(folders_of(before, "plain")) == 2 * 5  # a trial and a final fit, on each split
    assert folders_of(on_wine({"plain": "none"}, **ONCE), "plain") < folders_of(after, "plain")


@pytest.mark.slow
def test_the_chosen_value_is_fitted_again_on_all_the_training_rows():
    planned = on_wine({"plain": "none", "ours": RATES}, splits=2)
    run_jobs(planned.jobs("mixup"))
    runs = table("mixup", "runs")
    final = runs.query("method == 'ours' and stage == 'final'")
    assert list(final["value"]) == [0.2, 0.2]
    given = on_wine({"ours": RATES | {"recipe": {"learning_rate": 0.2}}}, **ONCE)
    run_jobs(given.planner.jobs_for(given.runs("all")))
    refitted, direct = (
        Stored.open(final["folder"].iloc[0]),
        Stored.open(given.runs("all")[0].folder),
    )
    assert refitted.file("epochs.csv").read_text() == direct.file("epochs.csv").read_text()

    standings = table("mixup", "standings").set_index("method")
    assert standings["mean"]["majority class"] == pytest.approx(100 * (1 - 14 / 36), abs=0.01)
    [chosen] = standings.index[standings["chosen"]]
    assert standings["validation"][chosen] == standings["validation"].min()
    assert set(runs.query("chosen")["method"]) == {chosen}
    folder = Path("results/tiny/tables/mixup/a")
    assert WITH_TRIALS in (folder / "errors.md").read_text("utf-8")
    assert WITH_TRIALS not in (folder / "chosen.md").read_text("utf-8")


def test_a_split_that_the_user_gave_is_not_drawn_again():
    rows = load_wine(as_frame=True).frame
    rows.assign(split=np.where(rows.index % 4, "train", "test")).to_csv("fixed.csv", index=False)
    fixed = {"kind": "table", "source": "fixed.csv", "label": "target"}
    settings = {"kind": "classification", "recipe": {}, "methods": {"plain": "none"}}
    [one] = experiment("mixup", fixed, **settings).experiments
    design = one.plan.table_settings["design"]
    assert (design["splits"], design["held_out"]) == (1, 45)
    with pytest.raises(InputError, match="the split is given"):
        experiment("mixup", fixed, splits=3, **settings)


@pytest.mark.parametrize("features", [13, 3072])
def test_the_default_alpha_is_local_whatever_the_scale_of_the_data(features):
    x = torch.randn(128, features, generator=torch.Generator().manual_seed(0))
    y = torch.zeros(128, dtype=torch.long)
    shares = [LocalMixup(locality=value).effective_share(x, y) for value in (0.5, 1, 2)]
    assert 0.9 > shares[0] > shares[1] > shares[2] > 0.005
    assert LocalMixup().effective_share(1000 * x, y) == pytest.approx(shares[1], rel=0.01)


PENALTY = """
from torch import nn

class Length(nn.Module):
    def __init__(self, model):
        super().__init__()

    def forward(self, features, logits, generator):
        return features.square().mean()
"""


def loss_of(method):
    torch.manual_seed(0)
    model = Classifier(nn.Identity(), nn.Linear(5, 6), 6, 3)
    x, y = torch.randn(32, 5), torch.arange(32) % 3
    seen = []
    model.body.register_forward_hook(lambda _, __, features: seen.append(features))
    settings = Method.model_validate(method).variants()[0].settings
    loss = criterion_of(settings, model)(model, x, y, torch.Generator().manual_seed(1))
    [features] = seen
    return loss.item(), features, model.head(features), y


@pytest.mark.parametrize("criterion", ["cross_entropy", "label_smoothing", "mixup", "local_mixup"])
def test_a_penalty_is_added_to_any_loss_with_no_second_pass(criterion, mine):
    mine(PENALTY)
    alone, *_ = loss_of(criterion)
    plus = {"criterion": "mine:Length", "weight": 3}
    both, features, _, _ = loss_of({"criterion": criterion, "plus": plus})
    assert both == pytest.approx(alone + 3 * features.square().mean().item())


def test_fierce_as_a_penalty_on_cross_entropy_is_fierce():
    plus = {"criterion": "cross_entropy", "plus": {"criterion": "fierce", "weight": 0.3}}
    assert loss_of(plus)[0] == pytest.approx(loss_of({"criterion": "fierce", "weight": 0.3})[0])


def test_a_mixture_that_pairs_each_sample_with_itself_smooths_as_label_smoothing_does():
    loss, _, logits, y = loss_of(
        {"mix": "threshold", "epsilon": 0, "pairing": "sampled", "smoothing": 0.2}
    )
    targets = torch.full((32, 3), 0.1).scatter(1, y[:, None], 0.8)
    assert loss == pytest.approx(cross_entropy(logits, targets).item())


@pytest.mark.slow
def test_the_comparison_has_a_row_for_each_method_and_a_column_for_each_dataset():
    planned = on_wine({"plain": "none", "50% & more_": "mixup"}, splits=3, choose="nothing")
    run_jobs(planned.jobs("all"), report=True)
    found = pd.read_csv("results/tiny/report/comparison.csv").set_index("method")
    assert list(found.index) == ["plain", "50% & more_", "majority class"]
    errors = table("mixup", "seeds").query("method == 'plain' and level == 0")["error"]
    half = 4.302653 * np.sqrt(max(errors.var(), (50 / 36) ** 2) * (1 / 3 + 36 / 142))
    assert found.loc["plain", "data_high"] == pytest.approx(errors.mean() + half, rel=1e-4)
    assert r"50\% \& more\_ &" in Path("results/tiny/report/comparison.tex").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("choose", "levels"), [("nothing", {"plain"}), ("values", set())])
def test_a_sweep_is_drawn_only_beside_runs_on_the_same_samples(choose, levels, drawn):
    methods = {"plain": "cross_entropy", "FIERCE": {"criterion": "fierce", "weight": [50, 0.1]}}
    settings = {"kind": "unmixing", "choose": choose, "methods": methods, "seeds": 1}
    if choose == "values":
        settings["validation_fraction"] = 0.2
    planned = experiment("fierce", {"kind": "generated_scene"}, **settings)
    run_jobs(planned.jobs("fierce"), ())

    def keys(name):
        return {text.get_text() for text in drawn[name].legends[0].texts}

    assert keys("sweep_weight") == {"FIERCE", *levels}
    summary = table("fierce", "summary")
    [weight] = summary.loc[summary["chosen"], "weight"].dropna().unique()
    assert any(key.startswith(f"FIERCE, λ = {weight:g}") for key in keys("epochs"))
