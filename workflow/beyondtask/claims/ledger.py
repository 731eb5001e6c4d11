"""One entry of the ledger for each claim: the experiment that speaks to it, and the verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from beyondtask.analysis.typeset import shown
from beyondtask.claims.budget.looks import LEVEL
from beyondtask.claims.choosing import NOT_PLANNED, Offer, awaited, choose
from beyondtask.claims.measuring import Evidence, at_each_setting, measure, within_range
from beyondtask.claims.sequential import as_shown, at_level, look_at
from beyondtask.claims.significance import holm, p_value
from beyondtask.claims.tabulated import Experiment
from beyondtask.claims.thesis import by_protocol
from beyondtask.claims.verdicts import (
    CONCLUSIVE,
    DEPENDS,
    GOOD,
    NOT_RUN,
    Measurement,
    judge_finding,
    judge_number,
    why_undecided,
)
from beyondtask.studies.experiments import Described
from beyondtask.studies.story import BEYOND, Claim, Finding, Number, Story, Theorem

NOT_FINISHED = "Its runs are planned, and have not ended yet."
NOT_AS_RELEASED = "It is compared only with an experiment that has `protocol: released`."
MOST_REDUCTIONS = 6  # that a note names

Measured = Offer[Experiment, Evidence]


@dataclass(frozen=True)
class Entry:
    chapter: int | str
    study: str
    type: str  # finding, number or theorem
    source: str
    claim: str
    published: str
    verdict: str
    note: str
    found: Measurement = field(default_factory=Measurement)
    scale: str = ""
    spread: float | None = None
    experiment: Experiment | None = None
    evidence: Evidence | None = None
    over_epsilon: tuple[float, float] = (math.nan, math.nan)  # the lowest and highest of `ours`
    p: float = math.nan  # of a finding that has an interval
    survives: bool | None = None  # whether a conclusive finding stays so among all that were tested
    protocol: str = ""  # empty for what needs no run
    standing: str = ""  # of the claim, over its protocols
    outcome: str = ""  # that standing, if it settles a claim of the thesis at the thesis's scale
    hint: str = ""  # likewise, if only smaller runs point one way
    look: tuple[str, dict[str, Any]] | None = None  # under a budget: its key, and what was seen

    @property
    def data(self) -> str:
        """The configuration's name for the dataset that `found` came from."""
        return self.experiment.data if self.experiment else ""

    @property
    def is_hint(self) -> bool:
        return self.scale not in ("thesis", "")

    @property
    def said(self) -> str:
        """The verdict for a reader. Smaller runs give none, and only point one way."""
        if self.is_hint and self.verdict in CONCLUSIVE:
            return "points with" if self.verdict in GOOD else "points against"
        return self.verdict

    def row(self) -> dict[str, Any]:
        """Of claims.csv."""
        names = ("chapter", "study", "type", "source", "claim", "published", "spread")
        return {
            **{name: getattr(self, name) for name in names},
            **{n: getattr(self.found, n) for n in ("ours", "low", "high", "runs", "planned")},
            "scale": self.scale,
            "verdict": self.verdict,
            "experiment": self.experiment.name if self.experiment else "",
            "note": self.note,
            "data": self.data,
            "lowest_over_epsilon": self.over_epsilon[0],
            "highest_over_epsilon": self.over_epsilon[1],
            "p": self.p,
            "survives_correction": self.survives,
            "protocol": self.protocol,
            "outcome": self.outcome,
            "hint": self.hint,
            "diverged": self.found.diverged,
        }


def with_survival(entries: Sequence[Entry]) -> list[Entry]:
    """With `survives`, from the findings that were tested. Hints are a family of their own."""
    passed: dict[int, bool] = {}
    for is_hint in (False, True):
        family = {at: e.p for at, e in enumerate(entries) if e.p >= 0 and e.is_hint == is_hint}
        passed |= zip(family, holm(list(family.values())), strict=True)
    return [
        replace(entry, survives=passed.get(position)) if entry.verdict in CONCLUSIVE else entry
        for position, entry in enumerate(entries)
    ]


def entries_of(
    study: str,
    story: Story,
    experiments: Sequence[Experiment],
    looks: Mapping[str, Mapping[str, Any]] | None = None,
    waiting: Sequence[Described] = (),
) -> Iterator[Entry]:
    """`looks` has, for each claim that a budget follows, how to look at it this time."""
    own = [experiment for experiment in experiments if experiment.study == study]
    for number, (chapter, claims) in enumerate(story.claims.items()):
        of_thesis = chapter != BEYOND
        later = [w for w in waiting if w.study == study and (w.speaks_of_thesis or not of_thesis)]
        for claim in claims:
            siblings = [other for other in claims if other.source == claim.source]
            for values in _by_protocol(study, claim, siblings, own, later, of_thesis, looks or {}):
                yield Entry(chapter, study, source=claim.source, claim=claim.text, **values)
        for theorem in () if number else story.theorems():
            values = _checked(theorem)
            yield Entry(chapter, study, source=theorem.source, claim=theorem.text, **values)


