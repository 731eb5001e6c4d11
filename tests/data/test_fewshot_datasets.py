import hashlib
import pickle
import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from beyondtask.claims.thesis import differences
from beyondtask.data.declared import card
from beyondtask.data.declared.class_split import published_classes, published_split
from beyondtask.data.declared.official import OFFICIAL
from beyondtask.data.declared.settings import BuiltIn, Cub, ImageNetPart
from beyondtask.data.declared.superclasses import CIFAR100_SUPERCLASSES
from beyondtask.data.plan import plan_dataset
from beyondtask.errors import InputError
from beyondtask.project import Project
from tests.support import CHECKOUT, complete, encoded, picture, prepared, project, write_files

IDS = ("n00000001", "n00000002", "n00000003")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("cifar_fs", [64, 16, 20]),
        ("fc100", [60, 20, 20]),
        ("cub_feat", [100, 50, 50]),
        ("cub_mod4", [100, 50, 50]),
        ("mini_imagenet", [64, 16, 20]),
        ("tiered_imagenet", [351, 97, 160]),
    ],
)
def test_the_published_lists_are_disjoint_and_of_their_published_sizes(name, sizes):
    assert list(map(len, published_split(name).values())) == sizes
    assert len(set(published_classes(name))) == sum(sizes)


def test_the_cifar_splits_share_cifar100_and_fc100_keeps_superclasses_whole():
    plans = [plan_dataset(BuiltIn(kind=kind)) for kind in ("cifar100", "cifar_fs", "fc100")]
    assert len({plan.prepared.folder for plan in plans}) == 1
    assert (
        published_classes("cifar_fs") == published_classes("fc100") == OFFICIAL["cifar100"].classes
    )
    for members in CIFAR100_SUPERCLASSES.values():
        assert any(set(members) <= set(names) for names in plans[2].roles.values())


def test_imagenet_is_announced_and_the_rest_of_the_thesis_is_planned():
    thesis = Project(CHECKOUT / "config/thesis.yaml")
    notes = [note for note in thesis.notes() if "ILSVRC2012_img_train.tar" in note]
    assert [note.split()[0] for note in notes] == [
        "fewshot.pairs_mini_imagenet",
        "fewshot.pairs_tiered_imagenet",
    ]
    assert [one.name for one in thesis.experiments_of("table12")] == [
        "pairs_cifar_fs",
        "pairs_fc100",
    ]


def cub_files():
    paths = {3 * n + 2: f"00{n // 3 + 1}.Bird/{n}.png" for n in range(6)}
    files = {f"images/{path}": encoded(picture(image)) for image, path in paths.items()}
    files["images/001.Bird/0_rgb.png"] = encoded(picture(99))
    files["images.txt"] = "".join(f"{i} {path}\r\n" for i, path in reversed(paths.items())).encode()
    files["train_test_split.txt"] = "".join(f"{i} {int(i % 9 != 2)}\n" for i in paths).encode()
    return {f"CUB_200_2011/{name}": content for name, content in files.items()}


def test_cub_is_read_by_its_lists_from_a_folder_or_an_archive():
    archive = shutil.make_archive("cub", "gztar", write_files("cub", cub_files()))
    for source in ("cub", "cub/CUB_200_2011", archive):
        stored, arrays = prepared({"kind": "cub", "source": source, "size": 8})
        assert stored.result["classes"] == ["001.Bird", "002.Bird"]
        assert arrays["train_labels"].tolist() == [0, 0, 1, 1]
        expected = [np.asarray(picture(image)).transpose(2, 0, 1) for image in (2, 11)]
        np.testing.assert_array_equal(arrays["test_images"], expected)


