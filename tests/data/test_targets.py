"""Images with a number each: from a CSV file, and from IMDB-WIKI's layout."""

import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from beyondtask.data.reading.spreadsheet import Sheet
from beyondtask.errors import InputError
from tests.support import encoded, fierce_project, prepared, write_files

CONTINUOUS = {"kind": "continuous"}
CLEAN = "image,target\n" + "".join(f"é {n}.png,{n - 2.5}\n" for n in range(12))


def grey(level):
    return encoded(Image.new("L", (8, 8), level))


def dataset(table=CLEAN, folder=lambda n: "", **settings):
    shutil.rmtree("photos", ignore_errors=True)
    write_files("photos", {f"{folder(n)}é {n}.png": grey(n) for n in range(12)})
    Path("t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    return {"kind": "regression", "source": "photos", "targets": "t.csv", "size": 8} | settings


def pairs(arrays, split):
    levels = arrays[f"{split}_images"][:, 0, 0, 0].tolist()
    return dict(zip(levels, arrays[f"{split}_targets"].tolist(), strict=True))


def folder_of(settings):
    return fierce_project(settings, CONTINUOUS).datasets["data"].prepared.folder


def test_each_image_keeps_its_own_target():
    _, arrays = prepared(dataset(), CONTINUOUS)
    assert pairs(arrays, "train") | pairs(arrays, "test") == {n: n - 2.5 for n in range(12)}
    assert len(arrays["test_targets"]) == 2
    assert len(prepared(dataset(train_images=8), CONTINUOUS)[1]["train_targets"]) == 8


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".5", ",5"),
        CLEAN.replace(",", "\t").replace("-", "−"),
        CLEAN.replace("g,", 'g, "').replace(".5", ',5"'),
        "Ages, 2024\n\n"
        + CLEAN.replace("\n", ",,\n,,,\n").replace("image,target", " Image , TARGET"),
        "n,target,image\n" + "".join(f"{n},{n - 2.5:e},é {n}\n" for n in reversed(range(12))),
        CLEAN.replace("é", "C:\\Users\\me\\photos\\e\u0301"),
        CLEAN.replace("é", "./é"),
    ],
)
def test_the_way_a_table_was_saved_does_not_count(saved):
    assert folder_of(dataset(saved)) == folder_of(dataset())


def test_a_changed_target_is_another_dataset():
    assert folder_of(dataset(CLEAN.replace("7.5", "7.25"))) != folder_of(dataset())


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("target", "age"), "no header row with the columns 'image' and 'target'"),
        (CLEAN.encode("cp1252"), "not UTF-8 text. Save it as CSV UTF-8"),
        (CLEAN.replace("7.5", ""), "line 12: the column 'target' is empty"),
        (CLEAN.replace("7.5", "NaN"), "line 12: 'NaN' in the column 'target' is not a plain"),
        (CLEAN.replace("7.5", "1e999"), "line 12: '1e999'"),
        (CLEAN.replace("7.5", '"7,5"'), "line 12: '7,5'"),
        (CLEAN.replace(".5", ",5"), "line 2: it has more cells than the header"),
        (CLEAN.replace("é 3", '"é 3'), "a quote left open"),
        (CLEAN.replace("é 3", "é 2"), "line 5: 'é 2.png' was already on line 4"),
        (CLEAN + "Total,36\n", "line 14: the source holds no image 'Total'"),
        (CLEAN.replace("target", "target,target"), "two columns called 'target'"),
        ("image,target\né 1,4\n", r"1 image\(s\) have a target"),
        ("image,target\n" + "".join(f"é {n},4\n" for n in range(12)), "every target is 4"),
        (CLEAN.replace("\n", ",a\n").replace("t,a", "t,split"), "line 2: the split is train"),
    ],
)
def test_a_bad_table_stops_before_any_job(saved, message):
    with pytest.raises(InputError, match=f"datasets.data: .*{message}"):
        folder_of(dataset(saved))


@pytest.mark.parametrize(("cell", "mark"), [("1,250", ","), ("1.250", ".")])
def test_a_mark_that_may_group_thousands_has_to_be_declared(cell, mark):
    sheet = Sheet.read("t.csv", f"a;b\nx;980\nx;{cell}\n".encode(), ["a", "b"])
    with pytest.raises(InputError, match=r"line 3: the mark in .* Set `decimal"):
        sheet.numbers("b", None)
    assert sheet.numbers("b", mark) == [980, 1.25]


def test_a_split_comes_from_a_column_or_from_folders():
    rows = "".join(f"é {n},{n - 2.5},{'Test' if n < 3 else 'train'}\n" for n in range(12))
    stored, arrays = prepared(dataset("image,target,split\n" + rows), CONTINUOUS)
    assert sorted(pairs(arrays, "test")) == [0, 1, 2]
    assert folder_of(dataset(folder=lambda n: "test/" if n < 3 else "train/a/")) == stored.folder


def test_names_that_repeat_need_a_path_and_unlisted_images_are_announced():
    settings = dataset(folder=lambda n: "a/")
    clean = folder_of(settings)
    write_files("photos", {"b/é 4.png": grey(99)})
    with pytest.raises(InputError, match=r"line 6: 'é 4\.png' may be any of"):
        folder_of(settings)
    Path("t.csv").write_text(CLEAN.replace("é 4", "a/é 4"), encoding="utf-8")
    assert folder_of(settings) == clean
    assert "1 image(s) have no row" in fierce_project(settings, CONTINUOUS).notes()[0]


def test_imdb_wiki_is_filtered_and_aged_as_released():
    def born(*day):
        return date(*day).toordinal() + 366

    assert born(2000, 1, 1) == 730486  # MATLAB's datenum(2000, 1, 1)
    good = {"dob": born(1970, 6, 30), "photo_taken": 2000, "gender": 1.0, "face_score": 3.0}
    good |= {"second_face_score": np.nan}
    kept = [good | {"photo_taken": 2000 + n} for n in range(11)] + [
        good | {"dob": born(1970, 7, 2)}
    ]
    faults = [
        *({"face_score": score} for score in (0.9, np.inf, -np.inf)),
        *({"second_face_score": 2.0}, {"gender": np.nan}, {"dob": 47}),
        *({"photo_taken": year} for year in (1960, 2071)),
    ]
    rows = [*kept, *(good | fault for fault in faults), good]
    paths = [f"{n % 2:02}/nm{n}.png" for n in range(len(rows))]
    write_files("imdb_crop", {path: grey(n) for n, path in enumerate(paths[:-1])})
    struct = {key: [row[key] for row in rows] for key in good}
    savemat("imdb_crop/imdb.mat", {"imdb": struct | {"full_path": np.array(paths, dtype=object)}})
    shutil.make_archive("faces", "tar", base_dir="imdb_crop")

    settings = {"kind": "imdb_wiki", "source": "faces.tar", "size": 8}
    _, arrays = prepared(settings, CONTINUOUS)
    assert pairs(arrays, "train") | pairs(arrays, "test") == dict(enumerate([*range(30, 41), 29]))
    assert "1 face(s) have no image" in fierce_project(settings, CONTINUOUS).notes()[0]
