"""What is true in a simulated world: the mean of each measure, for each kind of run."""

import math

import numpy as np

from beyondtask.analysis.quantities import quantity_of
from beyondtask.claims import thesis
from beyondtask.claims.budget.claim_runs import arms_of, arms_picked
from beyondtask.claims.budget.order import line
from beyondtask.studies.catalog import STUDIES
from beyondtask.studies.experiments import PlannedExperiment
from beyondtask.studies.story import Finding, Nearest, Number

NO_EFFECT = "no effect"  # each finding's value is on the very border of what it claims
NEAR_MISS = "near miss"  # each number is on the very border of what counts as a match
PUBLISHED = "published"  # each is as published, and a finding with no values clearly holds

WITHIN_A_RUN = ("reading", "level", "point", "role")  # which may tell a run's measures apart
# The usual value of a measure and its spread over seeds, where 20 and 0.3 would not do.
USUAL = {
    "raw_error": (0.13, 0.003),
    "transfer_error": (0.05, 0.0007),
    "mse": (80, 0.3),
    "ece": (0.1, 0.005),
    "mutual_information": (0.5, 0.03),
    "stability": (0.8, 0.015),
    "entropy_correlation": (0.5, 0.03),
    "blend": (0.3, 0.02),
    "q": (0.05, 0.002),
    "ratio": (1, 0.05),
    "best_epoch": (50, 4),
    "entropy_rise_epoch": (200, 15),
    "late_rise": (0, 0.3),
    "late_entropy_change": (0, 0.03),
    "mean_lead": (0, 0.3),
}
CLEAR_LEAD = 3  # spreads


def usual(measure):
    return USUAL.get(measure, (20, 0.3))


def experiment_of(study, name):
    """Of the thesis preset, whether or not its data can be had."""
    protocol = "released" if name.endswith("_released") else "corrected"
    facts = study, name, *thesis.kinds_of(study, name), []
    kind = STUDIES[study].kind_of(thesis._configuration().experiments(study)[name])
    return PlannedExperiment(*facts, kind, thesis._plan(study, name), None, protocol=protocol)


def forms_by_experiment():
    """Every claim under each of its protocols, with the claim as it is declared."""
    found = {}
    for study, known in STUDIES.items():
        for claim in (claim for own in known.story.claims.values() for claim in own):
            for form in thesis.by_protocol(study, claim).values():
                found.setdefault((study, form.experiment), []).append((claim, form))
    return found


class Truth:
    def __init__(self, experiment, forms, world):
        self.world, self._arms = world, arms_of(experiment, {})
        self._same, self.means, self.read = {}, {}, {}
        forms = [form for form in forms if form.terms and form.terms[0][1].table == "seeds"]
        for form in forms:
            cells = [self._cell(pick) for _, pick in form.terms]
            if isinstance(form, Number) and world != NO_EFFECT:
                self.means[cells[0]] = number_in(world, form)
        if world != NEAR_MISS:
            self._arrange([form for form in forms if isinstance(form, Finding)])

    def mean(self, arm, measure, default=None, **within):
        cell = line(arm), measure, tuple(sorted(within.items()))
        return self.means.get(self._same.get(cell, cell), default)

    def _cell(self, pick):
        """A pick that several kinds of run fit gives them all one mean."""
        arms, _ = arms_picked(self._arms, pick)
        more, _ = arms_picked(self._arms, pick.at(**pick.also_reads))
        self.read |= dict.fromkeys([*arms, *more])
        within = {
            key: wanted.value if isinstance(wanted, Nearest) else wanted
            for key, wanted in pick.where.items()
            if key in WITHIN_A_RUN and key not in arms[0].labels
        }
        cells = [(line(arm), pick.measure, tuple(sorted(within.items()))) for arm in arms]
        self._same |= dict.fromkeys(cells, cells[0])
        return cells[0]

    def _arrange(self, findings):
        """Move the means that were not published as little as puts each finding in its place."""
        terms = [[(s * p.factor, self._cell(p)) for s, p in one.terms] for one in findings]
        free = list(dict.fromkeys(c for own in terms for _, c in own if c not in self.means))
        self.means |= {cell: usual(cell[1])[0] for cell in free}
        weights, gaps = np.zeros((len(findings), len(free))), []
        for row, finding, own in zip(weights, findings, terms, strict=True):
            for weight, cell in own:
                if cell in free:
                    row[free.index(cell)] += weight
            now = sum(weight * self.means[cell] for weight, cell in own)
            gaps.append(self._wanted(finding, usual(own[0][1][1])[1]) - now)
        for cell, move in zip(free, np.linalg.lstsq(weights, gaps)[0] if free else (), strict=True):
            self.means[cell] += move

    def _wanted(self, finding, spread):
        least, most = finding.between
        if self.world == NO_EFFECT:
            return most if math.isfinite(most) else least
        if math.isfinite(least + most):
            return (least + most) / 2
        return least + CLEAR_LEAD * spread if most == math.inf else most - CLEAR_LEAD * spread


def number_in(world, number):
    value = float(number.published)
    if world == NEAR_MISS:
        least, most = number.between
        # Next to its ceiling, a run's own noise would pull a correlation back into the range.
        has_room = most < 0.98 * quantity_of(number.pick.measure).most * number.pick.factor
        value = most if has_room else least
    return value / number.pick.factor
