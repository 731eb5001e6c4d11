"""Copies, and the samples of one subject, stay on one side of every split that we draw."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL.PngImagePlugin import PngInfo

from beyondtask.data.declared.ties import Ties, firsts, original_rows
from beyondtask.data.feeding.labelled import read_split, set_aside
from beyondtask.data.store.rows import BOTH, StoredRows
from beyondtask.data.store.selection import draw
from beyondtask.errors import InputError
from beyondtask.store.records import Stored
from beyondtask.studies.subsets.rates import load_rates
from tests.support import encoded, picture, prepared, project, run_jobs, write_files

TABLE = {"kind": "table", "source": "t.csv", "label": "label"}


def noise(labels, columns=8):
    values = np.random.RandomState(0).randn(len(labels), columns).round(4)
    return pd.DataFrame(values).add_prefix("x").assign(label=labels)


def saved(frame, **options):
    frame.to_csv("t.csv", index=False)
    return TABLE | options


def distinct(samples):
    return {np.asarray(one).tobytes() for one in samples}


def assert_apart(dataset):
    """And that the plan knows the counts."""
    stored, arrays = prepared(dataset)
    assert distinct(arrays["train_images"]).isdisjoint(distinct(arrays["test_images"]))
    planned = project(dataset).datasets["data"]
    assert [list(planned.train), list(planned.test)] == [
        stored.result[k] for k in ("train", "test")
    ]
    parts = set_aside(read_split(stored, "train", torch.device("cpu")), 0.25, stored)
    kept, aside = (distinct(part.take(torch.arange(len(part)))[0]) for part in parts)
    assert aside and kept.isdisjoint(aside)
    return stored, planned


@pytest.mark.parametrize("options", [{}, {"seed": 1, "test_fraction": 0.4}])
def test_the_copies_of_an_oversampled_class_stay_together(options):
    frame = noise(["common"] * 200 + ["rare"] * 20)
    project(dataset := saved(pd.concat([frame, *[frame[200:]] * 9])))
    stored, planned = assert_apart(dataset | options)
    assert stored.result["test"] == [200 * options.get("test_fraction", 0.2)] * 2
    assert "180 rows are copies" in planned.notes[0]
    assert list(planned.prepared.corrections) == ["copies"]
    assert np.bincount(StoredRows(stored, "images", BOTH).labels).tolist() == [200, 20]
    held_out = StoredRows(stored, "images", "test", [1], for_episodes=True).read()
    assert len(held_out) == len(distinct(held_out)) == stored.result["test"][1] / 10


def test_noise_whose_rows_occur_four_times_is_not_learned_on_any_split_of_a_screening():
    planned = project(saved(pd.concat([noise(np.arange(120) % 2, 200)] * 4)), splits=4, C=10)
    run_jobs(planned.planner.jobs_for(planned.runs("all")))
    for task in planned.runs("all"):
        [(first, second)], totals = load_rates(Stored.open(task.folder))
        assert (first + totals[1] - second) / totals.sum() > 0.25


def test_images_are_compared_by_their_pixels():
    (comment := PngInfo()).add_text("by", "another program")
    ways = {"a.png": {}, "b.png": {"pnginfo": comment}, "c.bmp": {"file_format": "BMP"}}
    files = {
        f"{label}/{n}{name}": encoded(picture([label, n]), **options)
        for label in range(2)
        for n in range(10)
        for name, options in ways.items()
    }
    stored, _ = assert_apart({"kind": "images", "source": write_files("photos", files), "size": 8})
    assert stored.result["test"] == [6, 6]


def test_copies_across_the_users_own_split_are_not_scored():
    frame = noise(np.arange(40) % 2)
    parts = frame[:30].assign(split="train"), frame[26:].assign(split="test")
    stored, planned = assert_apart(saved(pd.concat(parts)))
    assert (stored.result["train"], stored.result["test"]) == ([15, 15], [5, 5])
    assert "4 of the 14 held-out rows have a copy in training" in planned.notes[1]
    with pytest.raises(InputError, match="nothing can be held out of 0, 1"):
        project(saved(pd.concat([frame.assign(split="train"), frame.assign(split="test")])))


def test_a_subject_stays_on_one_side_however_its_id_was_written():
    frame = noise(np.arange(40) % 2).assign(subject=np.arange(40) + 101)
    frame = frame.loc[frame.index.repeat(10)].assign(x0=np.repeat(np.arange(40.0), 10))
    frame["x1"] += np.random.RandomState(1).randn(400)
    frame["subject"] = [f"{n}.0" if at % 2 else n for at, n in enumerate(frame["subject"])]
    stored, arrays = prepared(saved(frame, split_by="subject"))
    train, test = (set(arrays[f"{split}_images"][:, 0].flat) for split in ("train", "test"))
    assert (len(train), len(test), train & test) == (32, 8, set())
    assert "subject" not in stored.result["columns"]


def test_the_images_of_a_subject_stay_on_one_side():
    write_files("faces", {f"{n}.png": encoded(picture(n)) for n in range(30)})
    Path("t.csv").write_text(
        "image,target,who\n" + "".join(f"{n},{n // 3},p{n // 3}\n" for n in range(30))
    )
    dataset = {"kind": "regression", "source": "faces", "targets": "t.csv", "split_by": "who"}
    _, arrays = prepared(dataset, {"kind": "continuous"})
    assert len(arrays["test_targets"]) == 6
    assert set(arrays["train_targets"]).isdisjoint(arrays["test_targets"])


def test_rows_of_few_possible_values_agree_by_chance_and_train_nothing_again():
    rows = np.random.RandomState(0).randint(0, 2, (200, 3)).astype(float)
    assert original_rows(rows).tolist() == list(range(200))
    planned = project(saved(pd.DataFrame(rows).add_prefix("x").assign(label=np.arange(200) % 2)))
    assert not planned.runs("all")[0].corrections


@given(
    st.lists(st.tuples(*[st.integers(0, most) for most in (2, 30, 30)]), min_size=6, max_size=40)
)
def test_no_tie_crosses_a_split_and_every_class_is_trained_on(samples):
    labels, copies, subjects = zip(*samples, strict=True)
    labels = np.unique(labels, return_inverse=True)[1]
    is_test = draw(labels, Ties.of(firsts(copies), subjects), 0.3, seed=0)
    for ties in map(np.array, (copies, subjects)):
        assert set(ties[is_test]).isdisjoint(ties[~is_test])
    assert set(labels[~is_test]) == set(labels)


def test_clusters_of_one_sample_give_the_split_without_ties():
    labels, alone = np.arange(57) % 3, np.arange(57)
    assert (draw(labels, Ties(alone, alone), 0.2, 3) == draw(labels, None, 0.2, 3)).all()
