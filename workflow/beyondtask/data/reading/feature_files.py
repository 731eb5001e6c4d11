"""Features that a user made elsewhere, with the name of each sample's class."""

import unicodedata
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from beyondtask.errors import InputError


def read_features(path: Path, classes: Path | None) -> tuple[NDArray[np.float32], NDArray[np.str_]]:
    """Features (samples, dim) and class names (samples,).

    Without `classes`, the file is a .npz of `features` and `labels`. With it, the file is one
    array (classes, images, dim), and `classes` has a name on each line.
    """
    features, names = _by_class(path, classes) if classes else _by_sample(path)
    if features.dtype.kind not in "iuf" or not features.size:
        raise InputError(f"the features in {path} should be numbers, not {features.dtype}.")
    if not (finite := np.isfinite(features).all(1)).all():
        raise InputError(f"a sample of the class {names[finite.argmin()]} in {path} is not finite.")
    return features.astype(np.float32, copy=False), names


def _by_sample(path: Path) -> tuple[NDArray[Any], NDArray[np.str_]]:
    expected = (
        f"{path} should be a .npz with `features` (samples, dim) and `labels` (a class name for "
        "each sample, as a string array), or else come with `feature_classes`"
    )
    try:
        with np.load(path) as arrays:
            features, labels = arrays["features"], arrays["labels"]
    except (KeyError, ValueError, TypeError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{expected} ({error}).") from None
    if features.ndim != 2 or labels.shape != features.shape[:1] or labels.dtype.kind not in "USiu":
        raise InputError(f"{expected}, not {features.shape} and {labels.dtype} {labels.shape}.")
    labels = np.char.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels
    return features, np.array([_tidy(str(label)) for label in labels])


def _by_class(path: Path, classes: Path) -> tuple[NDArray[Any], NDArray[np.str_]]:
    try:
        names = [
            _tidy(line) for line in classes.read_text("utf-8-sig").splitlines() if line.strip()
        ]
    except UnicodeDecodeError:
        raise InputError(f"{classes} is not UTF-8 text. Save it as that.") from None
    if len(set(names)) < len(names):
        raise InputError(f"{classes} names a class twice.")
    array = _one_array(path)
    if array.ndim != 3 or len(array) != len(names):
        raise InputError(
            f"{classes} has {len(names)} names, so {path} should have the shape "
            f"({len(names)}, images, dim), not {array.shape}."
        )
    # EASY pads a short class by repeating its last image.
    changes = (array[:, 1:] != array[:, :-1]).any(2)
    kept = np.ones(array.shape[:2], dtype=bool)
    kept[:, 1:] = changes[:, ::-1].cumsum(1)[:, ::-1] > 0
    return array[kept], np.repeat(names, kept.sum(1))


def _one_array(path: Path) -> NDArray[Any]:
    try:
        if path.suffix == ".npy":
            return np.load(path)
        return torch.load(path, map_location="cpu", weights_only=True).detach().float().numpy()
    except Exception as error:  # each file format fails in its own way
        raise InputError(
            f"{path} should hold one array, from numpy.save or torch.save ({str(error)[:200]})."
        ) from None


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()
