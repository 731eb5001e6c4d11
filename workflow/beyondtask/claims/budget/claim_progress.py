"""Where a configuration's claims stand: which are open, and what is best bought for them."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from beyondtask.claims.budget.claim_runs import Arm, MatchedClaim, Scores, arms_of, match_claims
from beyondtask.claims.budget.looks import AT_THE_PLANNED_LOOK, level_at, level_of_first
from beyondtask.claims.budget.order import Market, Open, ladder_of, planned_look
from beyondtask.claims.budget.power import power_of
from beyondtask.claims.budget.spending import LOOKS, Spending, look_basis
from beyondtask.planner.packs import Planner
from beyondtask.planner.tasks import Task
from beyondtask.store.older import upgraded_claim
from beyondtask.store.records import read_json
from beyondtask.studies.experiments import PlannedExperiment


class ClaimProgress:
    def __init__(
        self, experiments: Sequence[PlannedExperiment], planner: Planner, folder: Path
    ) -> None:
        self.planner, self.folder = planner, folder
        self.spending = Spending.read(folder)
        if self.spending.claims and (looks := folder / "report" / LOOKS).exists():
            self.spending.learn(read_json(looks, looks.parent)["looks"])
        self.experiments = experiments

    @cached_property
    def arms(self) -> dict[PlannedExperiment, list[Arm]]:
        return {one: arms_of(one, self._screened(one)) for one in self.experiments}

    @cached_property
    def matched_claims(self) -> list[MatchedClaim]:
        return match_claims(self.arms)

    def units(self, matched: MatchedClaim, coming: Collection[Path] = ()) -> int:
        """Those that are whole in all of its arms, once the runs that are `coming` have come."""

        def held(task: Task) -> bool:
            return task.folder in coming or bool(self.planner.stored(task))

        whole = zip(*(arm.units for arm in matched.arms), strict=False)
        return sum(all(held(task) for unit in units for task in unit) for units in whole)

    def has_others_runs(self, matched: MatchedClaim) -> bool:
        """They may have stopped for what they saw, so the number of units must steer no level."""
        found = (self.planner.stored(run.task) for arm in matched.arms for run in arm.runs)
        return any(stored and "origin" in stored.record["provenance"] for stored in found)

    def _planned_look(self, matched: MatchedClaim, units: int) -> int:
        own = 0 if units and self.has_others_runs(matched) else units
        return planned_look(matched, power_of(matched), own)

    def page(self, matched: MatchedClaim) -> dict[str, Any]:
        """What budget.json has on it, unless that is about other runs.

        An edit makes them other runs exactly when it has them trained again.
        """
        page, lookup = self.spending.claims.get(matched.key, {}), self.planner.lookup
        if page and "edits" not in page:
            code = sorted({module for task in matched.firsts for module in task.code})
            page = self.spending.claims[matched.key] = upgraded_claim(
                page,
                matched.basis,
                matched.firsts,
                matched.experiment.plan.table_settings,
                lookup.accepted.equivalents(matched.edits, code),
            )
        if page.get("basis") != matched.basis:
            return {}
        is_edited = lookup.accepted.differing(page["edits"], matched.edits)
        return {} if is_edited and not lookup.any_code else page

    def open_claims(self, matched_claims: Sequence[MatchedClaim]) -> Iterator[Open]:
        settled = {
            s.claim.text for s in matched_claims if self.page(s).get("last", {}).get("settles")
        }
        for matched in matched_claims:
            page, units, power = self.page(matched), self.units(matched), power_of(matched)
            last = page.get("last")
            if (
                power
                and units < matched.most
                and not (last and (last["settles"] or last["futile"]))
            ):
                planned = page.get("planned") or self._planned_look(matched, units)
                is_headline = matched.claim.headline and matched.claim.text not in settled
                yield Open(
                    matched, power.after(last) if last else power, planned, units, is_headline
                )

    def enter(self, matched_claims: Sequence[MatchedClaim]) -> None:
        """Fix each claim's looks before any more of its runs are made."""
        for matched in matched_claims:
            if not self.page(matched) and (units := self.units(matched)) < matched.most:
                planned = self._planned_look(matched, units)
                page = {"basis": matched.basis, "edits": matched.edits, "planned": planned}
                self.spending.claims[matched.key] = page | {"at_planned": AT_THE_PLANNED_LOOK}

    def unseen(self, matched: MatchedClaim) -> bool:
        """Whether it has runs that the ledger has not looked at under the budget."""
        page, units = self.page(matched), self.units(matched)
        last = page.get("last", {"units": 0, "settles": False})
        return bool(page) and not last["settles"] and last["units"] != units

    def ranks(self) -> dict[Path, int]:
        """With no budget: what a budget would buy, in its order, then what else a claim reads."""
        purchases = Market(list(self.open_claims(self.matched_claims)), self.planner).purchases()
        ranks = {task.folder: 1 + at for at, one in enumerate(purchases) for task in one.tasks}
        bought = 1 + max(ranks.values(), default=0)
        for arm in dict.fromkeys(arm for matched in self.matched_claims for arm in matched.arms):
            for place, unit in enumerate(arm.units):
                for task in unit:
                    ranks.setdefault(task.folder, bought + place)
        return ranks

    def for_ledger(self, coming: Collection[Path]) -> Mapping[str, Any]:
        """The level of the look that it is about to take at each claim, and the story so far."""
        if not self.spending.claims:
            return {}
        claims = {}
        for matched in self.matched_claims:
            if page := self.page(matched):
                units, planned = self.units(matched, coming), min(page["planned"], matched.most)
                last, ladder = page.get("last", {}), ladder_of(matched, planned)
                is_first = not (last.get("units") or self.has_others_runs(matched))
                level_of = level_of_first if is_first else level_at
                level = level_of(units, planned, ladder, page["at_planned"])
                claims[matched.key] = {
                    "basis": look_basis(page),
                    "experiment": matched.experiment.name,
                    "units": units,
                    "level": last["level"] if last.get("units") == units else level,
                    "earlier": last if last.get("settles") and last["units"] != units else None,
                }
        history = [[sum(one["seconds"].values()), one["settled"]] for one in self.spending.rounds]
        spending = self.spending
        return {
            "claims": claims,
            "rounds": history,
            "expected": spending.expected,
            "unit": spending.unit,
        }

    def _screened(self, experiment: PlannedExperiment) -> Scores:
        """Summed over backbones. Empty until there is a screening table, and for other studies."""
        table = self.folder / "tables" / experiment.target / "screening.csv"
        if not table.exists():
            return {}
        scores: dict[str, float] = defaultdict(float)
        with table.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                scores[row["classes"].removeprefix("'")] += float(row["separability"] or 0)
        names = experiment.plan.table_settings["classes"]
        subsets = {run.labels["subset"] for run in experiment.plan.runs if "subset" in run.labels}
        return {subset: scores["|".join(names[n] for n in subset)] for subset in subsets}
