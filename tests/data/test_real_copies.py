"""Real data, where this machine has it."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.support import prepared, prepared_scene, translations_project

DATA = Path(os.environ.get("BEYONDTASK_TEST_DATA", "/nonexistent")).absolute()
DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def needs(path, what):
    return pytest.mark.skipif(not path.exists(), reason=f"needs {what}")


@pytest.mark.slow
@needs(DEBIAN_FASHION_MNIST, "Debian's dataset-fashion-mnist")
def test_debians_fashion_mnist_is_the_complete_dataset():
    stored, arrays = prepared({"kind": "fashion_mnist", "source": str(DEBIAN_FASHION_MNIST)})
    assert stored.record["settings"]["complete"]
    assert arrays["test_labels"][:4].tolist() == [9, 2, 1, 1]
    assert stored.result["mean"] == pytest.approx([0.2860], abs=1e-4)


@needs(DATA / "mnist", "BEYONDTASK_TEST_DATA, with a folder mnist/")
def test_a_shortened_mnist_keeps_its_official_test_set():
    stored, arrays = prepared({"kind": "mnist", "source": str(DATA / "mnist")})
    assert arrays["test_labels"][:4].tolist() == [7, 2, 1, 0]
    assert stored.result["test"] == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]


@pytest.mark.slow
@needs(DATA / "cifar10", "BEYONDTASK_TEST_DATA, with a folder cifar10/")
def test_cifar10_as_png_has_its_known_channel_means():
    source = [str(DATA / f"cifar10/cifar10_png_{split}.tar.gz") for split in ("train", "test")]
    stored, arrays = prepared({"kind": "cifar10", "source": source, "train_per_class": 1})
    assert not stored.record["settings"]["complete"]
    means = arrays["test_images"].mean((0, 2, 3)) / 255
    np.testing.assert_allclose(means, [0.4942, 0.4851, 0.4504], atol=1e-4)


@pytest.mark.slow
@needs(DATA / "cifar100", "BEYONDTASK_TEST_DATA, with a folder cifar100/")
def test_cifar100_as_png_has_the_official_classes_one_of_which_is_called_train():
    source = str(DATA / "cifar100/cifar100_png_subset.tar.gz")
    result = prepared({"kind": "cifar100", "source": source, "train_per_class": 1})[0].result
    assert (result["classes"][90], result["test"]) == ("train", [20] * 100)


@needs(DATA / "cub", "BEYONDTASK_TEST_DATA, with a folder cub/")
def test_a_sample_of_cub_keeps_its_official_split_and_its_grey_images():
    stored, arrays = prepared({"kind": "cub", "source": str(DATA / "cub/CUB_200_2011_sample.tgz")})
    assert (stored.result["train"], stored.result["test"]) == ([4] * 25, [4] * 25)
    assert not stored.record["settings"]["complete"]
    images = np.concatenate([arrays["train_images"], arrays["test_images"]])
    assert (np.ptp(images, axis=1).max((1, 2)) == 0).sum() == 2


@needs(DATA / "hyperspectral", "BEYONDTASK_TEST_DATA, with Jasper Ridge in hyperspectral/")
def test_jasper_ridge_has_its_known_materials():
    stored, arrays = prepared_scene({"kind": "scene", "source": str(DATA / "hyperspectral")})
    materials = ["tree", "water", "dirt", "road"]
    assert stored.result == {"materials": materials, "rows": 100, "bands": 198, "scale": 5437}
    assert np.bincount(arrays["abundances"].argmax(1)).tolist() == [3493, 3326, 2428, 753]


@needs(DATA / "webkb", "BEYONDTASK_TEST_DATA, with both versions of WebKB in webkb/")
@pytest.mark.parametrize(
    ("kind", "name"), [("webkb", "linqs_webkb.tar.gz"), ("webkb_geom_gcn", "geom_gcn")]
)
def test_a_copy_of_webkb_is_planned_as_its_download_is(kind, name):
    copy, download = (
        translations_project({"kind": kind, "source": source}, {"kind": "nodes"}).datasets["data"]
        for source in (str(DATA / "webkb" / name), None)
    )
    assert (copy.prepared.folder, copy.shapes) == (download.prepared.folder, download.shapes)
    assert not copy.notes
