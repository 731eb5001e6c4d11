"""The study's jobs, run in this process, against numbers worked out the slow way."""

import shutil
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from beyondtask.analysis.tables import read_tables
from beyondtask.data.feeding.labelled import read_split
from beyondtask.errors import InputError
from beyondtask.methods.pairs import count_positives
from beyondtask.pipeline.work import Work
from beyondtask.store.records import Stored
from beyondtask.studies.subsets.analysis import order_tables
from beyondtask.studies.subsets.finetune import build
from beyondtask.studies.subsets.sampling import sampled_subsets
from tests.support import (
    TINY_SCRATCH,
    encoded,
    picture,
    project,
    random_weights,
    run_jobs,
    table,
    tinted_photos,
    write_files,
)

TABLES = Path("results/tiny/tables/subsets/first")
SWEEP = {"sizes": [3], "train": ["scratch"], "sample": 4, "scratch": TINY_SCRATCH}


def separated(folder, heads, epsilon):
    """The pairs that each head of a run separates."""
    stored = load_file(Path(folder, "rates.safetensors"))
    return {
        head: {p for p in combinations(range(10), 2) if (1 - abs(r[p[0]] - r[p[1]])) / 2 < epsilon}
        for head, r in zip(heads, stored["positives"] / stored["totals"], strict=True)
    }


def test_samples_are_nested_distinct_and_uniform():
    assert set(sampled_subsets(10, 4, 5, 0)) < set(sampled_subsets(10, 4, 24, 0))
    assert len(set(sampled_subsets(10, 4, 209, 0))) == 209
    assert sampled_subsets(10, 4, 999, 0) == list(combinations(range(10), 4))
    drawn = Counter(sampled_subsets(5, 2, 1, seed)[0] for seed in range(2000))
    assert len(drawn) == 10
    assert all(150 < count < 250 for count in drawn.values())


def test_too_many_subsets_are_refused_unless_sampled(monkeypatch):
    monkeypatch.setattr(order_tables, "COVER_SECONDS", 0.01)
    files = {f"{n}/{i}.png": encoded(picture([n, i])) for n in range(30) for i in range(2)}
    dataset = {"kind": "images", "source": write_files("many", files), "size": 8}
    with pytest.raises(InputError, match=r"1\.55e\+08 subsets of 15; set `sample`"):
        project(dataset, sizes=[15])
    run_jobs(project(dataset, sizes=[2, 15], sample=7, epsilon_sweep=[]).jobs("all"))
    assert table("screening")["n"].value_counts().to_dict() == {2: 435, 15: 7}
    assert "no cover was proved minimal" in table("fundamental")["note"].item()


@pytest.mark.slow
def test_tables_9_to_11_follow_from_the_stored_counts():
    epsilon = 0.21  # no error on 20 images a class comes near it
    settings = SWEEP | {"train": ["finetune", "scratch"], "seeds": 2, "epsilon": epsilon}
    settings["scratch"] = TINY_SCRATCH | {"epochs": 8, "flip": False, "crop_padding": 0}
    backbones = [random_weights()]
    run_jobs(
        project(backbones=backbones, input_size=16, finetune={"epochs": 1}, **settings).jobs("all")
    )
    runs = table("runs")
    frozen = separated(runs["folder"][0], list(combinations(range(10), 2)), epsilon)
    for method, shown in (("finetune", ["table9", "table10"]), ("scratch", ["table11"])):
        values = {name: {} for name in ("separability", "class_separability", "pair_separability")}
        for run in runs[runs["method"] == method].itertuples():
            subset = tuple(map(int, run.classes.split("|")))
            pairs = list(combinations(subset, 2))
            trained = separated(run.folder, pairs, epsilon)
            points = [("separability", subset, pairs)]
            points += [("class_separability", c, [p for p in pairs if c in p]) for c in subset]
            points += [("pair_separability", pair, [pair]) for pair in pairs]
            for metric, point, heads in points:
                counts = [len(set().union(*map(sets.get, heads))) for sets in (frozen, trained)]
                values[metric].setdefault(point, []).append(counts)
        rows = [row for name in shown for row in table(name).itertuples()]
        assert [row.metric for row in rows] == list(values)
        for row in rows:
            x, y = np.transpose([np.mean(counts, 0) for counts in values[row.metric].values()])
            assert (row.points, row.runs, row.planned) == (len(x), 8, 8)
            expected = (np.corrcoef(x, y)[0, 1], *np.polyfit(x, y, 1))
            assert (row.pearson, row.slope, row.intercept) == pytest.approx(expected, 1e-5, 1e-5)

    screening, extremes = table("screening"), table("extremes").query("method == 'screen'")
    assert (
        extremes["separability"].iloc[[0, 5]].tolist()
        == screening["separability"].agg(["max", "min"]).tolist()
    )
    assert extremes["classes"].iloc[0] in set(screening.query("rank == 1")["classes"])


