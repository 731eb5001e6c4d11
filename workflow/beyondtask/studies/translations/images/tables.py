"""The accuracy of each variant, and how near its translations are to the reference maps."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import COUNTS, Run, count_runs, runs_table, seed_row
from beyondtask.analysis.summary import Minus, summarise
from beyondtask.methods.grid_maps import distances, random_maps, reference_maps
from beyondtask.pipeline.work import Work
from beyondtask.studies.translations.images.picture_tables import applied_rows, arrow_rows

VARIANT = (
    *("maps", "swept", "convention", "crop_padding"),
    *("initial_temperature", "final_temperature"),
)
RANDOM_SLICES = 1000
FAMILIES = {"identity": slice(1), "shift": slice(1, 5), "scaling": slice(5, 9)}  # of references
OF_RANDOM = ("random_distance", "random_agreement", "random_agreement_99")
FROZEN = {
    "learned": "retrained on the learned maps",
    "random": "trained on random maps",
    "shifts": "trained on the grid's shifts",
}
HEADINGS = {
    "accuracy": "accuracy (%)",
    "minus_own": "minus the first",
    "minus_random": "minus random maps",
}


@dataclass(frozen=True)
class Variant:
    runs: list[Run]
    side: int

    @property
    def labels(self) -> dict[str, Any]:
        return self.runs[0].pick(VARIANT)

    @cached_property
    def arrays(self) -> dict[int, dict[str, np.ndarray]]:
        return {one.labels["seed"]: one.arrays("translations") for one in self.runs if one.result}

    @cached_property
    def distances(self) -> dict[int, np.ndarray]:
        return {seed: distances(kept["targets"], self.side) for seed, kept in self.arrays.items()}

    @cached_property
    def random_distances(self) -> np.ndarray:
        """From random slices on the same graph to each reference."""
        edges = next(iter(self.arrays.values()))["edges"]
        return distances(random_maps(edges, self.side**2, RANDOM_SLICES, seed=0), self.side)


def tables(runs: list[Run], work: Work) -> Tables:
    side, graph = work.task.settings["side"], work.task.settings["graph"]
    variants = [Variant(list(own), side) for _, own in groupby(runs, lambda one: one.pick(VARIANT))]
    annealed = [variant for variant in variants if variant.labels["maps"] == "annealed"]
    drawn = [variant for variant in annealed if "temperature" not in variant.labels["swept"]]
    seeds = pd.DataFrame(row for variant in variants for row in _seed_rows(variant, graph))
    beside = {
        "minus_own": Minus(seeds["maps"] == "annealed"),
        "soft_accuracy": pd.Series([one.result.get("soft_accuracy") for one in runs]),
        "minus_random": Minus(seeds["maps"] == "random"),
    }
    accuracy = summarise(seeds, VARIANT, "accuracy", beside)
    # Only networks on frozen maps have had the same training as the one on random maps.
    accuracy.loc[accuracy["maps"] == "annealed", "minus_random":"minus_random_high"] = math.nan
    apart = pd.DataFrame(row for variant in annealed for row in _distances(variant))
    return {
        "runs": runs_table(runs, [*VARIANT, "seed"]),
        "accuracy": Paper(accuracy, {"translations": names_of(accuracy)}, HEADINGS),
        "slices": _table(annealed, _slices, "nearest", "distance", "agreement", *OF_RANDOM),
        "distances": summarise(
            apart, [*VARIANT, "reference"], "distance", {"random_distance": apart["random"]}
        ),
        "seeds": seeds,
        "arrows": _table(drawn, _arrows, "row", "column", "down", "right", "dominant"),
        "applied": _table(variants[:1], _applied, "times", "row", "column", "red", "green", "blue"),
    }


def crops(padding: float) -> str:
    return f"crops of ±{padding:g} px" if padding else "no crops"


def names_of(variants: pd.DataFrame) -> pd.Series:
    def name(row: Any) -> str:
        if "temperature" in row.swept:
            return f"temperature {row.initial_temperature:g} to {row.final_temperature:g}"
        return FROZEN.get(row.maps, f"{row.convention}, {crops(row.crop_padding)}")

    return pd.Series(map(name, variants.itertuples()), variants.index, object)


def _table(
    variants: list[Variant], rows_of: Callable[[Variant], Iterator[dict[str, Any]]], *columns: str
) -> pd.DataFrame:
    """The rows of each slice of each variant, or an empty one if it has no finished run."""
    rows = [
        variant.labels | row | count_runs(variant.runs)
        for variant in variants
        for row in (rows_of(variant) if variant.arrays else [{}])
    ]
    return pd.DataFrame(rows, columns=[*VARIANT, "seed", "slice", *columns, *COUNTS])


def _slices(variant: Variant) -> Iterator[dict[str, Any]]:
    def agreement(distance: Any) -> float:
        return 100 * (1 - distance / variant.side**2)

    names, random = list(reference_maps(variant.side)), variant.random_distances.min(1)
    chance = (random.mean(), agreement(random.mean()), agreement(np.quantile(random, 0.01)))
    for seed, slices in variant.distances.items():
        for number, apart in enumerate(slices):
            row = {"seed": seed, "slice": f"T{number}", "nearest": names[apart.argmin()]}
            row |= {"distance": apart.min(), "agreement": agreement(apart.min())}
            yield row | dict(zip(OF_RANDOM, chance, strict=True))


def _distances(variant: Variant) -> Iterator[dict[str, Any]]:
    """Figure 13: each reference's nearest slice, and the mean of each slice's nearest reference."""

    def of_run(slices: np.ndarray) -> list[float]:
        return [*slices.min(0), slices.min(1).mean()]

    names = [*reference_maps(variant.side), "mean"]
    nothing = chance = [math.nan] * len(names)
    if found := list(variant.distances.values()):
        random_sets = _in_sets(variant.random_distances, len(found[0]))
        chance = np.mean(list(map(of_run, random_sets)), 0).tolist()
    for one in variant.runs:
        values = of_run(variant.distances[one.labels["seed"]]) if one.result else nothing
        for name, value, random in zip(names, values, chance, strict=True):
            yield seed_row(one, variant.labels | {"reference": name}, distance=value, random=random)


def _in_sets(slices: np.ndarray, k: int) -> np.ndarray:
    return slices[: len(slices) // k * k].reshape(-1, k, slices.shape[1])


def _seed_rows(variant: Variant, graph: str) -> Iterator[dict[str, Any]]:
    """Each `_lead` is an agreement, minus that of as many random slices, in percentage points."""

    def agreements(slices: np.ndarray) -> np.ndarray:
        nearest = [slices[:, columns].min() for columns in FAMILIES.values()]
        return 100 * (1 - np.array([slices.min(1).mean(), *nearest]) / variant.side**2)

    for one in variant.runs:
        seed, leads = one.labels["seed"], np.full(1 + len(FAMILIES), math.nan)
        if one.result and variant.labels["maps"] == "annealed":
            sets = _in_sets(variant.random_distances, len(slices := variant.distances[seed]))
            leads = agreements(slices) - np.mean(list(map(agreements, sets)), 0)
        values = {f"{name}_lead": v for name, v in zip(["mean", *FAMILIES], leads, strict=True)}
        accuracy = one.result.get("accuracy")
        yield seed_row(one, {"graph": graph} | variant.labels, accuracy=accuracy, **values)


def _arrows(variant: Variant) -> Iterator[dict[str, Any]]:
    for seed in list(variant.arrays)[:3]:
        yield from ({"seed": seed} | row for row in arrow_rows(variant.arrays[seed], variant.side))


def _applied(variant: Variant) -> Iterator[dict[str, Any]]:
    seed, kept = next(iter(variant.arrays.items()))
    for row in applied_rows(kept, variant.side, variant.labels["convention"]):
        yield {"seed": seed} | row
