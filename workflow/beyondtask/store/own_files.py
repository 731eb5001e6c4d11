"""The user's files that a job really imports or reads. A result counts while they are unchanged.

A file is named by its path from `PYTHONPATH` or the working folder, so that either can move.
"""

import os
import sys
import sysconfig
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from beyondtask.errors import InputError
from beyondtask.own_code.definitions import texts_behind, uses_module_table
from beyondtask.own_code.plugins import source_of
from beyondtask.store.cards import inspect_changed, is_clutter
from beyondtask.store.fingerprints import PACKAGE, source_digest
from beyondtask.store.hashing import digest, file_digest
from beyondtask.store.records import RESULTS

# Python's audit events that name a path, and its place among their arguments.
_EVENTS = {"open": 0, "import": 1, "ctypes.dlopen": 0, "sqlite3.connect": 0}
_EVENTS |= {"os.listdir": 0, "os.scandir": 0}
_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_SYSTEM = ("/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sys", "/usr")
_INSTALLED = {"site-packages", "dist-packages"}

_watches: list["Watch"] = []
_noting = threading.local()  # taking a digest opens files too


def version_of(name: str) -> str | None:
    """Its digest now. One that is absent, as on a laptop, is not known to have changed."""
    return _version(path) if (path := _located(name)) else None


class Watch:
    """A job holds only runs that name the same code, so all of them depend on what one reads."""

    def __init__(self, identifiers: Collection[str]) -> None:
        self._identifiers, self._started = identifiers, time.time_ns()
        self._read: dict[str, str] = {}
        modules = {identifier: identifier.partition(":")[0] for identifier in identifiers}
        # In the file that holds a definition, the fingerprint tells what that rests on.
        self._skipped = {source_of(m) for i, m in modules.items() if not uses_module_table(i)}
        tops = filter(None, (source_of(module.partition(".")[0]) for module in modules.values()))
        self._packages = [top.parent for top in tops if top.stem == "__init__"]

    def note(self, path: Path) -> None:
        """As it is when it is first read, since it may be edited while the job runs."""
        if path not in self._skipped and self._is_users(path) and _has_content(path):
            name = _name_of(path)
            self._read[name] = self._read.get(name) or _version(path)

    def files(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """Compiled readers, such as safetensors and HDF5, raise no event. So a file also counts if
        the code or its options name it, unless it was written since the job began.
        """
        texts = [text for identifier in self._identifiers for text in texts_behind(identifier)]
        for text in (*texts, *_options_in(settings, self._identifiers)):
            with suppress(OSError, ValueError, RuntimeError), _quietly():
                path = _absolute(Path(text).expanduser())
                if path.is_file() and path.stat().st_ctime_ns < self._started:
                    self.note(path)
        return {name: found for name, found in self._read.copy().items() if _located(name)}

    def _is_users(self, path: Path) -> bool:
        if "__pycache__" in path.parts:
            return False
        if any(map(path.is_relative_to, self._packages)):
            return True
        ours = (PACKAGE, _absolute(RESULTS), Path(sysconfig.get_path("stdlib")))
        if any(map(path.is_relative_to, ours)) or _INSTALLED & set(path.parts):
            return False
        if any(map(path.is_relative_to, _roots())):
            return True
        # Libraries keep their caches and their settings in hidden folders.
        is_hidden = any(part.startswith(".") for part in path.parts)
        return not is_hidden and not any(map(path.is_relative_to, (*_SYSTEM, sys.base_prefix)))


@contextmanager
def watching(identifiers: Collection[str]) -> Iterator[None]:
    """Nothing is watched in a job that runs none of the user's code."""
    if identifiers:
        _listen()
        _watches.append(Watch(identifiers))
    try:
        yield
    finally:
        _watches.clear()


def read_so_far(settings: Mapping[str, Any]) -> dict[str, str]:
    """For the task with these settings: the digest of each file, by its name."""
    return _watches[0].files(settings) if _watches else {}


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)  # which cannot be removed


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or getattr(_noting, "now", False):
        return
    if event == "exec":  # of a module, whose source is not opened if it has been compiled
        named = getattr(arguments[0], "co_filename", None)
    elif event in _EVENTS and not (event == "open" and arguments[2] & _WRITING):
        named = arguments[_EVENTS[event]]
    else:
        return
    if isinstance(named, str | bytes | os.PathLike):
        with suppress(OSError, ValueError, InputError), _quietly():
            for watch in _watches[:1]:
                watch.note(_absolute(Path(os.fsdecode(named))))


@contextmanager
def _quietly() -> Iterator[None]:
    _noting.now = True
    try:
        yield
    finally:
        _noting.now = False


def _options_in(settings: Any, identifiers: Collection[str], inside: bool = False) -> Iterable[str]:
    """The text, at any depth, among the settings of these definitions."""
    if isinstance(settings, str):
        return [settings] if inside else []
    if isinstance(settings, Mapping):
        settings = list(settings.values())
        inside = inside or any(name in settings for name in identifiers)
    parts = settings if isinstance(settings, list) else []
    return (text for part in parts for text in _options_in(part, identifiers, inside))


def _has_content(path: Path) -> bool:
    """A file, or a folder of data. Python lists every folder that it imports from."""
    if path.is_dir():
        return str(path) not in map(os.path.abspath, ("", *sys.path)) and not any(path.glob("*.py"))
    return path.is_file()


def _version(path: Path) -> str:
    if path.is_dir():
        return digest(sorted(one.name for one in path.iterdir() if not is_clutter(one.name)))
    return inspect_changed(path, [path], _content_digest)[0]


def _content_digest(path: Path) -> str:
    if path.suffix == ".py":
        with suppress(SyntaxError, ValueError):
            return source_digest(path.read_bytes())
    return file_digest(path)[:16]


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))  # links stay, so that a new target is noticed


def _roots() -> list[Path]:
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [_absolute(Path(folder)) for folder in (*filter(None, folders), "")]


def _located(name: str) -> Path | None:
    return next(filter(Path.exists, (root / name for root in _roots())), None)


def _name_of(path: Path) -> str:
    names = (str(path.relative_to(root)) for root in _roots() if path.is_relative_to(root))
    return next((name for name in names if _located(name) == path), str(path))
