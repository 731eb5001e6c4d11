"""Chapter 3: its kinds of experiment, and the runs that each of its tables shows."""

from collections.abc import Mapping, Sequence
from typing import Any

from beyondtask.planner.tasks import PlannedRun
from beyondtask.studies.mixup.classification import plan as classification
from beyondtask.studies.mixup.line import plan as line
from beyondtask.studies.mixup.lipschitz import plan as lipschitz
from beyondtask.studies.mixup.spirals import plan as spirals
from beyondtask.studies.study import Study

REPRODUCIBLE = (*(f"table{n}" for n in range(2, 6)), *(f"figure{n}" for n in range(14, 20)))


def shown_in(item: str, runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    def shows(labels: Mapping[str, Any]) -> bool:
        if item in ("table2", "table3"):
            return labels.get("role", "plain") in classification.ROLE_OF.values()
        if item == "table4":
            return labels.get("mix") in ("none", "knn")
        return item != "table5" or labels.get("role") == "local"

    return [] if item == "figure16" else [run for run in runs if shows(run.labels)] or list(runs)


STUDY = Study(
    __package__,
    [classification.KIND, spirals.KIND, line.KIND, lipschitz.KIND],
    REPRODUCIBLE,
    shown_in,
)
