"""Images in any folders, and a CSV file that gives a number for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import PurePath

from beyondtask.data.reading.image_files import SPLITS, is_image, settle_splits, split_named
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.data.reading.spreadsheet import Sheet, as_id
from beyondtask.data.reading.targeted import Targeted, samples_of
from beyondtask.errors import InputError, some_of


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    options = wanted.options
    tables = [entry for entry in entries if entry.source == options["targets"]]
    if len(tables) != 1 or not tables[0].file.is_file():
        raise InputError(f"`targets` names one CSV file, and {options['targets']} is not one.")
    [(_, content)] = read_entries(tables)
    columns = [
        options[key] for key in ("image_column", "target_column", "split_by") if key in options
    ]
    sheet = Sheet.read(str(tables[0]), content, columns, options.get("encoding"))
    pictures = list(filter(is_image, entries))
    listed = list(_listed(sheet, columns[0], pictures))
    targets = sheet.numbers(columns[1], options["decimal"])
    if sheet.has("split"):
        named = [split_named(cell, sheet.place(at)) for at, cell in enumerate(sheet.texts("split"))]
    else:
        named = list(map(_split_folder, listed))
    remedy = "Add a column `split` that says train or test for each."
    splits, notes = settle_splits(dict(zip(named, listed, strict=True)), remedy)
    subjects = sheet.texts(options["split_by"]) if "split_by" in options else [""] * len(listed)
    images = [
        Targeted(entry, target, splits[split], as_id(subject))
        for entry, target, split, subject in zip(listed, targets, named, subjects, strict=True)
        if split in splits
    ]
    if unlisted := sorted(map(str, set(pictures) - set(listed))):
        notes.append(
            f"{len(unlisted)} image(s) have no row and are not used: {some_of(unlisted, 3)}"
        )
    return samples_of(images, wanted, notes)


def _listed(sheet: Sheet, column: str, pictures: Sequence[Entry]) -> Iterator[Entry]:
    """Each row's image. A row may give more or less of its path, and may leave out the suffix."""
    by_name: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in pictures:
        for name in {entry.parts[-1], PurePath(entry.parts[-1]).stem}:
            by_name[name]["".join(entry.parts[-2:-1])].append(entry)
    rows: dict[Entry, int] = {}
    for row, cell in enumerate(sheet.texts(column)):
        parts = [part for part in cell.replace("\\", "/").split("/") if part != "."]
        *folders, name = parts or ["."]
        in_folder = by_name[name]
        near = (in_folder[key] for key in ({folders[-1], ""} if folders else in_folder))
        found = [entry for entry in chain(*near) if _same_end(folders, entry.parts[:-1])]
        if not found:
            raise sheet.fault(row, f"the source holds no image {cell!r}")
        if len(found) > 1:
            raise sheet.fault(row, f"{cell!r} may be any of {some_of(found, 3)}; give its path")
        if (first := rows.setdefault(found[0], row)) != row:
            raise sheet.fault(row, f"{cell!r} was already on line {sheet.rows[first][0]}")
        yield found[0]


def _same_end(one: Sequence[str], other: Sequence[str]) -> bool:
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


def _split_folder(entry: Entry) -> str:
    return next((SPLITS[p.lower()] for p in reversed(entry.parts[:-1]) if p.lower() in SPLITS), "")
