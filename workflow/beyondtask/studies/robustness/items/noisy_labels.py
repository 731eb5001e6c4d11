"""Job: train on labels of which a share is wrong, and test on true ones."""

from typing import Any

from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import Bench, error, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training


def build(work: Work) -> Training:
    bench = Bench(work)
    model, [share] = bench.network(), bench.points
    samples = bench.mislabelled(bench.settings["samples"], share)

    def measure() -> dict[str, Any]:
        return measured(accuracy=[100 - error(model(bench.held_out.x), bench.held_out.y)])

    return bench.fit(model, bench.criterion(model), samples, measure)
