"""Job: train on groups of classes, then tell the classes apart by their nearest neighbours."""

from typing import Any

import torch

from beyondtask.methods.probes import ten_neighbours
from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import Bench, Samples, error, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training


def build(work: Work) -> Training:
    bench = Bench(work)
    group_of = torch.tensor(bench.settings["groups"], device=bench.device)
    model, known, seen = bench.network(int(group_of.max()) + 1), bench.training, bench.held_out

    def measure() -> dict[str, Any]:
        probe = ten_neighbours(len(known.x))
        probe.fit(model.features(known.x).cpu().numpy(), known.y.cpu().numpy())
        right = probe.score(model.features(seen.x).cpu().numpy(), seen.y.cpu().numpy())
        of_groups = error(model(seen.x), group_of[seen.y])
        return measured(fine_error=[100 - 100 * right], error=[of_groups])

    return bench.fit(model, bench.criterion(model), Samples(known.x, group_of[known.y]), measure)
