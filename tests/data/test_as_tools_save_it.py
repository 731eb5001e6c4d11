"""Files as microscopes, cameras, pandas, R, NumPy and training scripts save them."""

import gzip
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from scipy.io import savemat

from beyondtask.data.declared.class_split import published_classes
from beyondtask.data.reading.pictures import decode
from beyondtask.errors import InputError
from beyondtask.models import fetch_weights
from tests.support import (
    TINY_MODEL,
    complete,
    encoded,
    fierce_project,
    picture,
    prepared,
    prepared_scene,
    project,
    write_files,
)

IMAGES = {"kind": "images", "source": "photos", "size": 16}
RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(30, 2)).round(4), columns=["x", "y"])
NOISE = NOISE.assign(species=np.repeat(["a", "b", "c"], 10))


def notes(dataset):
    return "\n".join(project(dataset).notes())


def colour_png(pixels):
    """Of 16 bits, which Pillow cannot write."""

    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", *pixels.shape[1::-1], 16, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def colour_tiff(pixels):
    height, width, _ = pixels.shape
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 1,
        262: 2,
        273: 122,
        277: 3,
        278: height,
        279: 2 * pixels.size,
    }
    listed = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (
        b"II*\0"
        + struct.pack("<IH", 8, len(tags))
        + listed
        + bytes(4)
        + pixels.astype("<u2").tobytes()
    )


DEEP = {
    "grey.tif": lambda p: encoded(Image.fromarray(p.astype(np.uint16)), "TIFF"),
    "packed.tif": lambda p: encoded(
        Image.fromarray(p.astype(np.uint16)), "TIFF", compression="tiff_lzw"
    ),
    "offset.png": lambda p: encoded(Image.fromarray((30_000 + p).astype(np.uint16))),
    "float.tif": lambda p: encoded(Image.fromarray((p / 1e4).astype(np.float32)), "TIFF"),
    "colour.png": lambda p: colour_png(np.dstack([p] * 3)),
    "colour.tif": lambda p: colour_tiff(np.dstack([p] * 3)),
}


@pytest.mark.parametrize("name", DEEP)
def test_low_counts_keep_their_signal_under_one_scale(name):
    files = {}
    for label, level in (("dim", 140), ("light", 360)):
        for number in range(5):
            pixels = level + RANDOM.integers(-10, 10, (16, 16))
            pixels[3, 3] = 30_000  # a hot pixel
            files[f"{label}/{number}{name}"] = DEEP[name](pixels)
    write_files("photos", files)
    _, arrays = prepared(IMAGES)
    levels = np.median(arrays["train_images"], (1, 2, 3))
    assert np.allclose(levels, np.where(arrays["train_labels"], 245, 10), atol=6)
    planned = project(IMAGES)
    assert "10 image(s) have over 8 bits" in planned.notes()[0]
    assert list(planned.runs("all")[0].corrections) == ["deep-images"]


def test_images_that_use_their_16_bits_are_read_as_before_and_train_nothing_again():
    pixels = [np.full((16, 16), level, np.uint16) for level in (2570, 5140, 51400, 64250)]
    write_files(
        "photos", {f"{n // 2}/{n}.png": encoded(Image.fromarray(p)) for n, p in enumerate(pixels)}
    )
    _, arrays = prepared(IMAGES)
    assert {*arrays["train_images"].flat, *arrays["test_images"].flat} == {10, 20, 200, 250}
    assert not project(IMAGES).runs("all")[0].corrections


def photos(folder, seeds):
    write_files(folder, {f"{c}/{n}.png": encoded(picture([c, n])) for c in (0, 1) for n in seeds})


def test_with_no_test_folder_the_validation_one_is_held_out_and_copies_are_counted():
    photos("photos/train", range(4))
    photos("photos/val", [3, 4, 5])
    dataset = project(IMAGES).datasets["data"]
    assert (list(dataset.train), list(dataset.test)) == ([4, 4], [2, 2])
    assert "2 of the 6 held-out images have a copy in training" in notes(IMAGES)


