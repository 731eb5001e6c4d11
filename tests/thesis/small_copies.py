"""Small made-up copies of the thesis's datasets, each in its official layout."""

import pickle
from datetime import date

import numpy as np
from scipy.io import savemat

from beyondtask.data.declared.class_split import published_classes, published_split
from tests.data.test_graph_files import FILES
from tests.data.test_official_formats import official_files
from tests.support import encoded, picture, write_files

PER_CLASS = 8  # enough for five shots and two queries
SPLITS = ("train", "val", "test")


def cub():
    paths = [f"{name}/{n}.png" for name in published_classes("cub_feat") for n in range(PER_CLASS)]
    files = {f"images/{path}": encoded(picture(image)) for image, path in enumerate(paths)}
    for name, values in (("images", paths), ("train_test_split", [0, 1] * (len(paths) // 2))):
        files[f"{name}.txt"] = "".join(f"{n} {one}\n" for n, one in enumerate(values, 1)).encode()
    return {f"CUB_200_2011/{name}": content for name, content in files.items()}


def ren_pickles(kind, each=4):
    """Those of tieredImageNet name their classes in English."""
    files = {}
    for at, (split, ids) in enumerate(zip(SPLITS, published_split(kind).values(), strict=True)):
        images = [picture([at, number]) for number in range(each * len(ids))]
        if kind == "mini_imagenet":
            rows = {name: list(range(each * n, each * (n + 1))) for n, name in enumerate(ids)}
            files[f"mini-imagenet-cache-{split}.pkl"] = {
                "image_data": np.stack(images),
                "class_dict": rows,
            }
        else:
            files[f"{split}_images_png.pkl"] = [
                np.frombuffer(encoded(one), np.uint8)[:, None] for one in images
            ]
            files[f"{split}_labels.pkl"] = {
                "label_specific": np.arange(len(ids)).repeat(each),
                "label_specific_str": [f"animal {name[::-1]}" for name in ids],
            }
    return {name: pickle.dumps(values, 2) for name, values in files.items()}


def write_faces(folder, count=80):
    paths = [f"{n % 2:02}/nm{n}.png" for n in range(count)]
    write_files(folder, {path: encoded(picture(n)) for n, path in enumerate(paths)})
    table = {"dob": date(1950, 1, 1).toordinal() + 366, "gender": 1.0, "face_score": 3.0}
    table = {key: [value] * count for key, value in (table | {"second_face_score": np.nan}).items()}
    table |= {"photo_taken": 1960 + np.arange(count) % 60, "full_path": np.array(paths, object)}
    savemat(f"{folder}/imdb.mat", {"imdb": table})


def write_all():
    """Gives what each dataset of the preset must set to use them."""
    copies = {
        k: official_files(k) for k in ("cifar10", "cifar100", "mnist", "fashion_mnist", "svhn")
    }
    copies |= {kind: ren_pickles(kind) for kind in ("mini_imagenet", "tiered_imagenet")}
    copies |= FILES | {"cub": cub()}
    found = {name: {"source": write_files(f"copies/{name}", own)} for name, own in copies.items()}
    write_faces("copies/faces")
    for name in ("cub", "mini_imagenet", "tiered_imagenet"):
        found[name]["size"] = 32
    return found | {
        "cifar_fs": found["cifar100"],
        "fc100": found["cifar100"],
        "cub_224": found["cub"],
        "faces": {"source": "copies/faces", "size": 16, "test_images": 20},
        "houston": {"kind": "generated_scene"},  # only the real file has the hash that is opened
    }
