"""Every criterion and network in every study that takes them."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from beyondtask.analysis.choice import chosen_by
from beyondtask.analysis.comparison import Comparisons
from beyondtask.data.feeding.labelled import Labelled, set_aside
from beyondtask.drawing.marks import looks_of
from beyondtask.errors import InputError
from beyondtask.own_code import plugins
from beyondtask.store.records import Stored
from tests.own_code import MINE
from tests.support import TINY_MODEL, complete, project, run_jobs

RECIPE = {"epochs": 2, "batch_size": 32, "learning_rate": 0.01, "crop_padding": 0, "flip": False}
OURS = {"criterion": "mine:Penalty", "options": {"strength": 0.1}, "sweep": {"strength": [3]}}
METHODS = {
    "ours": OURS,
    "CutMix": "cutmix",
    "Manifold Mixup": "manifold_mixup",
    "Local Mixup": {"criterion": "local_mixup", "alpha": [0.1, 1]},
    "FIERCE": {"criterion": "fierce", "weight": 0.3},
}
SPLIT = {"base": list("0123"), "validation": list("456"), "novel": list("789")}
KINDS = {
    "mixup": {"kind": "classification", "validation_fraction": 0.25},
    "fierce": {"kind": "classes", "validation_fraction": 0.25},
    "fewshot": {"kind": "transfer", "ways": 3, "episodes": 20, "split": SPLIT},
}


def experiment(study, dataset=None, top=None, **settings):
    section = {"a": {"dataset": "data", "recipe": RECIPE, "seeds": 2} | settings}
    return project(dataset, {"subsets": None, study: section} | (top or {}))


def table(study, name):
    return pd.read_csv(f"results/tiny/tables/{study}/a/{name}.csv")


@pytest.mark.slow
@pytest.mark.parametrize("study", KINDS)
def test_all_criteria_share_a_table_and_sweeps_are_decided_on_validation(study, mine, drawn):
    mine(MINE)
    planned = experiment(study, model="mine:small", methods=METHODS, **KINDS[study])
    run_jobs(planned.jobs(study), skip=())
    chosen = table(study, "table8" if study == "fewshot" else "chosen")
    assert set(chosen["method"]) - {"majority class", "chance"} == set(METHODS)
    assert (chosen["runs"] == 2).all()
    pairs = table(study, "comparisons")
    assert len(pairs) == 15 * (1 + (study == "fewshot"))
    assert re.search("tie|ahead of", table(study, "answers")["answer"][0])
    if study != "fewshot":
        merit = {}
        for run in planned.experiments[0].plan.runs:
            if run.labels["stage"] == "final":
                continue
            result = Stored.open(run.task.folder).result
            error = result.get("validation_error") or result["measures"]["validation_knn_error"]
            merit.setdefault((run.labels["method"], run.labels["value"]), []).append(error)
        for method in ("ours", "Local Mixup"):
            best = min(
                (np.mean(errors), key[1]) for key, errors in merit.items() if key[0] == method
            )
            assert set(chosen.query("method == @method")["value"]) == {best[1]}
    labels = {text.get_text() for f in drawn.values() for text in f.axes[0].get_yticklabels()}
    assert {"ours, strength = 0.1", "ours, strength = 3", "Local Mixup, α = 1"} <= labels


@pytest.mark.slow
def test_a_users_code_and_the_new_criteria_are_replayed(mine, replaying):
    mine(MINE)
    compute = {"compute": {"device": replaying, "threads": 1, "runs_per_gpu": 4}}
    for model in ({"model": "mine:small"}, {"width": 2}, {"model": TINY_MODEL}):
        planned = experiment(
            "mixup", None, compute, kind="classification", seeds=1, methods=METHODS, **model
        )
        run_jobs(planned.planner.jobs_for(planned.runs("all")))
        records = [Stored.open(task.folder).record for task in planned.runs("all")]
        assert [r["name"] for r in records if not r["provenance"]["training"]["replayed"]] == []


@pytest.mark.parametrize(
    ("study", "settings"),
    [
        ("mixup", {"kind": "classification", "methods": {"a": "none"}}),
        ("fierce", {"kind": "continuous", "rotate": 30, "methods": {"a": "fierce"}}),
        ("robustness", {"items": "criteria"}),
    ],
)
def test_a_timm_network_trains(study, settings):
    planned = experiment(study, model=TINY_MODEL, seeds=1, keep_weights=True, **settings)
    run = complete(planned, planned.runs("all")[0])
    assert not run.result["diverged"]
    assert b"layer4.0.conv1.weight" in run.file("weights.safetensors").read_bytes()


def test_a_backbone_of_ones_own_gives_its_features_with_or_without_a_file(mine):
    mine(MINE)
    torch.manual_seed(5)
    network = plugins.load("mine:small")(3, width=2)[0]
    save_file(network.state_dict(), "ours.safetensors")
    own = {"model": "mine:small", "options": {"width": 2}, "weights": "ours.safetensors"}
    planned = project(backbones=[own | {"name": "file"}, "mine:small"])
    with_file, without = (complete(planned, t.inputs["features"]) for t in planned.runs("all"))
    images = np.load(Stored.open(planned.datasets["data"].prepared.folder).file("test_images.npy"))
    expected = network(torch.from_numpy(images).repeat(1, 3, 1, 1) / 255).detach()
    assert np.load(with_file.file("test_features.npy")) == pytest.approx(expected.numpy(), abs=1e-6)
    assert without.result["dim"] == 16


def test_a_backbone_with_lazy_layers_needs_a_file_to_give_them_weights(mine):
    mine(MINE.replace("Conv2d(channels, ", "LazyConv2d("))
    network = plugins.load("mine:small")(3)[0]
    network(torch.zeros(1, 3, 8, 8))
    save_file(network.state_dict(), "ours.safetensors")
    own = {"name": "file", "model": "mine:small", "weights": "ours.safetensors"}
    planned = project(backbones=[own, "mine:small"])
    with_file, without = (task.inputs["features"] for task in planned.runs("all"))
    assert complete(planned, with_file).result["dim"] == 16
    with pytest.raises(InputError, match=r"mine:small has lazy layers.*`weights` file"):
        complete(planned, without)


def two_features():
    random = np.random.RandomState(0)
    x = random.randn(150, 2) + 6 * np.eye(3)[np.arange(150) % 3, :2]
    rows = {"length": 100 + 10 * x[:, 0], "width": x[:, 1], "kind": list("abc") * 50}
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    return {"kind": "table", "source": "rows.csv", "label": "kind"}


@pytest.mark.slow
def test_a_table_of_two_features_gets_its_regions_and_its_distances(mine, drawn):
    mine(MINE)
    settings = {"kind": "classification", "seeds": 1, "recipe": {"epochs": 20, "batch_size": 32}}
    methods = {"plain": "none", "Manifold": "manifold_mixup"}
    planned = experiment("mixup", two_features(), model="mine:rows", methods=methods, **settings)
    run_jobs(planned.jobs("mixup"), skip=())
    grid, points = table("mixup", "boundaries").query("method == 'plain'"), table("mixup", "points")
    gaps = np.abs(points[["x", "y"]].to_numpy()[:, None] - grid[["x", "y"]].to_numpy()).sum(2)
    assert (grid["label"].to_numpy()[gaps.argmin(1)] == points["label"]).mean() > 0.95
    shares = table("mixup", "distances")[["intra_class", "inter_class"]].sum()
    assert list(shares) == pytest.approx([39 / 119, 80 / 119], abs=1e-4)
    assert [axes.get_title() for axes in drawn["boundaries"].axes] == list(methods)
    assert drawn["boundaries"].axes[0].get_xlabel() == "length (standardised)"
    assert "distances" in drawn


def test_what_needs_images_is_refused_on_a_table():
    with pytest.raises(InputError, match=r"methods\.a: cutmix is for images"):
        experiment("mixup", two_features(), kind="classification", methods={"a": "cutmix"})


@pytest.mark.slow
def test_unmixing_decides_a_sweep_on_pixels_that_it_set_aside():
    methods = {"FIERCE": {"criterion": "fierce", "weight": [0, 50]}}
    settings = {"kind": "unmixing", "validation_fraction": 0.2, "methods": methods, "seeds": 1}
    planned = experiment("fierce", {"kind": "generated_scene"}, **settings)
    run_jobs(planned.jobs("fierce"))
    errors = {
        task.settings["criterion"]["options"]["weight"]: Stored.open(task.folder).result["measures"]
        for task in planned.runs("all")
        if task.is_trial
    }
    best = min(errors, key=lambda weight: errors[weight]["validation_raw_error"])
    assert set(table("fierce", "chosen")["weight"].dropna()) == {best}
    assert errors[best]["validation_raw_error"] == pytest.approx(errors[best]["raw_error"], rel=0.5)


def test_validation_samples_are_a_share_of_each_class_and_are_not_trained_on():
    labels = torch.tensor([0] * 10 + [1] * 20 + [2])
    parts = set_aside(Labelled(torch.arange(31.0), labels), 0.2, None)
    (kept, _), (aside, of_aside) = (part.take(torch.arange(len(part))) for part in parts)
    assert sorted([*kept.tolist(), *aside.tolist()]) == list(range(31))
    assert of_aside.tolist() == labels[aside.long()].tolist() == [0] * 2 + [1] * 4


def seeds_of(**errors):
    rows = [
        {
            "method": name[0],
            "role": "other",
            "parameter": "k" * (len(name) > 1),
            "value": float(name[1:] or 0),
        }
        | {"seed": seed, "error": error, "runs": 1, "planned": 1, "diverged": int(np.isnan(error))}
        for name, values in errors.items()
        for seed, error in enumerate(values)
    ]
    return pd.DataFrame(rows)


def test_a_variant_is_not_chosen_for_the_one_seed_that_did_not_diverge():
    seeds = seeds_of(a1=[5, 5], a2=[1, np.nan], a3=[4, 4], b=[9, 9])
    assert list(chosen_by(-seeds["error"], seeds)) == [False] * 4 + [True] * 4


def test_comparisons_are_paired_by_seed():
    seeds = seeds_of(a=[10, 20, 30], b=[9, 19.1, 28.9], c=[30, 10, 20.3])
    found = Comparisons(seeds, "error", "error (%)").tables()
    first = found["comparisons"].table.iloc[0]
    half = 4.302653 * 0.1 / 3**0.5
    assert (first["method"], first["minus"]) == ("b", "a")
    assert list(first[["difference", "low", "high"]]) == pytest.approx([-1, -1 - half, -1 + half])
    assert list(found["answers"]["answer"]) == [
        "On held-out data, b (error (%) 19) is clearly ahead of a. Every other pair is a tie: "
        "these runs cannot tell them apart. No method is chosen, since nothing was set aside for "
        "validation. Intervals are 95%. They are over seeds, for this one split."
    ]


def test_an_answer_trusts_neither_a_few_equal_differences_nor_a_sweep_on_held_out_samples():
    [answer] = (
        Comparisons(seeds_of(a=[5, 6], b1=[4, 5], b2=[7, 9]), "error", "error")
        .tables()["answers"]
        .answer
    )
    assert "Every pair of methods is a tie" in answer
    assert "set `validation_fraction`" in answer


def test_no_two_methods_share_a_colour_and_a_users_has_its_own_in_every_study():
    criteria = ["mixup", "triplet", "fierce", "mine:Penalty", "mine:Other"]
    rows = pd.DataFrame({"name": criteria, "method": criteria, "criterion": criteria})
    looks = looks_of(rows, "criterion")
    assert len({look.color for look in looks.values()}) == len(criteria)
    assert looks_of(rows[3:4], "criterion")["mine:Penalty"].color == looks["mine:Penalty"].color