def test_a_download_of_cub_and_the_same_archive_by_hand_are_one_dataset(server, monkeypatch):
    archive = Path(shutil.make_archive("cub", "gztar", write_files("cub", cub_files())))
    server.files = {"CUB_200_2011.tgz": archive.read_bytes()}
    md5 = {"CUB_200_2011.tgz": hashlib.md5(archive.read_bytes()).hexdigest()}
    counts = {
        "classes": ("001.Bird", "002.Bird"),
        "train": (3, 3),
        "test": (3, 3),
        "totals": (4, 2),
    }
    monkeypatch.setitem(
        OFFICIAL, "cub", replace(OFFICIAL["cub"], url=server.url, md5=md5, **counts)
    )
    stored, _ = prepared({"kind": "cub"})
    assert stored.record["settings"]["complete"]
    assert plan_dataset(Cub(kind="cub", source=str(archive))).prepared.folder == stored.folder


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("images/002.Bird/4.png", None, r"1 image\(s\) that are not there: 002.Bird/4.png"),
        ("train_test_split.txt", None, "one train_test_split.txt, and this has none"),
        ("train_test_split.txt", b"2 1\n", "does not give 0 or 1 for the images 5, 8"),
        ("images.txt", b"2 a\n2 b\n", "a new id and one value on each line"),
        ("images.txt", b"\xff", "a new id and one value on each line"),
    ],
)
def test_a_broken_copy_of_cub_is_named(name, content, message):
    files = cub_files() | {f"CUB_200_2011/{name}": content}
    source = write_files("cub", {path: data for path, data in files.items() if data})
    with pytest.raises(InputError, match=message):
        plan_dataset(Cub(kind="cub", source=source))


@pytest.fixture
def three_classes(monkeypatch):
    monkeypatch.setattr(card, "published_classes", lambda kind: IDS)


def image(label, number):
    return picture([IDS.index(label), number])


def pickles(kind, protocol, each=5, draw=image):
    files = {}
    for split, label in zip(("train", "val", "test"), IDS, strict=True):
        images = [draw(label, number) for number in range(each)]
        if kind == "mini_imagenet":
            values = {"image_data": np.stack(images), "class_dict": {label: list(range(each))}}
            files[f"mini-imagenet-cache-{split}.pkl"] = values
        else:
            files[f"{split}_images_png.pkl"] = [
                np.frombuffer(encoded(i), np.uint8)[:, None] for i in images
            ]
            files[f"{split}_labels.pkl"] = {
                "label_specific": np.zeros(each, int),
                "label_specific_str": [label],
            }
    return {f"unpacked/{name}": pickle.dumps(values, protocol) for name, values in files.items()}


def folders(pattern):
    return {
        pattern.format(label=label, n=n, split=split): encoded(image(label, n))
        for label, split in zip(IDS, ("train", "val", "test"), strict=True)
        for n in range(5)
    }


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("tiered_imagenet", folders("{split}/{label}/{n}.JPEG")),
        ("mini_imagenet", folders("images/{label}0000000{n}.jpg") | {"train.csv": b"filename"}),
        (
            "mini_imagenet",
            folders("Data/train/{label}/{label}_{n}.JPEG")
            | folders("Data/val/{label}/x{n}{n}.JPEG")
            | folders("Annotations/train/{label}/{label}_{n}.xml")
            | {"Data/train/n09999999/a.JPEG": b"", f"Data/train/{IDS[0]}/._0.JPEG": b""},
        ),
        ("mini_imagenet", pickles("mini_imagenet", 2)),
        ("tiered_imagenet", pickles("tiered_imagenet", 2)),
        ("tiered_imagenet", pickles("tiered_imagenet", 4)),
    ],
)
def test_every_layout_of_imagenet_gives_what_plain_folders_give(three_classes, kind, files):
    plain = write_files("plain", folders("{label}/{n}.png"))
    _, expected = prepared({"kind": "images", "source": plain, "size": 8})
    stored, arrays = prepared({"kind": kind, "source": write_files("copy", files), "size": 8})
    assert stored.result["classes"] == list(IDS)
    np.testing.assert_equal(arrays, expected)


def test_pickles_bring_their_own_split(three_classes):
    source = write_files("copy", pickles("tiered_imagenet", 2))
    roles = plan_dataset(ImageNetPart(kind="tiered_imagenet", source=source)).roles
    assert roles == {"base": [IDS[0]], "validation": [IDS[1]], "novel": [IDS[2]]}


