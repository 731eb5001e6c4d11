"""Base, validation and novel classes. The published lists are in class_splits/, with credits."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

ROLES = ("base", "validation", "novel")


@cache
def published_split(name: str) -> dict[str, Sequence[str]]:
    with (Path(__file__).parent / "class_splits" / f"{name}.toml").open("rb") as file:
        return {role: tuple(names.split()) for role, names in tomllib.load(file).items()}


def published_classes(name: str) -> tuple[str, ...]:
    return tuple(sorted(label for names in published_split(name).values() for label in names))
