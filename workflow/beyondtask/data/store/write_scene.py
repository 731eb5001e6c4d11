"""Job: store a scene's spectra, scaled to at most 1, its abundances and its held-out pixels."""

from typing import Any

import numpy as np

from beyondtask.data.reading.sources import list_sources
from beyondtask.data.scenes.cube import Cube
from beyondtask.data.store.selection import held_out_count
from beyondtask.errors import InputError
from beyondtask.pipeline.work import Work
from beyondtask.store.identifiers import module_of
from beyondtask.store.records import Stored


def run(work: Work) -> dict[str, Any]:
    settings, context = work.task.settings, work.task.context
    sources = context["sources"]
    if context["download"]:
        sources = [str(Stored.open(context["download"]).file(context["options"]["file"]))]
    cube: Cube = module_of(context["loader"]).load(list_sources(sources), context["options"])
    if settings["kind"] == "scene" and cube.content != settings["content"]:
        raise InputError(
            f"{', '.join(sources)} changed after this job was planned. Run the workflow again."
        )

    pixels = len(cube.spectra)
    order = np.random.RandomState(settings["seed"]).permutation(pixels)
    scale = np.abs(cube.spectra).max()
    spectra = cube.spectra / scale
    np.save(work.out / "spectra.npy", np.ascontiguousarray(spectra, np.float32))
    np.save(work.out / "abundances.npy", np.ascontiguousarray(cube.abundances, np.float32))
    np.save(work.out / "is_test.npy", order < held_out_count(pixels, settings["test_fraction"]))
    shape = {"rows": cube.rows, "bands": spectra.shape[1]}
    return {"materials": list(cube.materials), "scale": float(scale)} | shape
