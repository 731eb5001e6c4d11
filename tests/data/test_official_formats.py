"""The official layouts, on small files, downloaded from a loopback server or given as a source."""

import gzip
import hashlib
import io
import pickle
import struct
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from torchvision import datasets

from beyondtask.data.declared.official import OFFICIAL
from beyondtask.errors import InputError
from tests.support import encoded, prepared, project, write_files


def labels_of(kind):
    classes = len(OFFICIAL[kind].classes)
    return {
        "train": np.arange(5 * classes) * 7 % classes,
        "test": np.arange(2 * classes) * 3 % classes,
    }


LABELS = labels_of("mnist")


def images_of(kind):
    official, rng = OFFICIAL[kind], np.random.default_rng(0)
    shape = (official.channels, official.size, official.size)
    return {
        s: rng.integers(0, 256, (len(y), *shape), dtype=np.uint8)
        for s, y in labels_of(kind).items()
    }


def cifar_batches(binary=False):
    images, batches = images_of("cifar10"), {}
    parts = [(f"data_batch_{n + 1}", "train", slice(10 * n, 10 * n + 10)) for n in range(5)]
    for name, split, rows in [("test_batch", "test", slice(None)), *parts[::-1]]:
        data, labels = images[split][rows].reshape(-1, 3072), LABELS[split][rows]
        if binary:
            content = np.column_stack([labels.astype(np.uint8), data]).tobytes()
            batches[f"cifar-10-batches-bin/{name}.bin"] = content
        else:
            batches[f"cifar-10-batches-py/{name}"] = python2_pickle(data, labels.tolist())
    return batches


