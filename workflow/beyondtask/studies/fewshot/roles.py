"""Which of a dataset's classes are base, validation and novel ones."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from beyondtask.data.declared.class_split import ROLES, published_split
from beyondtask.data.planned import Dataset
from beyondtask.errors import some_of, suggest
from beyondtask.store.hashing import digest
from beyondtask.studies.fewshot.settings import FewshotExperiment, OwnSplit, Transfer

HELD_OUT_SHARE = 0.2  # of the classes, for validation and again as novel ones


def roles_of(
    experiment: FewshotExperiment, dataset: Dataset, draw: int = 0
) -> dict[str, list[int]]:
    """Class numbers by role. A published class that a partial copy lacks is left out."""
    number = {name: position for position, name in enumerate(dataset.classes)}
    named = _named(experiment, dataset, draw)
    return {role: sorted(number[name] for name in named[role] if name in number) for role in ROLES}


def is_drawn(experiment: FewshotExperiment, dataset: Dataset) -> bool:
    return not (experiment.split or dataset.roles)


def split_problems(experiment: FewshotExperiment, dataset: Dataset) -> Iterator[str]:
    listed = Counter(name for names in _named(experiment, dataset).values() for name in names)
    if isinstance(experiment.split, OwnSplit):
        for name, count in listed.items():
            if name not in dataset.classes:
                yield f"split: unknown class {name!r}: {suggest(name, dataset.classes)}"
            elif count > 1:
                yield f"split: the class {name!r} has {count} roles"
    elif strangers := [name for name in dataset.classes if name not in listed]:
        yield f"split: the published lists do not have the classes {some_of(strangers, 3)}"


def _named(
    experiment: FewshotExperiment, dataset: Dataset, draw: int = 0
) -> Mapping[str, Sequence[str]]:
    if isinstance(split := experiment.split, OwnSplit):
        return {role: [unicodedata.normalize("NFC", n) for n in names] for role, names in split}
    if split:
        return published_split(split)
    if dataset.roles:
        return dataset.roles
    shuffled = sorted(dataset.classes, key=lambda name: digest([name, draw] if draw else name))
    least = experiment.ways if isinstance(experiment, Transfer) else 3
    novel = max(least, round(HELD_OUT_SHARE * len(shuffled)))
    held_out = novel * (2 if len(shuffled) >= 3 * novel else 1)
    return {
        "base": shuffled[held_out:],
        "validation": shuffled[novel:held_out],
        "novel": shuffled[:novel],
    }