def test_fine_tuning_starts_from_the_screened_heads_and_then_moves_the_backbone():
    planned = project(backbones=[random_weights()], input_size=16, **SWEEP | {"train": "finetune"})
    run_jobs(planned.planner.jobs_for(planned.runs("all")[:1]))
    task = planned.planner.jobs_for(planned.runs("all")[1:2])[0].spec.tasks[0]
    cpu = torch.device("cpu")
    model = build(Work(task, Path(), planned.planner.compute)).model.train()
    images, labels = read_split(task.input("data"), "test", cpu).take(torch.arange(200))
    scores = model(images)
    screened = load_file(planned.runs("all")[0].folder / "rates.safetensors")["positives"]
    pairs = list(combinations(range(10), 2))
    rows = [pairs.index(pair) for pair in combinations(task.settings["subset"], 2)]
    assert np.abs(count_positives(scores, labels, 10).numpy() - screened[rows]).sum() <= 1
    scores.sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


def test_training_from_scratch_learns_its_pairs(device):
    recipe = {"width": 4, "epochs": 15, "batch_size": 16, "crop_padding": 0, "flip": False}
    top = {"compute": {"device": device}}
    run_jobs(project(top=top, **SWEEP | {"sample": 1, "scratch": recipe}).jobs("all"))
    assert table("own_error")["after"].item() < 0.1


def test_a_diverged_run_is_counted_and_enters_no_mean():
    planned = project(**SWEEP)
    exploding = planned.runs("all")[2]
    exploding.identity["recipe"] = exploding.identity["recipe"] | {"learning_rate": 1e30}
    run_jobs(planned.jobs("all"))
    assert table("runs")["status"].tolist() == ["done", "done", "diverged", "done", "done"]
    points, row = table("separability"), table("table11").iloc[0]
    assert points["after"].isna().tolist() == [False, True, False, False]
    assert row[["points", "runs", "planned", "diverged"]].tolist() == [3, 3, 4, 1]
    assert row["mean_after"] == pytest.approx(points["after"].mean(), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "present"), [("scratch-*", 0), ("screen-*", 4)])
def test_tables_and_figures_are_made_with_runs_missing(lost, present, drawn):
    run_jobs(project(**SWEEP).jobs("all"))
    for folder in Path("results/runs").glob(lost):
        shutil.rmtree(folder)
    jobs = project(records_only=True, **SWEEP).jobs("subsets")
    assert {job.spec.rule for job in jobs} == {"tables", "figures"}
    run_jobs(jobs, skip=())
    for name, found in read_tables(Stored.open(TABLES)).items():
        assert name == "runs" or found[["runs", "planned"]].notna().all(axis=None), name
        assert not found.empty, name
    row = table("table11").iloc[0]
    assert (row["runs"], row["planned"], row["note"]) == (
        present,
        4,
        "undefined: fewer than 3 points",
    )
    figure = drawn["scratch_separability_none"]
    assert ("0 of 4 runs" in figure.axes[0].get_title()) == (not present)
    assert "Incomplete: " in figure.get_suptitle()


@pytest.mark.slow
def test_odd_class_names_reach_tables_and_figures_unchanged(drawn):
    names = ("$\\frac{$", "=SUM(A1)", "NA")
    dataset = {"kind": "images", "source": write_files("photos", tinted_photos(names)), "size": 8}
    run_jobs(project(dataset, **SWEEP | {"sizes": [2]}).jobs("all"), skip=())
    assert read_tables(Stored.open(TABLES))["class_separability"]["classes"].tolist() == list(names)
    [axes] = drawn["scratch_class_separability_none"].axes
    assert {line for text in axes.texts for line in text.get_text().split("\n")} == set(names)
