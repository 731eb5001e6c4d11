"""For each claim that a configuration can settle, the runs that it would rest on."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

from beyondtask.claims import thesis
from beyondtask.claims.budget.balance import balanced_order
from beyondtask.claims.budget.looks import rungs
from beyondtask.claims.choosing import choose
from beyondtask.claims.matching import Substitute, Where, match, select
from beyondtask.planner.tasks import REPLICATE, PlannedRun, Task
from beyondtask.store.hashing import digest
from beyondtask.studies.catalog import STUDIES
from beyondtask.studies.experiments import PlannedExperiment
from beyondtask.studies.story import BEYOND, Claim, Finding, Number, Pick

FEWEST_SEEDS, FEWEST_SUBSETS = 3, 20  # that are worth a look
ALTER_A_CLAIM = {"epsilon", "epsilon_sweep", "share", "sample_seed"}  # of the settings of tables

Scores = Mapping[tuple[int, ...], float]  # of subsets, as screened


@dataclass(frozen=True, eq=False)
class Arm:
    """Runs that differ only by chance. A unit is a seed, a stack of seeds or a subset."""

    experiment: PlannedExperiment
    runs: Sequence[PlannedRun]
    scores: Scores

    @property
    def labels(self) -> Mapping[str, Any]:
        return self.runs[0].labels

    @property
    def repeats(self) -> bool:
        return not self.labels.keys().isdisjoint(REPLICATE)

    @cached_property
    def units(self) -> list[list[Task]]:
        """In the order to take them in. Every arm of an experiment has the same, so they pair."""
        if "subset" not in self.labels:
            return [[run.task] for run in self.runs]
        by_subset = defaultdict(list)
        for run in self.runs:
            by_subset[run.labels["subset"]].append(run.task)
        scores = tuple(self.scores.get(subset, 0) for subset in by_subset)
        return [by_subset[subset] for subset in balanced_order(tuple(by_subset), scores)]


@dataclass(frozen=True, eq=False)
class MatchedClaim:
    study: str
    claim: Finding | Number
    protocol: str
    experiment: PlannedExperiment
    arms: tuple[Arm, ...]
    shared: tuple[Task, ...]  # that any number of units needs, such as a screening
    of_thesis: bool

    @property
    def key(self) -> str:
        return self.claim.key(self.protocol)

    @cached_property
    def most(self) -> int:
        """Units."""
        return min(len(arm.units) for arm in self.arms)

    @property
    def seeds_per_unit(self) -> int:
        return len(range(*self.arms[0].labels.get("seeds", (0, 1))))

    @property
    def rungs(self) -> list[int]:
        on_subsets = "subset" in self.arms[0].labels
        fewest = FEWEST_SUBSETS if on_subsets else math.ceil(FEWEST_SEEDS / self.seeds_per_unit)
        return rungs(self.most, fewest)

    @property
    def firsts(self) -> list[Task]:
        """A run of each kind that it reads."""
        return [*(arm.runs[0].task for arm in self.arms), *self.shared]

    @cached_property
    def basis(self) -> str:
        """Changes with any setting or correction, but not with the number of units or the code."""
        runs = sorted([task.folder.parent.name, *task.corrections] for task in self.firsts)
        settings = self.experiment.plan.table_settings
        return digest([runs, {key: settings[key] for key in settings.keys() & ALTER_A_CLAIM}])

    @property
    def edits(self) -> dict[str, str]:
        return {module: found for task in self.firsts for module, found in task.edits.items()}


def arms_of(experiment: PlannedExperiment, scores: Scores) -> list[Arm]:
    grouped = defaultdict(list)
    for run in experiment.plan.runs:
        grouped[run.arm].append(run)
    return [Arm(experiment, runs, scores) for runs in grouped.values()]


@dataclass(frozen=True)
class _Planned:
    """The runs that one experiment plans for a claim."""

    arms: tuple[Arm, ...]
    shared: tuple[Task, ...]
    substitutes: Sequence[Substitute]

    @property
    def repeats(self) -> int:
        return min(len(arm.units) for arm in self.arms)

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [arm.runs[0].task.identity for arm in self.arms]


def match_claims(arms: Mapping[PlannedExperiment, Sequence[Arm]]) -> list[MatchedClaim]:
    """A number is left out unless its runs are at the thesis's scale."""

    def read(claim: Claim, one: PlannedExperiment) -> _Planned | None:
        every = [*arms[one], *(arms[one.joined] if one.joined else ())]
        if not (found := match(claim, partial(arms_picked, every))):
            return None
        own = tuple(dict.fromkeys(chain(*found.of_terms, *found.also_read)))
        has_interval = all(len(arm.runs) > 1 or "seeds" in arm.labels for arm in own)
        shared = tuple(run.task for arm in every if not arm.repeats for run in arm.runs)
        return _Planned(own, shared, found.substitutes) if has_interval else None

    matched = []
    for study, claim, protocol, siblings, of_thesis in _claims({one.study for one in arms}):
        own = [one for one in arms if (one.study, one.protocol) == (study, protocol)]
        offer = choose(study, claim, siblings, own, read, of_thesis=of_thesis)
        if not isinstance(offer, str) and (isinstance(claim, Finding) or offer.scale == "thesis"):
            runs = offer.evidence.arms, offer.evidence.shared
            matched.append(MatchedClaim(study, claim, protocol, offer.experiment, *runs, of_thesis))
    return matched


def arms_picked(arms: Sequence[Arm], pick: Pick) -> tuple[list[Arm], Where] | None:
    known = arms[0].experiment.plan.table_settings.get("classes") if arms else None
    if known and "classes" in pick.where and not {*pick.where["classes"].split("|")} <= {*known}:
        return None
    repeated = [arm for arm in arms if arm.repeats]
    shared = [arm.labels for arm in arms if not arm.repeats]
    numbers, where = select(pick, [arm.labels for arm in repeated], shared)
    return ([repeated[number] for number in numbers], where) if numbers else None


def _claims(studies: set[str]) -> Iterator[tuple[str, Finding | Number, str, list[Claim], bool]]:
    """Those that runs can settle, in the form in which each is judged."""
    for study in filter(studies.__contains__, STUDIES):
        for chapter, claims in STUDIES[study].story.claims.items():
            for claim in claims:
                siblings = [other for other in claims if other.source == claim.source]
                forms = list(thesis.by_protocol(study, claim).items())
                for protocol, form in forms[-1:] if isinstance(claim, Number) else forms:
                    assert isinstance(form, Finding | Number)
                    if form.terms and not getattr(form, "incomparable", ""):
                        yield study, form, protocol, siblings, chapter != BEYOND
