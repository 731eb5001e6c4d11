"""Checkpoints for a job that fills large arrays, a row at a time."""

import json
import logging
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from beyondtask.pipeline.work import Work
from beyondtask.store.records import FORMAT, check_format, partial_path, replacing

log = logging.getLogger(__name__)

State = Mapping[str, NDArray[Any]]


class Resumable:
    """The job writes into `folder`, whose files move to `work.out` when the block ends.

    `state` is what it last saved. It gets a copy of the files that it had written by then, since
    the job that wrote them may still be alive.
    """

    def __init__(self, work: Work) -> None:
        self._work, self.folder = work, partial_path(Path(work.task.folder))
        self._saved_in: Path | None = None  # the folder that the checkpoint names
        self.state: State = {}

    def __enter__(self) -> Self:
        self.folder.mkdir()
        if self._work.task.checkpoint.exists():
            self._resume(self._work.task.checkpoint)
        self._started = self._last_saved = time.monotonic()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for path in () if failure else self.folder.iterdir():
            path.rename(self._work.out / path.name)
        if not failure or self._saved_in != self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def save_if_due(self, state: State) -> None:
        """Only after new work: a cluster retries without end a job whose checkpoint changes."""
        work = self._work
        if time.monotonic() - self._last_saved < work.compute.seconds_between_checkpoints():
            return
        for path in self.folder.iterdir():
            with path.open("r+b") as file:
                os.fsync(file)
        values = {
            "format": FORMAT,
            "folder": self.folder.name,
            "sizes": _sizes(self.folder),
            "seconds": work.seconds + time.monotonic() - self._started,
            "makers": work.makers,
        }
        with replacing(work.task.checkpoint) as partial:
            save_file(dict(state), partial, {"values": json.dumps(values)})
        if self._saved_in and self._saved_in != self.folder:
            shutil.rmtree(self._saved_in, ignore_errors=True)
        self._saved_in, self._last_saved = self.folder, time.monotonic()

    def _resume(self, path: Path) -> None:
        try:
            with safe_open(path, "np") as file:
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                values = json.loads(file.metadata()["values"])
            check_format(path, values["format"])
            earlier = self.folder.with_name(values["folder"])
            is_whole = values["sizes"].items() <= _sizes(earlier).items()
        except (SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError):
            is_whole = False
        if not is_whole:
            log.warning("%s or a file that it names is cut or absent, so it is not used.", path)
            return
        for name in values["sizes"]:
            shutil.copyfile(earlier / name, self.folder / name)
        self.state, self._saved_in = state, earlier
        self._work.seconds, self._work.earlier_makers = values["seconds"], values["makers"]
        log.info("resumed from %s", path)


def _sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.iterdir()}
