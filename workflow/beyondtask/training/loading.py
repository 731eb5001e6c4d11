"""`beyondtask.load_model`: a stored run, as a network that takes samples as users have them."""

import csv
import warnings
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from beyondtask.data.reading.pictures import decode
from beyondtask.data.reading.tables.any_format import standardisation
from beyondtask.errors import InputError
from beyondtask.own_code import plugins
from beyondtask.store.accepted import Accepted
from beyondtask.store.fingerprints import code_of
from beyondtask.store.hashing import digest
from beyondtask.store.identifiers import module_of
from beyondtask.store.records import DATA, RECORD, RUNS, WEIGHTS, Stored, read_json, siblings
from beyondtask.store.shipped import files_of
from beyondtask.training.saved_model import FACTS, SavedModel

BASE_TRAINING = "beyondtask.studies.fewshot.base_training"  # which always keeps its weights
BRIGHTEST = 4  # well above 1, so that noise may be added to an image
USUAL_EXCESS = 0.1  # beyond [0, 1], on average. Noise of σ = 0.25 on a black image gives that.


class Trained(nn.Module):
    """It takes a batch of images (batch, channels, height, width), as uint8 or as floats in
    [0, 1]; or the rows of a table, as they are in its file; or spectra.

    `classes` names its outputs, `columns` a table's features, and `network` is the network alone.
    """

    def __init__(self, network: nn.Module, saved: SavedModel, levels: Any) -> None:
        super().__init__()
        self.network, self._facts, self._levels = network, saved.facts, levels
        self._data = saved.settings.get("data", {})
        self.classes: list[str] = getattr(network, "classes", saved.facts.get("classes", []))
        self.columns: list[str] = saved.facts.get("columns", [])

    def forward(self, x: Tensor) -> Tensor:
        return self.network(self.prepared(x))

    def features(self, x: Tensor) -> Tensor:
        """What the last layer is given."""
        return self.network.features(self.prepared(x))  # type: ignore[operator]

    def read(self, paths: Iterable[str | Path]) -> Tensor:
        """Image files as a batch, decoded and resized exactly as the dataset's were."""
        shape = self._data["channels"], self._data["size"]
        files = [paths] if isinstance(paths, str | Path) else paths
        images = [decode(Path(path).read_bytes(), *shape, self._levels) for path in files]
        return torch.from_numpy(np.stack(images))

    def prepared(self, x: Tensor) -> Tensor:
        """As the network saw its samples in training."""
        if self.columns and hasattr(x, "columns"):  # a data frame, whose order may be another
            x = x[self.columns]  # type: ignore[index]
        x = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x, order="C"))
        weight, facts = next(self.parameters()), self._facts
        x = x.to(weight.device)
        if self.columns:
            _expect(x.shape[1:] == (len(self.columns),), f"(rows, {len(self.columns)})", x)
            center, scale = x.double().new_tensor([facts["center"], facts["scale"]])
            rows = ((x - center) / scale).to(weight)
            return rows if "graphs" in facts else rows[..., None, None]
        if facts.get("graphs") == ["own"]:  # an early release kept no scale; these are all the rows
            center, scale = map(
                x.double().new_tensor, standardisation(x.double().numpy(force=True))
            )
            return ((x - center) / scale).to(weight)
        if "bands" in facts:  # a scene that an early release prepared does not know its scale
            return _within_range(x / facts.get("scale", 1), "the scene's largest value").to(weight)
        return self._images(x).to(weight) if "mean" in facts else x.to(weight)

    def _images(self, x: Tensor) -> Tensor:
        channels, size = self._data["channels"], self._data["size"]
        _expect(
            x.ndim == 4 and x.shape[1] in (1, channels), f"(batch, {channels}, height, width)", x
        )
        x = x / 255 if x.dtype == torch.uint8 else _within_range(x.float(), "255")
        side = min(x.shape[2:])
        top, left = ((length - side) // 2 for length in x.shape[2:])
        x = x[..., top : top + side, left : left + side]
        if side != size:
            x = interpolate(x, size, mode="bicubic", antialias=True).clamp(0, 1)
        return x


def load_model(run_folder: str | Path) -> Trained:
    """The network of a run, on the CPU and in evaluation mode. `runs.csv` gives the folders.

    The folder of an experiment's tables stands for its chosen run.
    """
    folder = _chosen_in(Path(run_folder))
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a run's folder. Take one from `folder` in runs.csv.")
    # Only the record and the weights need to have been copied.
    run = Stored(folder, read_json(folder / RECORD))
    if run.result.get("diverged"):
        raise InputError(f"{folder} diverged, and so has no network.")
    if WEIGHTS not in run.record["files"] or "diverged" not in run.result:
        raise InputError(
            f"{folder} kept no weights. If it trains a network, set `keep_weights: true` on its "
            "experiment, run again, and take the new folder from runs.csv. A trial never keeps any."
        )
    state, above = load_file(run.file(WEIGHTS)), folder.absolute().parents
    root = above[3] if above[1].match(str(RUNS)) else Path.cwd()
    told = read_json(run.file(FACTS)) if FACTS in run.record["files"] else _from_data(run, root)
    _load_plugins(run, root)
    saved = SavedModel(run.record["settings"], told["inputs"], state, run.result)
    with torch.random.fork_rng([]):
        return Trained(module_of(told["job"]).restore(saved), saved, told["levels"]).eval()


def _chosen_in(folder: Path) -> Path:
    if not (listed := folder / "runs.csv").is_file():
        return folder
    with listed.open(encoding="utf-8", newline="") as file:
        chosen = [row["folder"] for row in csv.DictReader(file) if row.get("chosen") == "True"]
    if not chosen:
        raise InputError(
            f"{listed} has no chosen run. Set `choose: methods` on its experiment and let it "
            "finish, or take any run's folder from that file."
        )
    return folder.absolute().parents[4] / chosen[0]


def _from_data(run: Stored, root: Path) -> dict[str, Any]:
    """What `FACTS` would hold, for a few-shot network that was not asked to keep them."""
    data = run.record["settings"]["data"]
    if not (prepared := siblings(root / DATA / f"prepared-{data['kind']}-{digest(data)}")):
        raise InputError(f"{run.folder} needs its prepared dataset, which is not in {root / DATA}.")
    return {"job": BASE_TRAINING, "inputs": {"data": prepared[-1].result}, "levels": None}


def _load_plugins(run: Stored, root: Path) -> None:
    """From the folder that the run was made in. Its criterion is not needed."""
    settings = run.record["settings"]
    names = settings.get("model", {}).get("module", ""), settings.get("backbone", {}).get("model")
    for name in filter(plugins.is_plugin, filter(None, names)):
        plugins.load(name, root)
        with chdir(root):
            edited = [name] if code_of(name)[name] != run.record["code"][name] else []
            for one in edited + Accepted().changed_files(files_of(run.record)):
                warnings.warn(f"{one} has been edited since this run.", stacklevel=3)


def _expect(holds: bool, shape: str, x: Tensor) -> None:
    if not holds:
        raise ValueError(f"expected the shape {shape}, not {tuple(x.shape)}")


def _within_range(x: Tensor, divisor: str) -> Tensor:
    if (largest := x.max().item()) > BRIGHTEST:
        raise ValueError(f"expected values in [0, 1], not up to {largest:g}: divide by {divisor}")
    if (x - x.clamp(0, 1)).abs().mean() > USUAL_EXCESS:
        message = "many values are outside [0, 1]. Do not standardise them: the model does that."
        warnings.warn(message, stacklevel=2)
    return x
