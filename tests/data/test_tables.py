import codecs
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from beyondtask.data.declared import card
from beyondtask.data.reading import sources
from beyondtask.data.reading.tables import frame
from beyondtask.errors import InputError
from tests.support import complete, prepared, project, translations_project

LABELS = ["007", "NA", "no", "7"] * 5
VALUES = np.round(np.random.default_rng(0).normal(0, 100, (20, 3)), 2)
TABLE = pd.DataFrame(VALUES, columns=["a", "b é", "c"]).assign(species=LABELS)
CLEAN = TABLE.to_csv(index=False)
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",")


def settings(content, name="t.csv", **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {"kind": "table", "source": name, "label": "species"} | options


def planned(*arguments, **options):
    return project(settings(*arguments, **options)).datasets["data"]


def test_labels_stay_text_and_features_are_standardised_on_the_training_rows():
    stored, arrays = prepared(settings(CLEAN))
    assert stored.result["classes"] == ["007", "7", "NA", "no"]
    assert (stored.result["train"], stored.result["test"]) == ([4] * 4, [1] * 4)
    train, test = (arrays[f"{split}_images"][..., 0, 0] for split in ("train", "test"))
    np.testing.assert_allclose([train.mean(0), train.std(0)], [[0] * 3, [1] * 3], atol=1e-6)
    restored = test * stored.result["scale"] + stored.result["center"]
    for row, label in zip(restored, arrays["test_labels"], strict=True):
        [original] = np.flatnonzero(np.isclose(VALUES, row, atol=1e-3).all(1))
        assert LABELS[original] == stored.result["classes"][label]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r"),
        EUROPEAN,
        "sep=;\nSpecies\nBirds of 2024;;;\n;;;\n" + EUROPEAN.replace("\n", ";;\n;;;;;\n"),
        TABLE.to_csv(index=False, sep="\t"),
        TABLE.to_csv(index=False, decimal=",", quoting=1),
        TABLE.to_csv(),
        TABLE[["species", "a", "b é", "c"]].to_csv(index=False).replace(",", " , "),
        CLEAN.replace("-", "−").replace("species", "SPECIES ").rstrip(),
    ],
)
def test_a_file_as_spreadsheets_save_it_is_the_clean_dataset(saved):
    assert planned(saved, "saved.csv").prepared.folder == planned(CLEAN).prepared.folder


def test_every_format_gives_the_same_dataset():
    TABLE.astype({"species": "category"}).set_axis(range(0, 60, 3)).iloc[[*range(20)]].to_parquet(
        "t.parquet", index=True
    )
    pd.DataFrame({"embedding": list(VALUES), "species": LABELS}).to_parquet("lists.parquet")
    np.savez("t.npz", x=VALUES[:, :2], species=LABELS, c=VALUES[:, 2], names=["a"])
    found = [
        planned(None, "t.parquet"),
        planned(None, "lists.parquet"),
        planned(None, "t.npz", ignore="names"),
    ]
    assert {one.prepared.folder for one in found} == {planned(CLEAN).prepared.folder}


def test_a_note_may_run_over_lines_but_an_open_quote_may_not():
    noted = TABLE.assign(notes="seen, twice\nin May").to_csv(index=False)
    assert planned(noted, "n.csv", ignore="notes").prepared.folder == planned(CLEAN).prepared.folder
    with pytest.raises(InputError, match="line 2: a quote left open"):
        planned(TABLE.assign(notes="x").to_csv(index=False).replace(",x", ',"x', 2), ignore="notes")


def test_a_split_column_is_followed_and_what_may_be_a_slip_is_announced():
    table = TABLE.assign(id=range(20), split=["Train"] * 12 + ["val"] * 4 + ["test"] * 4)
    dataset = planned(table.to_csv())
    assert (dataset.train, dataset.test) == ([3] * 4, [1] * 4)
    assert [" ".join(note.split()[:4]) for note in dataset.notes] == [
        "1 column(s) have no",
        "'id': an index or",
        "the 4 validation rows",
    ]