def test_a_photograph_with_a_mistyped_tag_is_turned_upright():
    half = Image.new("L", (40, 20))
    half.paste(255, (0, 0, 20, 20))
    tags = [(274, 3, 1, struct.pack("<HH", 6, 0)), (282, 2, 3, b"72\0\0")]
    listed = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + listed + bytes(4)
    [pixels] = decode(encoded(half, "JPEG", exif=exif), 1, 8)
    assert pixels[0].min() > 200 > 50 > pixels[-1].max()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("file_format", ["PNG", "TIFF"])
def test_every_orientation_is_applied_once(orientation, file_format):
    (exif := Image.Exif())[274] = orientation
    content = encoded(picture(0), file_format, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    np.testing.assert_array_equal(decode(content, 3, 8), expected.transpose(2, 0, 1))


def test_a_small_copy_of_a_benchmark_is_announced_and_counts_as_reduced():
    names = published_classes("mini_imagenet")
    write_files(
        "mini", {f"{name}/{n}.png": encoded(picture(n, 32)) for name in names for n in (0, 1)}
    )
    planned = project({"kind": "mini_imagenet", "source": "mini"})
    assert "about 32 pixels a side, and are enlarged to 84" in planned.notes()[0]
    assert planned.experiments[0].is_shrunk
    assert (
        not project({"kind": "mini_imagenet", "source": "mini", "size": 32})
        .experiments[0]
        .is_shrunk
    )


def table(name, **options):
    return {"kind": "table", "source": name, "label": "species"} | options


def content(name, **options):
    return project(table(name, **options)).datasets["data"].prepared.settings["content"]


def r_table(names):
    rows = NOISE.set_axis(names).to_csv(sep="\t", header=False)
    return '"x"\t"y"\t"species"\n' + rows


SAVED = {
    "named_index.parquet": lambda n: (
        NOISE.set_axis(np.arange(30) ** 2).rename_axis("sample").to_parquet(n)
    ),
    "text_index.parquet": lambda n: (
        NOISE.set_axis([f"s{n}" for n in range(30)]).rename_axis("s").to_parquet(n)
    ),
    "label_index.parquet": lambda n: NOISE.set_index("species").to_parquet(n),
    "shuffled_ids.csv": lambda n: NOISE.assign(id=1001 + RANDOM.permutation(30)).to_csv(
        n, index=False
    ),
    "reset_index.csv": lambda n: NOISE.set_axis(np.arange(30) ** 2).reset_index().to_csv(n),
    "saved_twice.csv": lambda n: NOISE.assign(**{"Unnamed: 0.1": np.arange(30) * 3}).to_csv(n),
    "r_numbers.tsv": lambda n: Path(n).write_text(r_table(range(1, 31))),
    "r_names.tsv": lambda n: Path(n).write_text(r_table([f"bird {n}" for n in range(30)])),
    "numpy_header.csv": lambda n: Path(n).write_text(
        "# " + NOISE[["species", "x", "y"]].to_csv(index=False)
    ),
    "counted.npz": lambda n: np.savez(
        n, i=np.arange(30), x=NOISE[["x", "y"]], species=list(NOISE["species"])
    ),
    **{f"t.csv.{kind}": lambda n: NOISE.to_csv(n, index=False) for kind in ("gz", "bz2", "xz")},
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_is_the_clean_one_however_it_was_saved(name):
    NOISE.to_csv("clean.csv", index=False)
    SAVED[name](name)
    assert content(name) == content("clean.csv")


def test_row_numbers_can_be_kept_and_an_id_with_gaps_is_asked_about():
    NOISE.assign(year=range(1990, 2020), id=np.arange(30) ** 2).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="the column 'id' rises"):
        content("t.csv")
    assert "'year': an index or row numbers" in notes(table("t.csv", ignore="id"))
    assert project(table("t.csv", keep=["year", "id"])).datasets["data"].channels == 4


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_given_and_never_guessed(encoding):
    accented = NOISE.replace({"species": {"a": "é"}})
    accented.to_csv("clean.csv", index=False)
    accented.to_csv("t.csv", index=False, encoding=encoding)
    assert content("t.csv", encoding=encoding) == content("clean.csv")
    with pytest.raises(InputError, match="give the dataset its `encoding`"):
        content("t.csv")


def test_true_and_false_are_as_in_parquet():
    dummies = pd.get_dummies(NOISE.assign(site=["n", "s"] * 15), columns=["site"])
    dummies.to_parquet("t.parquet")
    Path("r.csv").write_text(dummies.to_csv().replace("True", "TRUE"))
    assert content("r.csv") == content("t.parquet")


def test_keras_arrays_keep_their_split_and_copied_rows_are_counted():
    x, y = NOISE[["x", "y"]].to_numpy(), np.arange(30) % 3
    np.savez("t.npz", x_train=x[:24], y_train=y[:24], x_test=x[21:], y_test=y[21:])
    dataset = project(table("t.npz", label="y")).datasets["data"]
    assert (list(dataset.train), list(dataset.test)) == ([8] * 3, [2] * 3)
    assert "3 of the 9 held-out rows have a copy" in dataset.notes[1]


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("t.npy", b"\x93NUMPY", "a single array"),
        ("t.csv.gz", gzip.compress(NOISE.to_csv().encode())[:-30], "Get a whole copy"),
    ],
    ids=["npy", "cut"],
)
def test_what_is_no_table_is_named(name, saved, message):
    Path(name).write_bytes(saved)
    with pytest.raises(InputError, match=message):
        content(name)


