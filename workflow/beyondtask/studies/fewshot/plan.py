"""Few-shot transfer: its kinds of experiment, and the runs that each of its tables shows."""

from collections.abc import Sequence

from beyondtask.planner.tasks import PlannedRun
from beyondtask.studies.fewshot.pairs import plan as pairs
from beyondtask.studies.fewshot.transfer import plan as transfer
from beyondtask.studies.study import Study

REPRODUCIBLE = ("table8", "table12", "figure41")


def shown_in(item: str, runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    return [run for run in runs if item != "figure41" or run.labels["step"] == "ranking"]


STUDY = Study(__package__, [transfer.KIND, pairs.KIND], REPRODUCIBLE, shown_in)
