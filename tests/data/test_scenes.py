import hashlib
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from beyondtask.data.declared.downloads import DOWNLOADS, HOUSTON
from beyondtask.errors import InputError
from beyondtask.store.hashing import git_blob_digest
from tests.support import complete, fierce_project, prepared_scene

ROWS, COLUMNS = 5, 8
FIRST = np.linspace(0, 1, ROWS)[:, None] * np.linspace(0.9, 1, COLUMNS)
SHARES = np.stack([FIRST, *[(1 - FIRST) / 3] * 3], axis=2)
CUBE = np.rint(SHARES @ np.random.default_rng(0).uniform(0, 5000, (4, 6))).astype(np.uint16)
A, Y = (np.stack([c[..., i].ravel("F") for i in range(c.shape[2])]) for c in (SHARES, CUBE))
NAMES = np.array([["1-tree"], ["2-water"], ["3-dirt"], ["4-road"]], dtype=object)
USUAL = {"Y": Y, "A": A, "cood": NAMES, "nRow": np.uint8(ROWS)}


def scene(*files, **settings):
    names = [f"part{number}.mat" for number in range(len(files))]
    for name, variables in zip(names, files, strict=True):
        savemat(name, {key: value for key, value in variables.items() if value is not None})
    return {"kind": "scene", "source": names} | settings


def assert_holds_the_scene(stored, arrays):
    assert stored.result["rows"] == ROWS
    np.testing.assert_allclose(arrays["spectra"], Y.T / Y.max(), rtol=1e-6)
    np.testing.assert_allclose(arrays["abundances"], A.T, rtol=1e-6)
    assert arrays["is_test"].sum() == 12


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ([{"Y": Y, "nRow": ROWS}, {"A": A, "cood": NAMES, "nRow": ROWS}], {}),
        ([USUAL | {"Y": Y.T.astype(float), "A": A.T}], {}),
        ([USUAL | {"Y": CUBE, "A": SHARES, "nRow": None}], {}),
        ([USUAL | {"Y": CUBE, "cood": ["tree ", "water", "dirt ", "road "]}], {}),
        (
            [{"V": Y, "Z": A}],
            {"spectra": "V", "abundances": "Z", "rows": ROWS}
            | {"materials": ["tree", "water", "dirt", "road"]},
        ),
    ],
)
def test_every_layout_is_the_same_scene(files, settings):
    stored, arrays = prepared_scene(scene(USUAL))
    assert_holds_the_scene(stored, arrays)
    assert stored.result["materials"] == ["tree", "water", "dirt", "road"]
    assert prepared_scene(scene(*files, **settings))[0].folder == stored.folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Y": None, "X": Y}, "no array 'Y'.*Set `spectra` to one of A, X, cood"),
        ({"A": A[:, 1:]}, r"shapes \(6, 40\) and \(4, 39\)"),
        ({"Y": CUBE, "A": SHARES.transpose(1, 0, 2)}, "of the same pixels"),
        ({"A": 100 * A}, "sum to 1, and those of pixel 1 are"),
        ({"A": np.where(np.arange(40) == 2, np.nan, A)}, "those of pixel 3"),
        ({"Y": np.nan * Y}, "the spectra hold no data"),
        ({"Y": 0 * Y}, "the same spectrum"),
        ({"nRow": 7}, "40 pixels do not make 7 rows"),
        ({"cood": NAMES[:3]}, "not 4 different names"),
    ],
)
def test_a_bad_scene_stops_before_any_job(change, message):
    with pytest.raises(InputError, match=f"datasets.data: .*{message}"):
        fierce_project(scene(USUAL | change), {"kind": "unmixing"})


def test_two_scenes_half_a_file_and_a_late_change_are_refused():
    with pytest.raises(InputError, match=r"Y differs between part0\.mat, part1\.mat"):
        prepared_scene(scene(USUAL, {"Y": Y + 1}))
    dataset = scene(USUAL)
    planned = fierce_project(dataset, {"kind": "unmixing"})
    scene(USUAL | {"Y": Y + 1.0})
    with pytest.raises(InputError, match="changed after this job was planned"):
        complete(planned, planned.datasets["data"].prepared)
    os.truncate("part0.mat", 300)
    with pytest.raises(InputError, match=r"part0\.mat is not a whole MATLAB file"):
        prepared_scene(dataset)


def test_gits_name_for_a_file():
    assert git_blob_digest(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


@pytest.mark.parametrize("sides", [(ROWS, COLUMNS), (COLUMNS, ROWS)])
def test_houston_is_the_same_downloaded_or_by_hand(sides, server, monkeypatch):
    content = pickle.dumps([Y, 0 * Y, A.argmax(0), None, A.argmax(0), A, *sides, 6, 4])
    server.files[HOUSTON["file"]] = content
    monkeypatch.setitem(DOWNLOADS, "houston", replace(DOWNLOADS["houston"], url=server.url))
    digest = hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()
    monkeypatch.setitem(HOUSTON, "git_blob", digest)
    monkeypatch.setitem(DOWNLOADS["houston"].checksums["git_blob"], HOUSTON["file"], digest)
    stored, arrays = prepared_scene({"kind": "houston"})
    assert_holds_the_scene(stored, arrays)
    Path("copy").write_bytes(content)
    assert prepared_scene({"kind": "houston", "source": "copy"})[0].folder == stored.folder


class LeavesAMark:
    def __reduce__(self):
        return os.mkdir, ("opened",)


def test_another_pickle_is_neither_kept_nor_opened(server, monkeypatch):
    server.files[HOUSTON["file"]] = content = pickle.dumps(LeavesAMark())
    monkeypatch.setitem(DOWNLOADS, "houston", replace(DOWNLOADS["houston"], url=server.url))
    with pytest.raises(InputError, match=r"not have the official checksum.*`source: <your copy"):
        prepared_scene({"kind": "houston"})
    assert not list(Path("results").rglob("*.pickle"))
    Path("copy").write_bytes(content)
    with pytest.raises(InputError, match="copy is not the published Houston file"):
        prepared_scene({"kind": "houston", "source": "copy"})
    assert not Path("opened").exists()
