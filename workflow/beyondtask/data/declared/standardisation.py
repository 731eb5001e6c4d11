"""The fixed constants by which the author's scripts standardise each dataset."""

from collections.abc import Collection
from typing import Any

_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_BY_KIND = {
    "cifar10": {"mean": [0.4914, 0.4822, 0.4465], "std": [0.2023, 0.1994, 0.2010]},
    "fashion_mnist": {"mean": [0.5], "std": [0.5]},
    "cifar100": {"mean": [0.5071, 0.4865, 0.4409], "std": [0.2673, 0.2564, 0.2762]},
    "cub": _IMAGENET,
    "imdb_wiki": _IMAGENET,
}


def released_standardisation(kind: str, among: Collection[str]) -> dict[str, Any]:
    """A run's setting, if this kind of dataset is `among` those that the script was written for."""
    return {"standardisation": _BY_KIND[kind]} if kind in among else {}
