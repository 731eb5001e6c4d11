"""Save a run, and pick it up again."""

import hashlib
import json
import logging
import time
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from beyondtask.errors import some_of
from beyondtask.pipeline.work import Work
from beyondtask.store.accepted import Accepted
from beyondtask.store.older import upgraded_checkpoint
from beyondtask.store.records import FORMAT, check_format, replacing
from beyondtask.training.saved_model import host_copies
from beyondtask.training.state import TrainingState

log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, work: Work, device: torch.device) -> None:
        self.work, self.device, self._last_saved = work, device, time.monotonic()
        self._megabytes = 0.0  # known once the optimiser has its state

    def start_clock(self) -> None:
        """Once training begins, since recording and compiling leave nothing worth saving."""
        self._last_saved = time.monotonic()

    def is_due(self, state: TrainingState) -> bool:
        waited, compute = time.monotonic() - self._last_saved, self.work.compute
        if not self._megabytes and waited >= compute.seconds_between_checkpoints():
            self._megabytes = sum(tensor.nbytes for tensor in state.export()[0].values()) / 1e6
        return waited >= compute.seconds_between_checkpoints(self._megabytes)

    def copy(self, state: TrainingState) -> tuple[dict[str, Tensor], str]:
        """What `write` takes. That half is slow, and needs no GPU."""
        live, values = state.export()
        work = self.work
        values |= {
            "format": FORMAT,
            "owner": self._owner(work.task.folder),
            "seconds": work.seconds,
            "makers": work.makers,
            "own_files": work.own_files,
        }
        return host_copies(live), json.dumps(values)

    def write(self, tensors: dict[str, Tensor], text: str) -> None:
        with replacing(self.work.task.checkpoint) as partial:
            save_file(tensors, partial, {"values": text, "sha256": _checksum(tensors, text)})
        self._last_saved = time.monotonic()

    def _owner(self, folder: str) -> str:
        """The folder names the settings and the code. Generator states differ between devices."""
        return f"{folder} on {self.device.type}"

    def resume(self, state: TrainingState) -> None:
        for folder, path in self.work.task.checkpoints.items():
            if saved := _read(path, self._owner(folder), self.work.hardware):
                tensors, values = saved
                state.restore(tensors, values)
                self.work.earlier_files = values["own_files"]
                self.work.seconds, self.work.earlier_makers = values["seconds"], values["makers"]
                log.info("resumed at step %d from %s", state.step, path)
                return


def _read(path: Path, owner: str, hardware: str) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    try:
        with safe_open(path, "pt") as file:
            tensors, metadata = {n: file.get_tensor(n) for n in file.keys()}, file.metadata()  # noqa: SIM118
        intact = metadata["sha256"] == _checksum(tensors, metadata["values"])
    except FileNotFoundError:
        return None
    except (SafetensorError, KeyError, TypeError):
        intact = False
    if not intact:
        log.warning("%s is truncated or corrupt, so it is not used.", path)
        return None
    values = upgraded_checkpoint(json.loads(metadata["values"]), hardware)
    check_format(path, values["format"])
    if values["owner"] != owner:
        log.warning("%s belongs to %s, so it is not used.", path, values["owner"])
        return None
    if changed := Accepted().changed_files(values["own_files"]):
        log.warning("%s changed since %s was saved, so it is not used.", some_of(changed), path)
        return None
    return tensors, values


def _checksum(tensors: dict[str, Tensor], text: str) -> str:
    checksum = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return checksum.hexdigest()
