"""List and read the files of a `source:`, whether they lie in folders or in archives.

Archives are streamed and never unpacked, so nothing in them can reach the disk.
"""

import hashlib
import lzma
import tarfile
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from beyondtask.errors import InputError
from beyondtask.store.cards import existing, files_under, inspect_changed, is_clutter

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".ods", ".numbers")
LARGEST_FILE_BYTES = 4 * 10**9  # of those that are read whole, so not of an archive itself
MOST_FILES = 2_000_000
ZIP_SYSTEM_UNIX = 3


@dataclass(frozen=True, slots=True)
class Entry:
    """One file of a source."""

    source: str
    parts: tuple[str, ...]  # its path, from the source's own name if that is a folder
    md5: str
    file: Path  # itself, or the archive that holds it
    file_md5: str
    member: int | None = None  # its position in that archive

    def __str__(self) -> str:
        return str(self.file) if self.member is None else f"{self.file}:{'/'.join(self.parts)}"


def list_sources(sources: Iterable[str], official_files: Collection[str] = ()) -> list[Entry]:
    """Every file in `sources`. Of a folder that holds all the `official_files`, only those."""
    entries = []
    for source in sources:
        root = existing(source)
        official = [root / name for name in official_files]
        for path in official if official and all(map(Path.is_file, official)) else [root]:
            entries += (
                _list_archive(source, path) if is_archive(path) else _list_files(source, path)
            )
    return entries


def list_single_files(sources: Iterable[str]) -> list[Entry]:
    """For tables, each of which is one plain file."""
    for source in sources:
        path = existing(source)
        if not path.is_file() or is_archive(path) or path.suffix.lower() in WORKBOOKS:
            raise InputError(
                f"{source} should be one CSV, TSV, Parquet or .npz file. Unpack an archive, and "
                "save a workbook as CSV UTF-8."
            )
        _check_size(source, path.stat().st_size)
    return list_sources(sources)


def _check_size(name: str, size: int) -> None:
    if size > LARGEST_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {LARGEST_FILE_BYTES // 10**9} GB a file.")


def _check_count(source: Path, files: int) -> None:
    if files > MOST_FILES:
        raise InputError(f"{source} holds over {MOST_FILES:,} files, which is the limit.")


def read_entries(entries: Sequence[Entry]) -> Iterator[tuple[int, bytes]]:
    """The position and content of each entry, in the order that is quickest to read."""
    in_archives: dict[Path, dict[int, int]] = defaultdict(dict)
    for position, entry in enumerate(entries):
        if entry.member is None:
            _check_size(str(entry), entry.file.stat().st_size)
            yield position, entry.file.read_bytes()
        else:
            in_archives[entry.file][entry.member] = position
    for archive, wanted in in_archives.items():
        for member, (_, read) in enumerate(_members(archive)):
            if member in wanted:
                yield wanted[member], read()


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and path.is_file()


def _list_files(source: str, root: Path) -> list[Entry]:
    files = list(islice(files_under(root), MOST_FILES + 1))
    _check_count(root, len(files))
    own_name = root.absolute().name
    return [
        Entry(source, _tidy([own_name, *file.parts[len(root.parts) :]]), md5, file, md5)
        for file, md5 in zip(files, inspect_changed(root, files, _file_md5), strict=True)
    ]


def _list_archive(source: str, archive: Path) -> list[Entry]:
    [[archive_md5, members]] = inspect_changed(archive, [archive], _archive_md5s)
    entries = [
        Entry(source, _tidy(name.replace("\\", "/").split("/")), md5, archive, archive_md5, member)
        for member, (name, md5) in enumerate(members)
    ]
    return [entry for entry in entries if not any(map(is_clutter, entry.parts))]


def _tidy(parts: Iterable[str]) -> tuple[str, ...]:
    # macOS stores accents apart from their letters.
    return tuple(unicodedata.normalize("NFC", p) for p in parts if p not in ("", ".", ".."))


def _file_md5(path: Path) -> str:
    """MD5, because that is what the official downloads are known by."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def _archive_md5s(archive: Path) -> list[Any]:
    try:
        members = [
            [name, hashlib.md5(read(), usedforsecurity=False).hexdigest()]
            for name, read in _members(archive)
        ]
    except UnicodeDecodeError:
        raise InputError(
            f"the file names in {archive} are not UTF-8. Unpack it and give the folder as source."
        ) from None
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,  # zipfile's word for a password or an unknown compression
    ) as error:
        raise InputError(
            f"cannot read the archive {archive} ({error}). Get a whole copy of it, or unpack it "
            "and give the folder as source."
        ) from None
    return [_file_md5(archive), members]


def _members(archive: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    if archive.suffix.lower() == ".zip":
        with _open_zip(archive) as zipped:
            _check_count(archive, len(zipped.infolist()))
            for info in zipped.infolist():
                if not info.is_dir():
                    _check_size(f"{archive}:{info.filename}", info.file_size)
                    yield info.filename, partial(zipped.read, info)
        return
    with tarfile.open(archive, "r:*", errors="strict") as tar:
        for count, member in enumerate(tar, start=1):
            if not member.isdir():
                _check_count(archive, count)
                _check_size(f"{archive}:{member.name}", member.size)
                yield member.name, partial(_read_tar_member, archive, tar, member)
        # tarfile takes a cut between two members for the end, which is marked by zero blocks.
        if not tar.fileobj or not tar.fileobj.read(1):
            raise tarfile.ReadError("it has no end marker")


def _open_zip(archive: Path) -> zipfile.ZipFile:
    """Open a zip whose member names may lack the UTF-8 flag.

    macOS writes such names in UTF-8, and Python's `zipfile` in the standard's code page 437.
    Windows uses a local code page that it does not record, so that raises `UnicodeDecodeError`.
    """
    try:
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        zipped = zipfile.ZipFile(archive)
        if all(info.create_system == ZIP_SYSTEM_UNIX for info in zipped.infolist()):
            return zipped
        zipped.close()
        raise


def _read_tar_member(archive: Path, tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    try:
        if file := tar.extractfile(member):
            return file.read()
    except KeyError:
        pass
    raise InputError(
        f"{archive}:{member.name} is not a file, or links to one outside the archive. "
        "Pack it again with `tar --dereference`."
    )
