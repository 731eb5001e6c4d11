"""What a user gives is used or refused by name, and what comes out degenerate is refused."""

import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file

import beyondtask
from beyondtask.data.reading.pictures import decode
from beyondtask.data.reading.spreadsheet import as_id
from beyondtask.errors import InputError
from beyondtask.store.records import Stored
from tests.data.test_leaks import noise, saved
from tests.support import (
    DIGITS,
    TINY_MODEL,
    complete,
    encoded,
    fierce_project,
    prepared,
    project,
    translations_project,
    write_files,
)

IMAGES = {"kind": "images", "source": "photos", "size": 8}
TWO = np.arange(100) % 2


def test_an_index_that_starts_again_is_left_out():
    planned = project(
        saved(pd.concat([noise(sorted(TWO)), noise(sorted(TWO)).round(3)]).reset_index())
    )
    assert planned.datasets["data"].channels == 8
    assert "'index': an index or row numbers" in planned.notes()[0]


@pytest.mark.parametrize(
    "names", [("1", "1.0"), ("Gull", "gull"), ("a b", "a  b."), ("10", "1e+01")]
)
def test_two_spellings_of_a_label_are_refused_unless_they_are_meant(names):
    dataset = saved(noise([names[0]] * 50 + [names[1]] * 50))
    with pytest.raises(InputError, match=r"line 52: '.*', '.*' look like one label") as refusal:
        project(dataset)
    assert all(repr(name) in str(refusal.value) for name in names)
    assert len(project(dataset | {"keep_labels": list(names)}).datasets["data"].classes) == 2


def test_a_whole_number_is_one_id_and_other_text_is_left_alone():
    written = ["100000", "100000.0", "100000,00", "1e+05", "1.000000000000000000e+05"]
    assert set(map(as_id, written)) == {"100000"}
    others = ["007", "1.5", "1e5", "2E10", "007.0", "9007199254740993", "1.55e+01"]
    assert list(map(as_id, others)) == others


@pytest.mark.parametrize("line", [2, 102])
def test_a_total_row_is_refused_with_its_line(line):
    frame = noise([f"s{n}" for n in range(100)]).assign(weight=lambda f: (50 + 5 * f.x0).round(1))
    dataset = saved(frame, label=None, target="weight", ignore="label")
    fierce_project(dataset, {"kind": "continuous"})
    total = frame.sum().to_frame().T.assign(label="Total")
    saved(pd.concat([total, frame] if line == 2 else [frame, total]))
    with pytest.raises(InputError, match=f"line {line}: it is the total of the other rows"):
        fierce_project(dataset, {"kind": "continuous"})


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding_keeps_its_unit(precision):
    total = np.random.RandomState(0).dirichlet([1, 1, 1], 100).astype(precision).sum(1)
    assert np.ptp(total)
    stored, _ = prepared(saved(noise(TWO).assign(total=total, time=1.7e9 + TWO)))
    assert stored.result["scale"][-2:] == [1, 0.5]
    assert stored.record["corrections"] == ["rounding"]


def communities():
    """Weak features in ordinary units, and links within each of three classes."""
    labels = np.arange(150) % 3
    nodes = noise(labels).assign(id=np.arange(150))
    nodes.iloc[:, :8] = 300 + 50 * (nodes.iloc[:, :8] + np.eye(8)[labels])
    linked = np.random.RandomState(1).rand(150, 150) < 0.1 * (labels[:, None] == labels)
    return nodes, pd.DataFrame(np.argwhere(np.triu(linked, 1)), columns=["source", "target"])


def on_graph(nodes, edges, **options):
    edges.to_csv("edges.csv", index=False)
    experiment = {"kind": "nodes", "methods": "gcn", "splits": 1, "keep_weights": True}
    dataset = saved(nodes, kind="graph", edges="edges.csv", **options)
    return translations_project(dataset, experiment | {"recipe": {"epochs": 60}})


def test_a_graphs_model_takes_its_file_as_it_is_and_names_its_classes():
    nodes, edges = communities()
    nodes["label"] = np.array(["ant", "bee", "cat"])[nodes["label"]]
    planned = on_graph(nodes, edges.astype(float))
    model = beyondtask.load_model(complete(planned, planned.runs("all")[0]).folder)
    scores = model(nodes)
    assert (np.array(model.classes)[scores.argmax(1)] == nodes["label"]).mean() > 0.9
    model.columns, model._facts = [], {"graphs": ["own"]}  # as release 0.2.0 stored it
    torch.testing.assert_close(model(nodes.filter(like="x").to_numpy()), scores)


