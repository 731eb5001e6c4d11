"""Job: fit the same few, partly wrong labels with two networks of one width."""

from typing import Any

from beyondtask.pipeline.work import Work
from beyondtask.studies.robustness.bench import DIVERGED, Bench, LogitsOf, error, measured
from beyondtask.studies.robustness.bench import restore as restore
from beyondtask.training.engine import Training

WRONG_SHARE = 0.2


def build(work: Work) -> Training:
    bench = Bench(work)
    known = bench.mislabelled(bench.settings["samples"], WRONG_SHARE)

    def measure(logits_of: LogitsOf) -> dict[str, Any]:
        if not (logits := logits_of(bench.held_out.x)).isfinite().all():
            return DIVERGED
        return measured(
            error=[error(logits, bench.held_out.y)],
            training_error=[error(logits_of(known.x), known.y)],
            disagreement=[error(logits[0], logits[1].argmax(1))],
        )

    return bench.fit_stack(2, known, measure)
