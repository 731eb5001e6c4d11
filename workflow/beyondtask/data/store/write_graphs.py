"""Job: store each graph of a dataset, with ten splits, as `<graph>.safetensors`."""

from typing import Any

import numpy as np

from beyondtask.data.graphs.graph import SPLITS, UNKNOWN, UNUSED, Graph, content_of, graph_files
from beyondtask.data.store.arrays import save_arrays
from beyondtask.errors import InputError
from beyondtask.pipeline.work import Work
from beyondtask.store.identifiers import module_of
from beyondtask.store.records import Stored

ROLE_ENDS = (0.48, 0.8)  # the shares of Geom-GCN's splits: 48% training, 32% validation


def run(work: Work) -> dict[str, Any]:
    settings, context = work.task.settings, work.task.context
    sources, fault = context["sources"], "changed after this job was planned. Run it again"
    if context["download"]:
        downloaded = Stored.open(context["download"])
        for name in downloaded.record["files"]:
            downloaded.file(name)
        sources, fault = [context["download"]], "is not the expected data. Give it as `source`"
    load, options = module_of(context["loader"]).load, context["options"]
    graphs: dict[str, Graph] = load(graph_files(sources, options), **options)
    if content_of(graphs) != settings["content"]:
        raise InputError(f"{', '.join(sources)} {fault}.")
    for name, graph in graphs.items():
        roles = random_roles(graph.labels) if graph.roles is None else graph.roles
        arrays = {"labels": graph.labels, "edges": graph.edges, "roles": roles}
        arrays = {key: np.ascontiguousarray(array, np.int64) for key, array in arrays.items()}
        features = np.ascontiguousarray(graph.features, np.float32)
        save_arrays(arrays | {"features": features}, work.out / f"{name}.safetensors")
    return {"graphs": list(graphs)} | {
        k: v for one in graphs.values() for k, v in one.facts.items()
    }


def random_roles(labels: np.ndarray) -> np.ndarray:
    """Not stratified, because a class may have a single vertex."""
    known, roles = np.flatnonzero(labels != UNKNOWN), np.full((SPLITS, len(labels)), UNUSED)
    ranks = [np.random.RandomState(split).permutation(len(known)) for split in range(SPLITS)]
    roles[:, known] = np.digitize(ranks, np.round(len(known) * np.array(ROLE_ENDS)))
    return roles
