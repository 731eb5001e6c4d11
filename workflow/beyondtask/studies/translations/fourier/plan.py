"""Figure 9 needs no run: its tables are computed."""

from beyondtask.planner.tasks import ExperimentPlan, TableNames
from beyondtask.studies.experiments import Kind
from beyondtask.studies.translations.settings import Fourier

TABLES = TableNames(("roughness",), ("signal", "edges", "spectra"))

KIND = Kind(Fourier, lambda *_: ExperimentPlan([], TABLES), __package__)
