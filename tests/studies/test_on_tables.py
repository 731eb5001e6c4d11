"""Every study that takes a table learns from one, with the defaults that suit it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from beyondtask.errors import InputError
from tests.support import learned, project, run_jobs

SMALL = {"width": 4, "seeds": 1, "recipe": {"epochs": 10, "batch_size": 32}}


def results(study, experiment, name, **dataset):
    """Nine classes in three groups, in units that are far apart. `size` follows a feature."""
    random, labels = np.random.default_rng(0), np.arange(540) % 9
    x = 3 * random.normal(size=(9, 12))[labels] + random.normal(size=(540, 12))
    table = pd.DataFrame(1.7e9 + x * np.logspace(-1, 3, 12)).add_prefix("x")
    table.assign(species=labels, genus=labels // 3, size=x[:, 0], id=range(540)).to_csv(
        "t.csv", index=False
    )
    dataset = {"kind": "table", "source": "t.csv"} | (dataset or {"label": "species"})
    dataset["ignore"] = sorted({"species", "genus", "size", "id"} - set(dataset.values()))
    planned = project(
        dataset, {"subsets": None, study: {"first": {"dataset": "data"} | experiment}}
    )
    run_jobs(planned.jobs("all"), skip=())
    return pd.read_csv(f"results/tiny/tables/{study}/first/{name}.csv")


@pytest.mark.slow
def test_subsets_are_screened_and_trained():
    experiment = {
        "sizes": 3,
        "train": "scratch",
        "sample": 2,
        "scratch": {"width": 4, "epochs": 10},
    }
    errors = results("subsets", experiment, "own_error")
    assert errors[["before", "after"]].max(axis=None) < 0.05
    assert set(errors["backbone"]) == {"none"}


@pytest.mark.slow
def test_mixup_classifies():
    methods = {"plain": "none", "local": {"mix": "exponential", "alpha": 1}, "ada": "adamixup"}
    errors = results("mixup", SMALL | {"kind": "classification", "methods": methods}, "errors")
    assert learned(errors)["error"].max() < 5


@pytest.mark.slow
def test_fierce_trains_on_the_groups_and_recovers_the_labels():
    found = results(
        "fierce", SMALL | {"kind": "classes"}, "summary", label="species", group="genus"
    )
    assert learned(found).query("measure == 'knn_error'")["mean"].max() < 20
    assert set(pd.read_csv("results/tiny/tables/fierce/first/embedding.csv")["label"]) == {0, 1, 2}


@pytest.mark.slow
def test_fierce_recovers_a_target():
    experiment = SMALL | {"kind": "continuous", "recipe": {"epochs": 20, "learning_rate": 0.01}}
    means = (
        learned(results("fierce", experiment, "summary", target="size"))
        .groupby("measure")["mean"]
        .max()
    )
    assert means["error"] < 25
    assert means["mse"] < pd.read_csv("t.csv")["size"].var() / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own", "name"), [({"kind": "transfer", "ways": 3}, "table8"), ({"kind": "pairs"}, "table12")]
)
def test_few_shot_episodes_beat_chance(own, name):
    found = results("fewshot", SMALL | own | {"episodes": 100}, name)
    assert (learned(found) if name == "table8" else found)["accuracy"].min() > 70


def test_a_table_ranks_the_pairs_for_features_that_are_supplied():
    labels = np.arange(180) % 9
    np.savez("f.npz", features=np.eye(9)[labels], labels=labels)
    found = results("fewshot", {"kind": "pairs", "features": "f.npz"}, "table12")
    assert found["accuracy"].tolist() == [100] * 3


@pytest.mark.slow
def test_translations_run_on_a_table_with_edges():
    Path("edges.csv").write_text("source,target\n" + "".join(f"{n},{n + 9}\n" for n in range(531)))
    experiment = {"kind": "nodes", "splits": 1, "widths": 16, "recipe": {"epochs": 40}}
    dataset = {"kind": "graph", "label": "species", "id": "id", "edges": "edges.csv"}
    assert results("translations", experiment, "accuracy", **dataset)["accuracy"].min() > 70


@pytest.mark.parametrize(
    ("study", "experiment", "message"),
    [
        ("subsets", {"backbones": "resnet18"}, "backbones: the rows of a table are features"),
        ("subsets", {"train": "finetune"}, "`finetune` needs a backbone"),
        (
            "mixup",
            {"kind": "classification", "recipe": {"flip": True}},
            "recipe.flip: it is for images",
        ),
        ("mixup", {"kind": "classification", "model": "lenet5"}, "model: it is for images"),
        ("fierce", {"kind": "continuous"}, "holds a table of classes"),
        ("translations", {"kind": "images"}, "holds a table of classes"),
    ],
)
def test_what_needs_images_is_refused(study, experiment, message):
    with pytest.raises(InputError, match=message):
        results(study, experiment, "")
