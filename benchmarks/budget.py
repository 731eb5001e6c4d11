"""Verdicts for each hour, on simulated results of the thesis preset: `python -m benchmarks.budget`.

Prices, claims, the choice of runs and the rules of a verdict are the real ones. Results are drawn
from the published means and spreads, and where there are none, from the planner's own assumptions.
"""

import argparse
import contextlib
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from beyondtask.analysis.correlations import correlate
from beyondtask.analysis.fixed_classes import fixed_intervals
from beyondtask.analysis.intervals import mean_interval
from beyondtask.bundle import preset
from beyondtask.claims.budget.allotment import Allotment
from beyondtask.claims.budget.claim_runs import MatchedClaim
from beyondtask.claims.budget.looks import LEVEL
from beyondtask.claims.budget.power import power_of
from beyondtask.claims.budget.spending import Spending
from beyondtask.claims.sequential import at_level, look_at
from beyondtask.claims.verdicts import CONCLUSIVE, Measurement, judge_finding, judge_number
from beyondtask.planner.prices import Estimate
from beyondtask.planner.tasks import Task
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.studies.story import Number

HOURS = (10, 50, 200)
CLASS_SHARE = 0.5  # of the variance between subsets, which is due to their classes
RUN_NOISE = 0.5  # at a class or a pair, as a share of the deviation between them

Results = Callable[[tuple[int, ...]], Measurement]  # from the positions of the units that were run


@dataclass(frozen=True)
class Tally:
    hours: float
    verdicts: dict[str, str]  # the conclusive ones, by claim


def simulated(matched: MatchedClaim, random: np.random.Generator) -> Results:
    power = power_of(matched)
    assert power
    if matched.claim.terms[0][1].table == "correlation_sweep":
        classes = len(matched.experiment.plan.table_settings["classes"])
        return _correlations(matched, math.tanh(power.expected), classes, random)
    truth = power.expected + power.doubt * random.normal()
    values = random.normal(truth, power.deviation, (matched.most, power.seeds_per_unit))
    is_fishers = matched.claim.terms[0][1].measure == "pearson"

    def results(units: tuple[int, ...]) -> Measurement:
        found = values[list(units)].ravel()
        ours, low, high = (np.tanh if is_fishers else np.array)(mean_interval(found))
        return Measurement(ours, low, high, len(found), values.size, len(found) - 1, is_fishers)

    return results


def _correlations(
    matched: MatchedClaim, r: float, classes: int, random: np.random.Generator
) -> Results:
    """Over all points, the correlation is the published one. A run is noisy at its own."""
    subsets = [unit[0].settings["subset"] for unit in matched.arms[0].units]
    size = {"class_separability": 1, "pair_separability": 2}.get(
        matched.claim.terms[0][1].where["metric"]
    )
    held = [list(combinations(subset, size or len(subset))) for subset in subsets]
    points = {point: at for at, point in enumerate(dict.fromkeys(p for own in held for p in own))}

    def scores() -> np.ndarray:
        effects = random.normal(size=classes)
        shared = np.array([effects[list(point)].sum() / len(point) ** 0.5 for point in points])
        found = CLASS_SHARE**0.5 * shared + (1 - CLASS_SHARE) ** 0.5 * random.normal(
            size=len(points)
        )
        return (found - found.mean()) / found.std()

    before, other = scores(), scores()
    other -= before * (before @ other) / len(points)
    after = r * before + (1 - r**2) ** 0.5 * other / other.std()
    noise = [random.normal(0, RUN_NOISE if size else 0, len(own)) for own in held]

    def results(units: tuple[int, ...]) -> Measurement:
        places = np.array([points[point] for unit in units for point in held[unit]])
        rows = pd.DataFrame({"point": places, "subset": np.repeat(units, len(held[0]))})
        errors = np.concatenate([noise[unit] for unit in units])
        rows = rows.assign(before=before[places], after=after[places] + errors)
        means = rows.groupby("point")[["before", "after"]].mean()
        if isinstance(matched.claim, Number):
            fixed = fixed_intervals(rows, math.comb(classes, len(subsets[0])))
            pearson = means["before"].corr(means["after"])
            low, high, freedom = (fixed[f"fixed_{key}"] for key in ("low", "high", "freedom"))
        else:
            named = list(points)
            fit = correlate(
                means["before"], means["after"], classes=[named[at] for at in means.index]
            )
            pearson, low, high, freedom = fit.pearson, fit.low, fit.high, fit.freedom
        return Measurement(pearson, low, high, len(units), len(held), freedom, True)

    return results


OWN_RUN = Stored(Path(), {"provenance": {}})