def changed(row, column, value, **options):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (changed(3, "c", None), {}, "line 5: the column 'c' is empty"),
        (changed(3, "a", "n/a"), {}, "line 5: 'n/a' in the column 'a' is not a plain number"),
        (changed(3, "a", "NaN"), {}, "line 5: 'NaN' in the column 'a'"),
        (changed(3, "a", "1e999"), {}, "line 5: '1e999'"),
        (changed(3, "a", "1,234.5"), {}, "line 5: '1,234.5'"),
        (changed(3, "a", "1\n2"), {}, r"line 5: '1\\n2'"),
        (
            changed(3, "a", "1.234", sep=";").replace(".", ",", 5),
            {},
            "is not a plain number such as 1234,5",
        ),
        (changed(3, "species", None), {}, "line 5: it has no label"),
        (CLEAN + "1,2,3,Total\n", {}, "one row, and need two to hold one out: Total"),
        (CLEAN + "1,2,3,no,4\n", {}, "line 22: it has more cells"),
        ("a;species\n1,234;x\n2,345;y\n", {}, "may be a decimal one or may group thousands"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (CLEAN, {"label": "kind"}, "no header row with the columns 'kind'"),
        (CLEAN, {"ignore": "bé"}, "no column 'bé': the nearest valid choice is 'b é'"),
        (CLEAN, {"ignore": ["a", "b é", "c"]}, "no column of features"),
        (CLEAN, {"target": "a"}, "as `label` .classes. or as `target`"),
        (CLEAN, {"split": "a"}, "line 2: the split is train, test or validation"),
        (CLEAN, {"group": "a"}, "line 6: '007' is in the group"),
        ("a,species\n", {}, "has no rows"),
        (b"PK", {"name": "t.xlsx"}, "save a workbook as CSV"),
        (b"PAR1", {"name": "t.parquet"}, "not a whole Parquet file"),
        (b"PK", {"name": "t.npz"}, "should be a .npz"),
    ],
)
def test_what_cannot_be_read_is_named(content, options, message):
    with pytest.raises(InputError, match=message):
        planned(content, **options)


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("t.parquet", {"a": [1.0, None]}, "row 1: the column 'a' is missing"),
        ("t.parquet", {"a": ["x", "y"]}, "the column 'a' holds .*string, not numbers"),
        ("t.parquet", {"a": [[1, 2], [1]]}, "row 1: the lists in the column 'a'"),
        ("t.parquet", {"a": [1, 2], "species": [1.0, None]}, "row 1: it has no label"),
        ("t.npz", {"a": [[1, 2], [3, np.inf]]}, r"row 1: the column 'a\[1\]'"),
        ("t.npz", {"a": [1, 2, 3]}, r"'a' has the shape \(3,\)"),
        ("t.npz", {"a": [1, 2], "species": np.array(["x", 1], object)}, r"astype\(str\)"),
    ],
)
def test_faults_of_typed_files_are_named(name, columns, message):
    columns = {"species": ["x", "y"]} | columns
    np.savez(name, **columns) if name == "t.npz" else pd.DataFrame(columns).to_parquet(name)
    with pytest.raises(InputError, match=message):
        planned(None, name)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (frame, "MOST_VALUES", "at least 1 rows of 3 features"),
        (card, "MOST_CLASSES", "it has 4 classes, and the limit is 2"),
        (sources, "LARGEST_FILE_BYTES", "t.csv is over the limit"),
    ],
)
def test_a_table_past_a_limit_is_refused(monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match=message):
        planned(CLEAN)


@pytest.mark.parametrize("limit", ["LARGEST_FILE_BYTES", "MOST_FILES"])
def test_an_archive_past_a_limit_is_refused_before_it_is_read(monkeypatch, limit):
    monkeypatch.setattr(sources, limit, 1)
    monkeypatch.setattr(zipfile.ZipFile, "read", None)
    with zipfile.ZipFile("photos.zip", "w") as archive:
        for name in ("a/1.png", "b/1.png"):
            archive.writestr(name, "no image")
    with pytest.raises(InputError, match="limit"):
        project({"kind": "images", "source": "photos.zip"})


def own_graph(edges, ids=None):
    Path("edges.csv").write_text(edges)
    vertices = TABLE.assign(Id=ids or [f"v{n}" for n in range(20)]).to_csv(index=False)
    dataset = settings(vertices, kind="graph", edges="edges.csv", keep_labels="NA")
    return translations_project(dataset, {"kind": "nodes"})


def test_a_graph_joins_its_vertices_by_id():
    planned = own_graph("Target;Source\nv10;v0\n" + "".join(f"v{n};v{n + 10}\n" for n in range(10)))
    stored = complete(planned, planned.datasets["data"].prepared)
    graph = load_file(stored.file("own.safetensors"))
    assert graph["edges"].T.tolist() == [[n, (n + 10) % 20] for n in range(20)]
    assert graph["labels"][:4].tolist() == [0, 2, 3, 1]
    with pytest.raises(InputError, match="line 3: no vertex has the id '3'"):
        own_graph("source,target\nv1,v2\nv1,3\n")
    with pytest.raises(InputError, match="line 3: an earlier vertex has the id 'v'"):
        own_graph("source,target\nv,v\n", ["v"] * 20)
