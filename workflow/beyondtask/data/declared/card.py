"""A dataset's card: its classes, their sizes and a digest of its content."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from beyondtask.data.declared.class_split import published_classes
from beyondtask.data.declared.official import (
    BUNDLED_DIGITS_PER_CLASS,
    DIGIT_NAMES,
    IMDB_CROP_FILES,
    MINI_IMAGENET_PER_CLASS,
    OFFICIAL,
    WHOLE_COPY,
    Official,
)
from beyondtask.data.declared.settings import (
    Cub,
    Digits,
    ImageNetPart,
    Images,
    ImageSettings,
    ImdbWiki,
    Regression,
    Table,
)
from beyondtask.data.declared.ties import Ties
from beyondtask.data.reading.listing import list_for, loader_module
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry, list_sources
from beyondtask.data.store.selection import draw
from beyondtask.errors import InputError, some_of
from beyondtask.store import cards
from beyondtask.store.fingerprints import code_of
from beyondtask.store.hashing import digest
from beyondtask.store.identifiers import module_of

MOST_CLASSES = 25_000


@dataclass(frozen=True)
class Card:
    loader: str
    classes: Sequence[str]
    train: Sequence[int]  # per class; all the images, when the source has no split
    test: Sequence[int] | None
    content: str
    complete: bool = False  # the whole official dataset, in its official layout
    notes: Sequence[str] = ()
    surveyed: str = ""  # the files and the code that this card was worked out from
    roles: Mapping[str, Sequence[str]] | None = None
    groups: Mapping[str, Sequence[str]] | None = None
    columns: int = 0  # of features, in a table
    levels: Sequence[float] | None = None  # of deep images: the values that become 0 and 255
    side: float | None = None  # the usual shorter one, in a benchmark's copy with a file per image
    corrected: Sequence[str] = ()  # the keys of the corrections that changed how it is read
    # If ties decide how many of each class are held out: those numbers, by `draw_of`.
    drawn: Mapping[str, Sequence[int]] | None = None


def draw_of(dataset: ImageSettings) -> str:
    return f"{getattr(dataset, 'test_fraction', None)} at seed {dataset.seed}"


def sources_of(dataset: ImageSettings) -> Sequence[str]:
    if isinstance(dataset, Regression):
        return (*dataset.source, dataset.targets)
    if isinstance(dataset, Table):
        return (dataset.source,)
    return () if isinstance(dataset, Digits) else dataset.source


def wanted_of(dataset: ImageSettings) -> Wanted:
    if isinstance(dataset, Regression):
        table = {"targets", "image_column", "target_column", "decimal", "encoding", "split_by"}
        return Wanted(3, dataset.size, None, dataset.model_dump(include=table))
    if isinstance(dataset, Table):
        columns = {"label", "target", "group", "split", "ignore", "decimal", "encoding", "keep"}
        columns |= {"keep_labels", "split_by"}
        return Wanted(0, 1, None, dataset.model_dump(mode="json", include=columns))
    if isinstance(dataset, Images | ImdbWiki | Cub):
        return Wanted(3, dataset.size, None)
    if isinstance(dataset, ImageNetPart):
        cut = {"per_class": MINI_IMAGENET_PER_CLASS} if dataset.kind == "mini_imagenet" else {}
        return Wanted(3, dataset.size, published_classes(dataset.kind), cut)
    if isinstance(dataset, Digits):
        return Wanted(1, 8, DIGIT_NAMES)
    official = OFFICIAL[dataset.kind]
    return Wanted(official.channels, official.size, official.classes)


def card_of(dataset: ImageSettings) -> Card:
    def update(stored: dict[str, Any]) -> dict[str, Any]:
        values = asdict(_current(dataset, Card(**stored) if stored else None))
        return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}

    key = [*sorted(sources_of(dataset)), *wanted_of(dataset).options.values()]
    known = [field.name for field in fields(Card)]
    return Card(**cards.card(dataset.kind, key, update, known[:5], known))


def _current(dataset: ImageSettings, stored: Card | None) -> Card:
    if isinstance(dataset, Digits):
        return Card("digits", DIGIT_NAMES, BUNDLED_DIGITS_PER_CLASS, None, "bundled")
    return _survey(dataset, stored) if sources_of(dataset) else whole_card(dataset)


def whole_card(dataset: ImageSettings) -> Card:
    """Of the official download or, with made-up counts, of a whole copy by hand."""
    if official := OFFICIAL.get(dataset.kind):
        content = digest(sorted(official.md5.values()))
        return Card(official.format, official.classes, official.train, official.test, content, True)
    classes = wanted_of(dataset).classes or ("images",)
    each = WHOLE_COPY.get(dataset.kind, IMDB_CROP_FILES) // len(classes)
    loader = "imagenet" if isinstance(dataset, ImageNetPart) else dataset.kind
    return Card(loader, classes, [each] * len(classes), None, "", True)


def _survey(dataset: ImageSettings, stored: Card | None) -> Card:
    loader, entries = _located(dataset)
    files = [[entry.source, *entry.parts, entry.md5, entry.file_md5] for entry in entries]
    surveyed = digest([files, wanted_of(dataset).options, code_of(__name__, loader_module(loader))])
    stored = stored if stored and stored.surveyed == surveyed else None
    if stored and (not stored.drawn or draw_of(dataset) in stored.drawn):
        return stored

    samples: Samples = module_of(loader_module(loader)).load(entries, wanted_of(dataset))
    official = OFFICIAL.get(dataset.kind)
    if official and samples.is_test is None:
        raise InputError(f"a copy of {official.title} needs both its train and its test folder.")
    train, test = _count(samples)
    if official:
        complete = loader == official.format and official.is_whole(train, test or ())
    elif isinstance(dataset, ImdbWiki):
        complete = len(entries) >= IMDB_CROP_FILES and not samples.notes
    else:
        complete = sum(train) == WHOLE_COPY.get(dataset.kind) and not samples.notes
    card = Card(
        *(loader, samples.classes, train, test, samples.content, complete, samples.notes, surveyed),
        roles=samples.roles,
        groups=samples.groups,
        columns=len(samples.columns),
        corrected=samples.corrected,
    )
    from beyondtask.data.declared import inspection  # late: it loads Pillow

    if not isinstance(dataset, Images | Regression | Table):
        return replace(card, side=inspection.usual_side(samples.files))
    levels, notes, corrected = inspection.depth(samples.files)
    card = replace(
        card, levels=levels, notes=[*card.notes, *notes], corrected=[*card.corrected, *corrected]
    )
    if ties := inspection.ties_of(samples, levels):
        card = _tied(dataset, replace(card, drawn=stored.drawn if stored else None), samples, ties)
    return card


def _tied(dataset: Images | Regression | Table, card: Card, samples: Samples, ties: Ties) -> Card:
    """With the numbers that are held out once no tie crosses the split."""
    what, notes = "rows" if samples.columns else "images", list(card.notes)
    tie = "a copy" if samples.subjects is None else "a copy, or one with their `split_by`,"
    if copies := int((ties.original != np.arange(len(ties.original))).sum()):
        notes.append(
            f"{copies:,} {what} are copies of others, and no split that we draw parts them"
        )
        card = replace(card, corrected=[*card.corrected, "copies"])
    if samples.is_test is None:
        is_test = draw(samples.labels, ties, dataset.test_fraction, dataset.seed)
    else:
        is_test = samples.is_test & ~ties.across(samples.is_test)
        if unscored := int(samples.is_test.sum() - is_test.sum()):
            notes.append(
                f"{unscored:,} of the {samples.is_test.sum():,} held-out {what} have {tie} in "
                "training, and are not scored"
            )
    counts = np.bincount(samples.labels[is_test], minlength=len(card.classes)).tolist()
    if short := [name for name, count in zip(card.classes, counts, strict=True) if not count]:
        raise InputError(
            f"nothing can be held out of {some_of(short)}, since all its {what} would have {tie} "
            "in training."
        )
    if samples.is_test is None:
        return replace(card, notes=notes, drawn={**(card.drawn or {}), draw_of(dataset): counts})
    return replace(card, notes=notes, test=counts)


def _located(dataset: ImageSettings) -> tuple[str, list[Entry]]:
    """The format of the source, and its files."""
    sources, wanted, official = sources_of(dataset), wanted_of(dataset), OFFICIAL.get(dataset.kind)
    if isinstance(dataset, Table):
        return "table", list_for("table", sources, wanted)
    if isinstance(dataset, ImageNetPart):
        if pickles := list_for("imagenet_pickles", sources, wanted):
            return "imagenet_pickles", pickles
        return "imagenet", list_for("imagenet", sources, wanted)
    entries = list_sources(sources, official.md5 if official else ())
    if official:
        reader = module_of(loader_module(official.format))
        if any(reader.recognises(entry, wanted) for entry in entries):
            _refuse_other_dataset(entries, official)
            return official.format, entries
    return dataset.kind if isinstance(dataset, Regression | ImdbWiki) else "folders", entries


def _refuse_other_dataset(entries: Sequence[Entry], official: Official) -> None:
    """MNIST and Fashion-MNIST have the same format and file names."""
    for other in OFFICIAL.values():
        for entry in entries:
            if other is not official and entry.md5 in other.md5.values():
                raise InputError(f"{entry} is a file of {other.title}, not of {official.title}.")


def _count(samples: Samples) -> tuple[Sequence[int], Sequence[int] | None]:
    classes, labels, is_test = samples.classes, samples.labels, samples.is_test
    sample = "row" if samples.columns else "image"

    def per_class(chosen: Any, least: int, what: str) -> tuple[int, ...]:
        counts = np.bincount(chosen, minlength=len(classes)).tolist()
        if short := [name for name, count in zip(classes, counts, strict=True) if count < least]:
            raise InputError(f"these classes have {what}: {some_of(short)}.")
        return tuple(counts)

    if len(classes) < 2 and samples.targets is None:
        expected = "two classes" if samples.columns else "a folder per class"
        raise InputError(f"expected {expected}, and found only {classes[0]!r}.")
    if len(classes) > MOST_CLASSES:
        raise InputError(f"it has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}.")
    if unusable := [ascii(name) for name in classes if "|" in name or not name.isprintable()]:
        raise InputError(
            f"rename {some_of(unusable)}: a class name is printable UTF-8 text without '|', "
            "which joins names in tables."
        )
    if is_test is None:
        return per_class(labels, 2, f"one {sample}, and need two to hold one out"), None
    train = per_class(labels[~is_test], 1, f"no training {sample}")
    return train, per_class(labels[is_test], 1, f"no test {sample}")
