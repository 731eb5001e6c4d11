"""An archive: a zip of `archive.json`, `cards/<card>` and `runs/<settings>/<code>/<file>`."""

import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from beyondtask.errors import InputError
from beyondtask.store.records import FORMAT, replacing

MANIFEST = "archive.json"
MOST_FILES, MOST_BYTES, LARGEST_JSON_BYTES = 200_000, 2**31, 2**26

_NAME = r"\w[\w.+-]{0,199}"
_MEMBER = re.compile(
    rf"{MANIFEST}|cards/{_NAME}\.json|runs/{_NAME}-[0-9a-f]{{16}}/[0-9a-f]{{16}}/{_NAME}", re.ASCII
)


def write(path: Path, members: Mapping[str, bytes], by: str) -> None:
    """The same members always give the same bytes."""
    manifest = json.dumps({"format": FORMAT, "by": by, "files": len(members)}).encode()
    with replacing(path) as partial, ZipFile(partial, "w") as archive:
        for name, content in sorted({MANIFEST: manifest, **members}.items()):
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=9)


def unpack(path: Path, folder: Path) -> str:
    """Into an empty folder. Gives the name of whoever ran its runs, if it has one."""
    try:
        with ZipFile(path) as archive:
            names = _checked_names(archive)
            manifest = json.loads(archive.read(MANIFEST))
            if (version := manifest["format"]) != FORMAT:
                raise InputError(f"it has format {version}, and this beyondtask reads {FORMAT}")
            if manifest["files"] != len(names) - 1:
                raise InputError("it does not have the files that it was written with")
            archive.extractall(folder)  # which makes no links, and stops at each stated size
            return str(manifest["by"])
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, KeyError, TypeError):
        raise InputError("it is damaged, or `beyondtask export` did not write it") from None


def _checked_names(archive: ZipFile) -> set[str]:
    members = archive.infolist()
    if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_BYTES:
        raise InputError(f"it is over the limit of {MOST_FILES:,} files and 2 GiB, unpacked")
    for member in members:
        if not _MEMBER.fullmatch(member.filename):
            raise InputError(f"{member.filename[:100]!r} is no part of an archive of runs")
        if member.filename.endswith(".json") and member.file_size > LARGEST_JSON_BYTES:
            raise InputError(f"{member.filename} is over the limit of 64 MiB")
    return {member.filename for member in members}
