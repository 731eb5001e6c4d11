"""Chapter 2: its kinds of experiment, and the runs that each of its figures shows."""

from collections.abc import Sequence

from beyondtask.planner.tasks import PlannedRun
from beyondtask.studies.study import Study
from beyondtask.studies.translations.fourier import plan as fourier
from beyondtask.studies.translations.images import plan as images
from beyondtask.studies.translations.nodes import plan as nodes

REPRODUCIBLE = ("figure9", "figure11", "figure12", "figure13")


def shown_in(item: str, runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    swept = ("", "initial_temperature", "final_temperature") if item == "figure13" else ("",)
    learned = (run for run in runs if run.labels.get("maps", "annealed") == "annealed")
    return [run for run in learned if run.labels.get("swept", "") in swept]


STUDY = Study(__package__, [images.KIND, nodes.KIND, fourier.KIND], REPRODUCIBLE, shown_in)