def _by_protocol(
    study: str,
    claim: Claim,
    siblings: Sequence[Claim],
    experiments: Sequence[Experiment],
    waiting: Sequence[Described],
    of_thesis: bool,
    looks: Mapping[str, Mapping[str, Any]],
) -> list[dict[str, Any]]:
    """A finding is judged under each protocol. A number came from the released one, if any."""
    forms, judged = by_protocol(study, claim), []
    for protocol, form in forms.items():
        if isinstance(form, Number) and protocol == "corrected" and "released" in forms:
            form = replace(form, incomparable=form.incomparable or NOT_AS_RELEASED)
        candidates = [one for one in experiments if one.protocol == protocol]
        asked = looks.get(key := claim.key(protocol))
        if asked := asked if asked and asked["units"] else None:
            candidates = [one for one in candidates if one.name == asked["experiment"]]
        offer = choose(study, form, siblings, candidates, measure, of_thesis=of_thesis)
        if isinstance(offer, str):
            later = (one for one in waiting if one.protocol == protocol)
            offer = awaited(study, form, siblings, later) or offer
        values = _judged(form, offer, asked["level"] if asked else LEVEL)
        if asked:
            values |= _in_sequence(key, asked, offer, values)
        judged.append(values | {"protocol": protocol})
    if isinstance(claim, Number):
        return [min(reversed(judged), key=_absence)]
    return judged


def _absence(values: Mapping[str, Any]) -> tuple[bool, bool]:
    return values["verdict"] == NOT_RUN, values["note"] == NOT_PLANNED


def _in_sequence(
    key: str, asked: Mapping[str, Any], offer: Measured | str, values: Mapping[str, Any]
) -> dict[str, Any]:
    """A verdict stands once it is reached, even if other claims have bought it more runs since."""
    found = Measurement() if isinstance(offer, str) else offer.evidence.found
    shown, verdict = values.get("found", found), values["verdict"]
    look = look_at(asked, found, verdict, shown, values.get("p", math.nan))
    look["futile"] |= isinstance(offer, str)
    changes: dict[str, Any] = {"look": (key, look)}
    said = f"Under the budget, this look takes a {_percent(asked['level'])} interval."
    if verdict == "inconclusive" and (earlier := asked["earlier"]) and not found.diverged:
        changes |= dict(zip(("found", "p"), as_shown(earlier), strict=True))
        changes |= {"verdict": earlier["verdict"], "look": (key, earlier)}
        interval = f"a {_percent(earlier['level'])} interval"
        said = f"An earlier look under the budget settled it, with {interval}."
    return changes | ({"note": f"{values['note']} {said}".strip()} if shown.has_ended else {})


def _percent(level: float) -> str:
    return f"{100 - 100 * level:.6g}%" if level < 1e-4 else f"{100 - 100 * level:.4g}%"


def _checked(theorem: Theorem) -> dict[str, Any]:
    checked = theorem.check()
    verdicts = ("worse", "matches") if theorem.published else ("contradicted", "supported")
    return {
        "type": "number" if theorem.published else "theorem",
        "published": theorem.published,
        "verdict": verdicts[bool(checked.holds)],
        "note": checked.evidence,
        "found": Measurement(checked.value),
        "scale": "thesis",
    }


def _judged(claim: Claim, offer: Measured | str, level: float) -> dict[str, Any]:
    values: dict[str, Any]
    if isinstance(claim, Number):
        values = {"type": "number", "published": claim.published, "spread": claim.spread or None}
    else:
        assert isinstance(claim, Finding)
        values = {"type": "finding", "published": _expectation(claim)}
    if isinstance(offer, str):
        return values | {"verdict": NOT_RUN, "note": offer}
    experiment, evidence, scale = offer.experiment, offer.evidence, offer.scale
    found = at_level(evidence.found, level)
    verdict, reason = _judge(claim, found, scale)
    values |= {"found": within_range(claim, found), "experiment": experiment}
    if verdict == NOT_RUN:
        return values | {"verdict": verdict, "note": evidence.remark or NOT_FINISHED}
    if isinstance(claim, Finding) and claim.plus and not why_undecided(evidence.found):
        values["p"] = min(1, p_value(claim, evidence.found) * LEVEL / level)
    notes = [_departures(offer), evidence.remark, reason, claim.remark]

    swept = {e: m for e, m in at_each_setting(claim, experiment).items() if not math.isnan(m.ours)}
    if len(swept) > 1:
        ours = [other.ours for other in swept.values()]
        values["over_epsilon"] = lowest, highest = min(ours), max(ours)
        settings = f"For ε from {min(swept):g} to {max(swept):g}"
        notes.append(f"{settings}, it runs from {shown(lowest)} to {shown(highest)}.")
        verdicts = {_judge(claim, at_level(other, level), scale)[0] for other in swept.values()}
        verdict = DEPENDS if len(verdicts & CONCLUSIVE) > 1 else verdict
    note = " ".join(filter(None, notes))
    return values | {"verdict": verdict, "scale": scale, "evidence": evidence, "note": note}


def _departures(offer: Measured) -> str:
    """What keeps it from the thesis's scale."""
    found = [
        f"{name} is {shown(taken)}, not {shown(wanted)}"
        for name, taken, wanted in offer.evidence.substitutes
    ]
    found += offer.reductions[:MOST_REDUCTIONS]
    if more := offer.reductions[MOST_REDUCTIONS:]:
        found.append(f"{len(more)} more setting(s) differ")
    if offer.scale == "stand-in":
        found.insert(0, f"the dataset “{offer.experiment.data}” stands in for the thesis's")
    return f"Here {'; '.join(found)}." if found else ""


def _judge(claim: Claim, found: Measurement, scale: str) -> tuple[str, str]:
    if isinstance(claim, Number):
        return judge_number(claim, found, scale)
    assert isinstance(claim, Finding)
    return judge_finding(claim, found)


def _expectation(claim: Finding) -> str:
    least, most = claim.between
    if not claim.plus:
        return ""
    if least == -most:
        return f"within ±{most:g}"
    if math.isfinite(least + most):
        return f"{least:.2g} to {most:.2g}"
    return f"above {least:g}" if abs(least) < abs(most) else f"below {most:g}"