def test_a_no_data_value_in_a_table_is_asked_about():
    NOISE.assign(x=NOISE["x"].mask(NOISE.index < 2, -9999)).to_csv("t.csv")
    with pytest.raises(InputError, match="line 2: the column 'x' is -9999"):
        content("t.csv")
    content("t.csv", keep="x")


@pytest.mark.parametrize("absent", [-9999, np.nan, -3.4e38, 65535])
def test_no_data_pixels_are_left_out_of_a_scene_whose_spectra_may_be_called_v(absent):
    abundances = RANDOM.dirichlet([1] * 3, (6, 6))
    spectra = abundances @ RANDOM.uniform(0.05, 0.6, (3, 30))
    spectra[0, :3] = absent
    savemat("s.mat", {"V": spectra, "A": abundances})
    scene = {"kind": "scene", "source": "s.mat"}
    arrays = prepared_scene(scene)[1]
    assert arrays["spectra"].shape == (33, 30)
    assert arrays["spectra"].min() > 0.05
    assert "3 pixel(s) and 0 band(s)" in fierce_project(scene, {"kind": "unmixing"}).notes()[0]


@pytest.mark.parametrize(
    ("key", "prefix"),
    [("model_state_dict", ""), ("state_dict", "model."), ("net", "_orig_mod.module.")],
)
def test_a_checkpoint_of_a_training_script_is_unwrapped(key, prefix):
    state = timm.create_model(TINY_MODEL).state_dict()
    torch.save({"epoch": 3, key: {prefix + name: v for name, v in state.items()}}, "w.pth")
    planned = project(backbones=[{"model": TINY_MODEL, "weights": "w.pth"}])
    stored = complete(planned, planned.runs("all")[0].inputs["features"].inputs["backbone"])
    found = load_file(stored.file("weights.safetensors"))
    torch.testing.assert_close(found, {name: state[name] for name in found})


def test_a_cut_file_in_the_hubs_cache_is_named(monkeypatch):
    repository = Path(f"hub/models--timm--{TINY_MODEL}").absolute()
    write_files(repository, {"refs/main": b"abc", "snapshots/abc/model.safetensors": bytes(5)})
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(
        InputError, match=r"abc/model\.safetensors, in the model hub's cache, is trunc"
    ):
        fetch_weights._from_hub(TINY_MODEL)