def cifar100_files(binary=False):
    files = {}
    for split, fine in labels_of("cifar100").items():
        data = images_of("cifar100")[split].reshape(-1, 3072)
        if binary:
            rows = np.column_stack([fine // 5, fine, data]).astype(np.uint8)
            files[f"cifar-100-binary/{split}.bin"] = rows.tobytes()
        else:
            files[f"cifar-100-python/{split}"] = python2_pickle(data, fine.tolist(), b"fine_labels")
    return files


def svhn_files():
    files = {}
    for split, images in images_of("svhn").items():
        digits = np.where(LABELS[split] == 0, 10, LABELS[split]).astype(np.uint8)
        savemat(buffer := io.BytesIO(), {"X": images.transpose(2, 3, 1, 0), "y": digits[:, None]})
        header = b"MATLAB 5.0 MAT-file".ljust(116)  # SciPy's holds the time
        files[f"{split}_32x32.mat"] = header + buffer.getvalue()[116:]
    return files


def python2_pickle(data, labels, key=b"labels"):
    """As Python 2 wrote the official batches: its `str` holds the keys and the pixels alike."""

    def text(content):
        return b"T" + struct.pack("<I", len(content)) + content

    def integer(value):
        return b"J" + struct.pack("<i", value)

    dtype = b"cnumpy\ndtype\n" + text(b"u1") + b"K\x00K\x01\x87R(K\x03" + text(b"|") + b"NNN"
    dtype += integer(-1) + integer(-1) + b"K\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85" + text(b"b")
    array += b"\x87R(K\x01" + integer(len(data)) + integer(3072) + b"\x86" + dtype + b"\x89"
    array += text(data.tobytes()) + b"tb"
    numbers = b"](" + b"".join(map(integer, labels)) + b"e"
    return b"\x80\x02}(" + text(b"data") + array + text(key) + numbers + b"u."


def idx(array):
    return struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def official_files(kind):
    if kind == "svhn":
        return svhn_files()
    if kind in ("cifar10", "cifar100"):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name, content in (
                cifar_batches() if kind == "cifar10" else cifar100_files()
            ).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return dict.fromkeys(OFFICIAL[kind].md5, gzip.compress(buffer.getvalue(), mtime=0))
    files = {}
    for split, prefix in (("train", "train"), ("test", "t10k")):
        files[f"{prefix}-images-idx3-ubyte.gz"] = idx(images_of(kind)[split][:, 0])
        files[f"{prefix}-labels-idx1-ubyte.gz"] = idx(LABELS[split].astype(np.uint8))
    return {name: gzip.compress(content, mtime=0) for name, content in files.items()}


@pytest.fixture
def serve(server, monkeypatch):
    """Make the small files the official ones of a kind."""

    def start(kind, fault=None):
        server.files, server.fault = official_files(kind), fault
        small = replace(
            OFFICIAL[kind],
            url=server.url,
            md5={name: hashlib.md5(data).hexdigest() for name, data in server.files.items()},
            train=(5,) * len(OFFICIAL[kind].classes),
            test=(2,) * len(OFFICIAL[kind].classes),
        )
        monkeypatch.setitem(OFFICIAL, kind, small)

    return start


def assert_holds_the_small_files(kind, arrays):
    for split, images in images_of(kind).items():
        np.testing.assert_array_equal(arrays[f"{split}_images"], images)
        np.testing.assert_array_equal(arrays[f"{split}_labels"], labels_of(kind)[split])


@pytest.mark.parametrize("kind", sorted(OFFICIAL.keys() - {"cub"}))
def test_a_download_and_a_copy_by_hand_are_the_same_dataset(kind, serve):
    serve(kind)
    stored, arrays = prepared({"kind": kind})
    assert_holds_the_small_files(kind, arrays)
    assert stored.result["classes"] == list(OFFICIAL[kind].classes)
    assert stored.record["settings"]["complete"]
    np.testing.assert_allclose(stored.result["std"], (arrays["train_images"] / 255).std((0, 2, 3)))
    by_hand = project({"kind": kind, "source": write_files("copy", official_files(kind))})
    assert by_hand.datasets["data"].prepared.folder == stored.folder


@pytest.mark.parametrize("fault", ["error page", "short file", "dropped connection", "not found"])
def test_a_bad_download_never_enters_the_cache(fault, serve):
    serve("mnist", fault)
    with pytest.raises(InputError, match=r"by hand, add `source: <a folder with train-images"):
        prepared({"kind": "mnist"})
    assert [path for path in Path("results/data").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("cifar10", cifar_batches()),
        ("cifar10", cifar_batches(binary=True)),
        ("cifar100", cifar100_files()),
        ("cifar100", cifar100_files(binary=True)),
        (
            "mnist",
            {f"raw/{n[:-3]}": gzip.decompress(c) for n, c in official_files("mnist").items()},
        ),
    ],
)
def test_unpacked_copies_are_read_and_count_as_reduced_when_short(kind, files):
    stored, arrays = prepared({"kind": kind, "source": write_files("copy", files)})
    assert_holds_the_small_files(kind, arrays)
    assert not stored.record["settings"]["complete"]


def test_class_folders_take_the_official_labels():
    official, files = OFFICIAL["fashion_mnist"], {}
    for split, images in images_of("fashion_mnist").items():
        for number, (image, label) in enumerate(zip(images, LABELS[split], strict=True)):
            folder = official.classes[label].replace("/", "_").lower()
            files[f"{split}/{folder}/{number}.png"] = encoded(Image.fromarray(image[0]))
    write_files("copy", files)
    _, arrays = prepared({"kind": "fashion_mnist", "source": ["copy/test", "copy/train"]})
    found = dict(zip(map(bytes, arrays["test_images"]), arrays["test_labels"], strict=True))
    assert found == dict(
        zip(map(bytes, images_of("fashion_mnist")["test"]), LABELS["test"], strict=True)
    )

    Path("copy/test/bag").rename("copy/test/bags")
    with pytest.raises(InputError, match=r"'bags' is not an official class.*'Bag'"):
        project({"kind": "fashion_mnist", "source": "copy"})


def test_a_pickle_that_is_not_array_data_is_refused():
    files = cifar_batches() | {"cifar-10-batches-py/test_batch": pickle.dumps(Path("x"))}
    with pytest.raises(InputError, match=r"test_batch is not a whole.*not array data"):
        project({"kind": "cifar10", "source": write_files("copy", files)})


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("t10k-images-idx3-ubyte.gz", lambda old: old[:-40], "not a whole gzip file"),
        (
            "t10k-images-idx3-ubyte.gz",
            lambda old: gzip.compress(gzip.decompress(old)[:-784]),
            "not a whole IDX file of 28x28 images",
        ),
        ("t10k-labels-idx1-ubyte.gz", lambda _: gzip.compress(idx(np.uint8([1]))), "20 images"),
        (
            "t10k-labels-idx1-ubyte.gz",
            lambda _: gzip.compress(idx(np.uint8([26] * 20))),
            "labels of no class: 26",
        ),
    ],
)
def test_damaged_idx_files_are_named(name, change, message):
    files = official_files("mnist")
    files[name] = change(files[name])
    with pytest.raises(InputError, match=message) as error:
        project({"kind": "mnist", "source": write_files("copy", files)})
    assert name in str(error.value)


