"""WebKB in its two layouts, and users' edge lists."""

import hashlib
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from beyondtask.data.declared.downloads import DOWNLOADS
from beyondtask.data.graphs import geom_gcn, linqs
from beyondtask.data.graphs.edge_list import read_edge_list
from beyondtask.errors import InputError
from tests.support import complete, translations_project, write_files

ROLES = np.array([0, 0, 1, 1, 2])


def words(university, page):
    return np.random.default_rng([len(university), page]).integers(0, 2, 12)


def linqs_files():
    files = {}
    for u in linqs.UNIVERSITIES:
        pages = [
            "\t".join([f"{u}/{page}", *map(str, words(u, page)), name]) + "\n"
            for page, name in enumerate(linqs.CLASSES[::-1])
        ]
        files[f"WebKB/{u}.content"] = "".join(pages).encode()
        files[f"WebKB/{u}.cites"] = f"{u}/0 {u}/2\n{u}/2 {u}/0\n{u}/1 {u}/1\n".encode()
    return files


def geom_files():
    files = {}
    for u in geom_gcn.UNIVERSITIES:
        pages = [f"{page}\t{','.join(map(str, words(u, page)))}\t{page % 2}\n" for page in range(5)]
        files[f"new_data/{u}/out1_node_feature_label.txt"] = "".join(["id\n", *pages]).encode()
        files[f"new_data/{u}/out1_graph_edges.txt"] = b"node_id\tnode_id\n3\t1\n4\t4\n"
        for split in range(10):
            masks = np.roll(ROLES, split) == np.arange(3)[:, None]
            train, val, test = masks.astype(np.uint8 if split % 2 else bool)
            np.savez(buffer := io.BytesIO(), train_mask=train, val_mask=val, test_mask=test)
            files[f"splits/{u}_split_0.6_0.2_{split}.npz"] = buffer.getvalue()
    return files


FILES = {"webkb": linqs_files(), "webkb_geom_gcn": geom_files()}


def planned(kind, source=None):
    return translations_project({"kind": kind, "source": source}, {"kind": "nodes"})


def prepared(kind, source=None):
    project = planned(kind, source)
    stored = complete(project, project.datasets["data"].prepared)
    return {name: load_file(stored.file(f"{name}.safetensors")) for name in stored.result["graphs"]}


def test_the_four_universities_are_one_graph_with_ten_splits():
    [graph] = prepared("webkb", write_files("copy", FILES["webkb"])).values()
    assert graph["labels"].tolist() == [4, 3, 2, 1, 0] * 4
    assert graph["features"][7].tolist() == words("texas", 2).tolist()
    assert graph["edges"][:, :4].tolist() == [[0, 2, 5, 7], [2, 0, 7, 5]]
    assert {tuple(np.bincount(roles)) for roles in graph["roles"]} == {(10, 6, 4)}
    assert len(np.unique(graph["roles"], axis=0)) == 10
    assert "not the published ones" in planned("webkb", "copy").notes()[0]


def test_geom_gcn_keeps_its_graphs_apart_and_its_own_splits_of_either_type():
    graphs = prepared("webkb_geom_gcn", write_files("copy", FILES["webkb_geom_gcn"]))
    assert list(graphs) == ["cornell", "texas", "wisconsin"]
    assert graphs["texas"]["features"][2].tolist() == words("texas", 2).tolist()
    assert graphs["texas"]["edges"].tolist() == [[1, 3], [3, 1]]
    assert graphs["texas"]["roles"].tolist() == [np.roll(ROLES, n).tolist() for n in range(10)]


@pytest.mark.parametrize("kind", FILES)
def test_an_archive_with_windows_line_ends_is_the_same_dataset(kind):
    clean = planned(kind, write_files("clean", FILES[kind])).datasets["data"].prepared.folder
    saved = {
        name: text if name.endswith("npz") else b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")
        for name, text in FILES[kind].items()
    }
    archive = shutil.make_archive("saved", "zip", ".", write_files("saved", saved))
    assert planned(kind, archive).datasets["data"].prepared.folder == clean


