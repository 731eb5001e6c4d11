"""An experiment's runs, opened for its tables."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import combinations
from typing import Any

from beyondtask.analysis.runs import Run
from beyondtask.methods.separation import Separation
from beyondtask.studies.subsets.rates import load_rates
from beyondtask.studies.subsets.sampling import screened_subsets


class Results:
    def __init__(self, runs: list[Run], settings: Mapping[str, Any]) -> None:
        self.classes: list[str] = settings["classes"]
        self.epsilon: float = settings["epsilon"]
        self.epsilon_sweep: list[float] = settings["epsilon_sweep"]
        self.hasse: list[int] = settings["hasse"]
        self.subsets = {
            size: screened_subsets(
                len(self.classes), size, settings["sample"], settings["sample_seed"]
            )
            for size in settings["sizes"]
        }
        self.held_out_ratio: float = settings["held_out_ratio"]
        self.runs, self.drawn = runs, [run for run in runs if "subset" in run.labels]
        self.screenings = {run.labels["backbone"]: run for run in self.made_by("screen")}
        self._screened = cache(self._separation)

    def made_by(self, *methods: str) -> list[Run]:
        return [run for run in self.runs if run.labels["method"] in methods]

    def separation(self, run: Run, epsilon: float) -> Separation | None:
        """None for a run that is missing or has diverged. Only screenings are few, and kept."""
        is_kept = run.labels["method"] == "screen"
        return (self._screened if is_kept else self._separation)(run, epsilon)

    def _separation(self, run: Run, epsilon: float) -> Separation | None:
        if not run.stored or run.status != "done":
            return None
        subset = run.labels.get("subset")
        heads = list(combinations(subset, 2)) if subset else None
        return Separation(*load_rates(run.stored), range(len(self.classes)), epsilon, heads)

    def trained_on(self, run: Run) -> str:
        """A subset that a score picked is known only from its run's result."""
        given = run.labels.get("subset") or run.labels.get("named")
        return self.names(given or run.result.get("subset", ()))

    def names(self, labels: Iterable[int]) -> str:
        return "|".join(self.classes[label] for label in labels)