def test_mnist_is_not_taken_for_fashion_mnist(serve):
    serve("mnist")
    with pytest.raises(InputError, match="a file of MNIST, not of Fashion-MNIST"):
        project({"kind": "fashion_mnist", "source": write_files("copy", official_files("mnist"))})


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"Z": np.zeros(3)}, "not a whole SVHN file"),
        ({"X": np.zeros((32, 32, 3, 4), np.uint8), "y": np.ones((3, 1))}, "it has 3 labels"),
        ({"X": np.zeros((32, 32, 3, 2), np.uint8), "y": [[1], [11]]}, "labels of no class: 11"),
    ],
)
def test_a_matlab_file_that_is_not_svhns_is_named(arrays, message):
    savemat(content := io.BytesIO(), arrays)
    files = svhn_files() | {"test_32x32.mat": content.getvalue()}
    with pytest.raises(InputError, match=rf"test_32x32\.mat.*{message}"):
        project({"kind": "svhn", "source": write_files("copy", files)})


@pytest.mark.parametrize("kept", [0, 100, 5000])
def test_half_an_svhn_file_is_named(kept):
    files = svhn_files() | {"test_32x32.mat": svhn_files()["test_32x32.mat"][:kept]}
    with pytest.raises(InputError, match=r"test_32x32\.mat is not a whole MATLAB file"):
        project({"kind": "svhn", "source": write_files("copy", files)})


def test_a_copy_with_a_split_missing_or_twice_is_refused():
    with pytest.raises(InputError, match="both training and test files"):
        project({"kind": "svhn", "source": write_files("half", {"test_32x32.mat": b""})})
    files = cifar_batches() | cifar_batches(binary=True)
    with pytest.raises(InputError, match="two copies of a file"):
        project({"kind": "cifar10", "source": write_files("twice", files)})


@pytest.mark.parametrize(
    ("kind", "theirs", "sizes"),
    [
        ("cifar10", {datasets.CIFAR10.url: datasets.CIFAR10.tgz_md5}, (50_000, 10_000)),
        ("cifar100", {datasets.CIFAR100.url: datasets.CIFAR100.tgz_md5}, (50_000, 10_000)),
        (
            "svhn",
            dict(datasets.SVHN.split_list[s][::2] for s in ("train", "test")),
            (73_257, 26_032),
        ),
        (
            "mnist",
            {datasets.MNIST.mirrors[0] + n: m for n, m in datasets.MNIST.resources},
            (60_000, 10_000),
        ),
        (
            "fashion_mnist",
            {datasets.FashionMNIST.mirrors[0] + n: m for n, m in datasets.FashionMNIST.resources},
            (60_000, 10_000),
        ),
    ],
)
def test_addresses_and_checksums_are_torchvisions(kind, theirs, sizes):
    official = OFFICIAL[kind]
    assert {official.url + name: md5 for name, md5 in official.md5.items()} == theirs
    assert (sum(official.train), sum(official.test)) == sizes