@pytest.mark.parametrize("kind", FILES)
def test_a_download_is_prepared_as_a_copy_is_and_its_files_are_checked(kind, server, monkeypatch):
    copy = planned(kind, write_files("copy", FILES[kind])).datasets["data"]
    archive = Path(shutil.make_archive("packed", "gztar", "copy")).read_bytes()
    server.files = {"WebKB.tgz": archive} if kind == "webkb" else FILES[kind]
    md5 = {name: hashlib.md5(content).hexdigest() for name, content in server.files.items()}
    assert [md5.keys()] == [names.keys() for names in DOWNLOADS[kind].checksums.values()]
    card = {"shapes": copy.shapes, "content": copy.prepared.settings["content"]}
    local = replace(DOWNLOADS[kind], url=server.url, checksums={"md5": md5}, card=card)
    monkeypatch.setitem(DOWNLOADS, kind, local)
    assert prepared(kind).keys() == copy.shapes.keys()
    shutil.rmtree(copy.prepared.folder)
    next(Path("results/data").rglob(min(md5))).write_text("")
    with pytest.raises(InputError, match=f"{min(md5)} is truncated or corrupt"):
        prepared(kind)


CORNELL, TEXAS = (f"new_data/{u}/out1_node_feature_label.txt" for u in ("cornell", "texas"))


@pytest.mark.parametrize(
    ("kind", "name", "change", "message"),
    [
        ("webkb", "WebKB/texas.content", lambda text: text[:-12], "line 5: it does not end in"),
        ("webkb", "WebKB/texas.content", lambda text: text + text, "line 6: .* listed twice"),
        ("webkb", "WebKB/texas.content", lambda t: t.replace(b"\t1", b"", 1), "12 features"),
        ("webkb", "WebKB/texas.cites", lambda text: b"texas/0 texas/9", "line 1: expected two"),
        ("webkb", "old/texas.cites", lambda _: b"", "differ. Keep one"),
        ("webkb_geom_gcn", TEXAS, lambda text: text[:-5], "line 6: expected page 4"),
        ("webkb_geom_gcn", CORNELL, lambda _: FILES["webkb_geom_gcn"][TEXAS], "pages of Texas"),
        ("webkb_geom_gcn", "splits/texas_split_0.6_0.2_3.npz", lambda t: t[:99], "three masks"),
    ],
)
def test_a_faulty_copy_is_refused_before_any_job(kind, name, change, message):
    files = FILES[kind] | {name: change(FILES[kind].get(name))}
    with pytest.raises(InputError, match=message):
        planned(kind, write_files("copy", files))


def test_the_other_version_is_not_taken_for_this_one():
    with pytest.raises(InputError, match=r"holds no cornell\.content"):
        planned("webkb", write_files("copy", FILES["webkb_geom_gcn"]))


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 8\n",
        "\ufeff8,1\r\n\r\n1,0\r\n0,1\r\n4,4\r\n",
        'My graph of 9 pixels;\n"source";"target"\n"0";"1";\n1;8\n;\n',
        "# Nodes: 9\n0\t1  # first\n1.000e+00\t8.000e+00",
    ],
)
def test_an_edge_list_is_the_same_however_it_was_saved(text):
    Path("edges").write_bytes(text.encode())
    assert read_edge_list("edges", 9) == [(0, 1), (1, 8)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1 2\n8 9\n", "line 2: expected two vertex numbers from 0 to 8"),
        (b"0,1,0.5\n", "line 1: .* nothing else"),
        (b"0 1.5\n", "line 1"),
        (b"O 1\n1 2\n", "line 1"),
        (b"from,to\nabout 0,1\n1,2\n", "line 2"),
        (b"from,to\n#REF!,1\n1,2\n", "line 2"),
        (b"0 1\nfrom to\n", "line 2"),
        (b"-1 0\n", "line 1"),
        (b"from,to\n3,3\n", "lists no edge"),
        ("0 1\n".encode("utf-16"), "not UTF-8"),
        pytest.param(b"0 1\n" * 1_300_000, "limit of 5 MB", id="large"),
    ],
)
def test_a_faulty_edge_list_is_refused_with_its_line(content, message):
    Path("edges").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_edge_list("edges", 9)