class World:
    """A project whose runs finish at once, at the estimated price."""

    def __init__(self, name: str) -> None:
        self.project = Project(preset(name), {"compute": {"device": "cuda"}})
        self.progress, self.planner = self.project.progress, self.project.planner
        self.matched_claims = [
            matched for matched in self.progress.matched_claims if power_of(matched)
        ]
        self._done: set[Path] = set()
        self._results: dict[MatchedClaim, Results] = {}
        estimate, timed = cache(self.planner.estimator.estimate), set[str]()
        self._timed = timed
        self.planner.stored = lambda task: OWN_RUN if task.folder in self._done else None
        self.planner.estimator.estimate = lambda task: Estimate(  # type: ignore[method-assign]
            estimate(task).seconds, "", task.name in timed
        )

    def draw(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._results = {
            matched: cache(simulated(matched, random)) for matched in self.matched_claims
        }

    def evenly(self, hours: float) -> Tally:
        """The largest share of every experiment's seeds and subsets that fits, with one look."""
        low, high = 0.0, 1.0
        if self._run_share(1) > hours:
            for _ in range(10):
                middle = (low + high) / 2
                low, high = (middle, high) if self._run_share(middle) <= hours else (low, middle)
            high = low
        spent = self._run_share(high)
        return self._tally(spent, {s.key: self._look(s, LEVEL)[1] for s in self.matched_claims})

    def budgeted(self, hours: float) -> Tally:
        self._start()
        self.progress.spending = Spending()
        self.progress.enter(self.matched_claims)
        spent = 0.0
        while tasks := Allotment(
            self.progress, self.matched_claims, 3600 * (hours - spent)
        ).next_round():
            spent += self._run(tasks)
            self._ledger()
        return self._tally(spent, self._ledger())

    def finished(self) -> Tally:
        """Carry on from a budget without one, so that every run is made."""
        spent = self._run(self.planner.missing(self.project.runs("all")))
        return self._tally(spent, self._ledger())

    def _ledger(self) -> dict[str, str]:
        """Look at each claim that has new runs, and give every claim's verdict so far."""
        spending, asked = self.progress.spending, self.progress.for_ledger(())["claims"]
        for matched in filter(self.progress.unseen, self.matched_claims):
            found, verdict = self._look(matched, asked[matched.key]["level"])
            spending.learn({matched.key: look_at(asked[matched.key], found, verdict, found, 0)})
        return {
            key: page["last"]["verdict"] for key, page in spending.claims.items() if "last" in page
        }

    def _start(self) -> None:
        self._done.clear()
        self._timed.clear()

    def _run(self, tasks: list[Task]) -> float:
        self._done.update(task.folder for task in tasks)
        self._timed.update(task.name for task in tasks)
        return sum(map(self.planner.estimator.price, tasks)) / 3600

    def _run_share(self, share: float) -> float:
        self._start()
        tasks = []
        for arm in (arm for arms in self.progress.arms.values() for arm in arms):
            count = math.floor(share * len(arm.units) + 1e-9) if arm.repeats else len(arm.units)
            tasks += [task for unit in arm.units[:count] for task in unit]
        return self._run(self.planner.missing(tasks))

    def _look(self, matched: MatchedClaim, level: float) -> tuple[Measurement, str]:
        whole = enumerate(zip(*(arm.units for arm in matched.arms), strict=False))
        units = tuple(n for n, own in whole if all(t.folder in self._done for u in own for t in u))
        found = self._results[matched](units) if units else Measurement()
        if isinstance(matched.claim, Number):
            return found, judge_number(matched.claim, at_level(found, level), "thesis")[0]
        return found, judge_finding(matched.claim, at_level(found, level))[0]

    def _tally(self, hours: float, verdicts: dict[str, str]) -> Tally:
        return Tally(hours, {key: v for key, v in verdicts.items() if v in CONCLUSIVE})


def compare(name: str, draws: int) -> list[list[float]]:
    """For each budget: its hours, and the means of what each way spends, settles, and shares with
    the full preset."""
    world, rows = World(name), defaultdict(list)
    for seed in range(draws):
        world.draw(seed)
        full = world.evenly(math.inf)
        for hours in (*HOURS, full.hours / 3, full.hours):
            ours, later, even = world.budgeted(hours), world.finished(), world.evenly(hours)
            same = 100 * len(ours.verdicts.items() & full.verdicts.items()) / len(full.verdicts)
            counts = (len(tally.verdicts) for tally in (even, later, full))
            rows[hours].append([hours, ours.hours, len(ours.verdicts), same, *counts])
    return [list(np.mean(own, 0)) for own in rows.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = compare("thesis", parser.parse_args().draws)
    headers: tuple[str, ...] = (
        "GPU-hours",
        "Spent",
        "Settled",
        "Of the full preset's, %",
        "Cut evenly",
    )
    headers += ("Then with no budget", "With none ever")
    print(tabulate(rows, headers, "github", floatfmt=(",.0f", ",.0f", *[".1f"] * 5)))


if __name__ == "__main__":
    main()
