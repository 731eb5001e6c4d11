"""Cards: what planning needs to know of the user's files, kept where a laptop can read it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from beyondtask.errors import InputError
from beyondtask.store.hashing import digest, file_digest
from beyondtask.store.records import DATA, RUNS, damaged, read_json, write_json

CARDS = RUNS / "cards"

_are_trusted = ContextVar("are_trusted", default=False)
_noted: ContextVar[set[Path] | None] = ContextVar("noted", default=None)


@contextmanager
def noted() -> Iterator[set[Path]]:
    """Collects the path of each card that is asked for in this block."""
    token = _noted.set(paths := set[Path]())
    try:
        yield paths
    finally:
        _noted.reset(token)


@contextmanager
def trusted() -> Iterator[None]:
    """In this block, a stored card stands for the files that it describes, which may be absent."""
    token = _are_trusted.set(True)
    try:
        yield
    finally:
        _are_trusted.reset(token)


def card(
    name: str,
    key: Any,
    update: Callable[[dict[str, Any]], dict[str, Any]],
    required: Collection[str],
    allowed: Collection[str] = (),  # by default, any other key
) -> dict[str, Any]:
    """Pass the stored card through `update`, and store that."""
    path = CARDS / f"{name}-{digest(key)}.json"
    if (paths := _noted.get()) is not None:
        paths.add(path)
    stored = read_json(path) if path.exists() else {}
    if stored and (set(required) - stored.keys() or stored.keys() - set(allowed or stored)):
        raise damaged(path, path)
    if stored and _are_trusted.get():
        return stored
    try:
        current = update(stored)
    except InputError as error:
        if not _are_trusted.get():
            raise
        remedy = f"To draw its runs without it, copy {path} from the folder where they ran."
        raise InputError(f"{error} {remedy}") from None
    if current != stored:
        write_json(path, current)
    return current


def file_sha256(source: str) -> str:
    """The identity of one of the user's files."""

    def update(_: dict[str, Any]) -> dict[str, Any]:
        if not (path := existing(source)).is_file():
            raise InputError(f"{source} is a folder, and a single file is needed.")
        return {"sha256": inspect_changed(path, [path], file_digest)[0]}

    # Stored cards of weights have this name, so it stays for every kind of file.
    return card("backbone", source, update, ["sha256"])["sha256"]


def unchanged_file(source: str, sha256: str) -> Path:
    if file_digest(path := existing(source)) != sha256:
        raise InputError(f"{source} changed after this job was planned. Run the workflow again.")
    return path


def existing(source: str) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source} does not exist (paths are relative to {Path.cwd()}).")
    return path


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that operating systems and notebooks leave behind."""
    return name.startswith(".") or name.lower() in {
        "__macosx",
        "thumbs.db",
        "desktop.ini",
        "@eadir",
        "$recycle.bin",
        "system volume information",
        "icon\r",
        "__pycache__",
    }


def files_under(source: Path) -> Iterator[Path]:
    """`source` if it is a file; otherwise the files below it, through links, without clutter."""
    if not source.is_dir():
        yield source
        return
    try:
        paths = sorted(source.iterdir())
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}.") from None
    for path in paths:
        if not is_clutter(path.name):
            yield from files_under(path)


def inspect_changed(
    source: Path, files: Sequence[Path], inspect: Callable[[Path], Any]
) -> list[Any]:
    """`inspect` of each file, called only for those that have changed since last time."""
    memo = DATA / "hashes" / f"{digest([str(source), inspect.__qualname__])}.json"
    known = read_json(memo)["files"] if memo.exists() else {}
    current = {}
    for path in files:
        try:
            status = path.stat()
            # No program can set the inode's change time back, as it can the other.
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            before = known.get(str(path))
            current[str(path)] = before if before and before[0] == stamp else [stamp, inspect(path)]
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if current != known:
        with suppress(PermissionError):  # a colleague's results can be read all the same
            write_json(memo, {"files": current})
    return [found for _, found in current.values()]