@pytest.mark.parametrize("own_split", [False, True])
def test_a_whole_copy_with_english_names_is_at_the_thesiss_scale(monkeypatch, own_split):
    whole = card.whole_card(ImageNetPart(kind="tiered_imagenet"))
    roles = {
        k: sorted(n[::-1] for n in own) for k, own in published_split("tiered_imagenet").items()
    }
    names = sorted(name[::-1] for name in whole.classes)
    english = replace(whole, loader="imagenet_pickles", classes=names, roles=roles)
    monkeypatch.setattr(
        "beyondtask.data.plan.card_of", lambda one: english if one.source else card.card_of(one)
    )
    changes = {"datasets.tiered_imagenet.source": "any", "subsets": None, "robustness": None}
    if own_split:
        swapped = roles | {"base": [*roles["base"][1:], roles["novel"][0]]}
        swapped["novel"] = [*roles["novel"][1:], roles["base"][0]]
        changes["fewshot.pairs_tiered_imagenet.split"] = swapped
    [one] = Project(CHECKOUT / "config/thesis.yaml", changes).experiments_of(
        "fewshot/pairs_tiered_imagenet"
    )
    runs = [run.task.identity for run in one.plan.runs]
    assert bool(differences(runs, "fewshot", one.name, renumbered=one.is_renumbered)) == own_split


def test_mini_imagenet_is_cut_from_larger_classes_and_says_so(three_classes, monkeypatch):
    monkeypatch.setattr(card, "MINI_IMAGENET_PER_CLASS", 4)
    settings = ImageNetPart(
        kind="mini_imagenet", source=write_files("copy", folders("{label}/{n}.png"))
    )
    dataset = plan_dataset(settings)
    assert (dataset.images, dataset.notes[0][:18]) == (12, "the first 4 images")
    Path(f"copy/{IDS[0]}/0.png").write_bytes(encoded(picture(0, size=9)))
    assert plan_dataset(settings).prepared.folder != dataset.prepared.folder


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ILSVRC2012_img_train.tar": b""}, "no images of 3 of the 3 classes.*Unpack"),
        (folders("a/{label}/{n}.png") | folders("b/{label}/{n}.png"), "is in both copy/a"),
        ({"train_labels.pkl": b""}, "for train, val and test"),
        (
            pickles("tiered_imagenet", 2) | {"unpacked/val_labels.pkl": pickle.dumps(Path())},
            "not array data",
        ),
        (
            pickles("tiered_imagenet", 2) | {"unpacked/val_images_png.pkl": b"\x80"},
            "a PNG image for each",
        ),
    ],
)
def test_a_broken_copy_of_imagenet_is_named(three_classes, files, message):
    with pytest.raises(InputError, match=message):
        prepared({"kind": "tiered_imagenet", "source": write_files("copy", files)})


@pytest.mark.slow
def test_a_pickle_of_images_is_streamed(three_classes):
    large = picture(0, size=128)
    files = pickles("tiered_imagenet", 4, each=200, draw=lambda *_: large)
    planned = project({"kind": "tiered_imagenet", "source": write_files("copy", files), "size": 8})
    tracemalloc.start()
    complete(planned, planned.datasets["data"].prepared)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(files["unpacked/train_images_png.pkl"]) / 3


def test_preparing_photographs_gets_three_times_what_decoding_takes(three_classes):
    whole, seconds_each = 779_165, 0.0048
    source = write_files("copy", folders("{label}/{n}.png"))
    planned = project({"kind": "tiered_imagenet", "source": source})
    data = planned.datasets["data"]
    cost = replace(data.prepared.cost, gflop=data.prepared.cost.gflop * whole / (3 * 5))
    [job] = planned.planner.jobs_for([replace(data.prepared, cost=cost)])
    assert 60 * job.spec.resources["runtime"] > 3 * whole * seconds_each


@pytest.mark.parametrize(("kind", "is_padded"), [("tiered_imagenet", 1), ("mini_imagenet", 0)])
def test_features_without_class_names_come_with_warnings(monkeypatch, kind, is_padded):
    ids = tuple(f"n0000000{n}" for n in range(5))
    monkeypatch.setattr(card, "published_classes", lambda kind: ids)
    files = {
        f"{one}/{n}.png": encoded(picture([at, n])) for at, one in enumerate(ids) for n in range(20)
    }
    np.save("f.npy", np.zeros((5, 20, 2)))
    Path("names.txt").write_text("\n".join(ids))
    pairs = {"kind": "pairs", "dataset": "data", "backbone": "none", "features": "f.npy"}
    pairs |= {"feature_classes": "names.txt", "split": {"base": [*ids[:2]], "novel": [*ids[2:]]}}
    top = {"subsets": None, "fewshot": {"first": pairs}}
    notes = " ".join(project({"kind": kind, "source": write_files("copy", files)}, top).notes())
    assert "order cannot be guessed" in notes
    assert notes.count("take the plain file") == is_padded