def test_vertices_with_no_label_pass_messages_and_are_neither_trained_on_nor_scored():
    nodes, edges = communities()
    unknown = np.random.RandomState(2).rand(150) < 0.5
    marked = nodes.assign(label=nodes["label"].mask(unknown, -1))
    with pytest.raises(InputError, match=r"is '-1' a class\?.*`keep_labels`.*`unlabelled`"):
        on_graph(marked, edges)
    on_graph(marked, edges, keep_labels="-1")
    blank = on_graph(nodes.assign(label=nodes["label"].astype("Int64").mask(unknown)), edges)
    planned = on_graph(marked, edges, unlabelled="-1")
    assert blank.runs("all")[0].folder == planned.runs("all")[0].folder
    assert complete(planned, planned.runs("all")[0]).result["accuracy"] > 85
    graph = load_file(Stored.open(planned.datasets["data"].prepared.folder).file("own.safetensors"))
    assert ((graph["roles"] > 2) == unknown).all()
    assert graph["edges"].shape[1] == 2 * len(edges)


def test_a_column_that_tells_edges_apart_is_refused_by_name():
    nodes, edges = communities()
    with pytest.raises(InputError, match="the column 'weight' holds 0, 1"):
        on_graph(nodes, edges.assign(weight=edges.index % 2))
    on_graph(nodes, edges.assign(weight=1, type="Undirected"))
    on_graph(nodes, edges.assign(year=edges.index), ignore="year")


@pytest.mark.parametrize(
    "change", [lambda e: e[:0], lambda e: e[:9], lambda e: e.assign(target=e.source)]
)
def test_a_graph_whose_vertices_are_mostly_unlinked_is_refused(change):
    nodes, edges = communities()
    with pytest.raises(InputError, match=r"links only \d+ of the 150 vertices"):
        on_graph(nodes, change(edges))


@pytest.mark.parametrize("side", [8, 15])
def test_the_edges_of_a_smaller_image_are_refused(side):
    Path("pixels.txt").write_text("".join(f"{n} {n + 1}\n" for n in range(side**2 - 1)))
    experiment = {"kind": "images", "graph": "edge_list", "edge_list": "pixels.txt"}
    with pytest.raises(InputError, match=f"only {side**2} of the 256 pixels that `side: 16`"):
        translations_project(DIGITS, experiment)
    translations_project(DIGITS, experiment | {"side": side})


def deep_tiff(counts, fourth=None):
    (height, width, bands), data = counts.shape, counts.astype("<u2").tobytes()
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 2, 273: 8, 277: bands, 278: height}
    tags |= {279: len(data)} | ({} if fourth is None else {338: fourth})
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    head = b"II*\0" + struct.pack("<I", 8 + len(data))
    return head + data + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("tag", [0, 2])
def test_near_infrared_is_left_out_though_it_is_tagged_as_transparency(tag):
    tiles = np.random.RandomState(0).randint(300, 1000, (10, 8, 8, 4))
    found = []
    for bands, fourth in ((3, None), (4, tag)):
        files = {f"{n % 2}/{n}.tif": deep_tiff(t[..., :bands], fourth) for n, t in enumerate(tiles)}
        write_files("photos", files)
        stored, arrays = prepared(IMAGES)
        found.append(arrays["train_images"])
    np.testing.assert_array_equal(*found)
    assert stored.record["corrections"] == ["deep-images", *(["fourth-band"] if tag else [])]


def test_in_8_bits_a_fourth_band_is_left_out_and_real_transparency_is_white():
    pixels = np.random.RandomState(0).randint(10, 200, (8, 8, 4)).astype(np.uint8)
    assert (
        decode(encoded(Image.fromarray(pixels), "TIFF"), 3, 8) == pixels.transpose(2, 0, 1)[:3]
    ).all()
    pixels[:4, :, 3], pixels[4:, :, 3] = 0, 255
    assert (decode(encoded(Image.fromarray(pixels), "TIFF"), 3, 8)[:, :4] == 255).all()


def test_white_strokes_on_a_clear_ground_are_refused_with_the_cause():
    files = {}
    for n in range(8):
        pixels = np.full((8, 8, 4), 255, np.uint8)
        pixels[..., 3] = 255 * (np.arange(8) == n)
        files[f"{n % 2}/{n}.png"] = encoded(Image.fromarray(pixels))
    write_files("photos", files)
    with pytest.raises(InputError, match=r"8 of the 8 images are the same.*transparency"):
        project(IMAGES)


def test_of_a_checkpoint_with_averaged_weights_those_load_and_a_note_says_so(caplog):
    averaged = torch.optim.swa_utils.AveragedModel(timm.create_model(TINY_MODEL))
    last = timm.create_model(TINY_MODEL).state_dict()
    torch.save({"model": last, "model_ema": averaged.state_dict()}, "c.pth")
    planned = project(backbones=[{"model": TINY_MODEL, "weights": "c.pth"}])
    stored = complete(planned, planned.runs("all")[0].inputs["features"].inputs["backbone"])
    name, expected = next(averaged.module.named_parameters())
    assert (load_file(stored.file("weights.safetensors"))[name] == expected.detach().numpy()).all()
    assert "its averaged weights (`model_ema`" in caplog.text
