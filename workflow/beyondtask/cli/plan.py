"""`beyondtask plan`: the cost of what is left to do and, with a budget, what that would settle."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from beyondtask.claims.budget.allotment import Allotment
from beyondtask.claims.budget.claim_runs import MatchedClaim
from beyondtask.claims.budget.order import LIKELY
from beyondtask.errors import InputError
from beyondtask.project import Project
from beyondtask.studies.story import AS_RELEASED

HOUR = 3600


def plan(project: Project, targets: Sequence[str], hours: float | None, *, as_json: bool) -> str:
    project.check_own_code(targets)
    budget, wanted = None, None
    if hours is not None:
        allotment = allot(project, targets, hours)
        budget, project.planner.ranks = _budget(project, targets, hours, allotment), allotment.ranks
        wanted = frozenset(task.folder for task in allotment.tasks)
    costs = project.costs(targets, wanted)
    if as_json:
        values: dict[str, Any] = {
            "experiments": costs.rows,
            "total": costs.total,
            "notes": project.notes(),
        }
        values["checkpoints"] = {
            "mb": costs.checkpoints_mb,
            "mb_per_second": costs.checkpoints_mb_per_second,
        }
        return json.dumps(values | ({"budget": budget} if budget else {}), indent=1)
    parts = [*project.notes(), *([*_claims(budget), ""] if budget else ()), costs.as_text()]
    return "\n".join([*([_summary(budget), _headlines(budget), ""] if budget else ()), *parts])


def claims_of(project: Project, targets: Sequence[str]) -> list[MatchedClaim]:
    """The claims of these targets. Those of a table or a figure are its own, if it has any."""
    chosen: dict[MatchedClaim, None] = {}
    for target in targets:
        experiments = project.experiments_of(target)
        matched_claims = [
            matched
            for matched in project.progress.matched_claims
            if matched.experiment in experiments
        ]
        if any(target in one.reproduces for one in experiments):
            matched_claims = [matched for matched in matched_claims if matched.claim.item == target]
        chosen |= dict.fromkeys(matched_claims)
    if not chosen:
        raise InputError(
            f"a budget buys verdicts, and no claim that more runs could settle rests on "
            f"{' or '.join(targets)}. Leave out --budget. An experiment on your own data has "
            "claims only if it lists `reproduces`."
        )
    return list(chosen)


def experiments_of(project: Project, targets: Sequence[str]) -> set[str]:
    return {name for target in targets for name in project.runs_by_experiment(target)}


def spent_on(project: Project, targets: Sequence[str]) -> float:
    return project.progress.spending.spent(experiments_of(project, targets))


def allot(project: Project, targets: Sequence[str], hours: float) -> Allotment:
    left = HOUR * hours - spent_on(project, targets)
    return Allotment(project.progress, claims_of(project, targets), left)


def unit_of(project: Project) -> str:
    return "GPU-hours" if project.planner.estimator.on_gpu else "CPU-hours"


def _budget(
    project: Project, targets: Sequence[str], hours: float, allotment: Allotment
) -> dict[str, Any]:
    matched_claims, prices = claims_of(project, targets), allotment.further_prices()
    claims = [
        {
            "claim": claim.matched.key,
            "experiment": claim.matched.experiment.target,
            "chance": chance,
        }
        | {"headline": claim.matched.claim.headline, "of_thesis": claim.matched.of_thesis}
        | ({"more_hours": prices[claim] / HOUR} if chance < LIKELY else {})
        for claim, chance in allotment.chances.items()
    ]
    settled = sum(
        bool(project.progress.page(s).get("last", {}).get("settles")) for s in matched_claims
    )
    return {
        "hours": hours,
        "unit": unit_of(project),
        "spent": spent_on(project, targets) / HOUR,
        "settled": settled,
        "expected": sum(allotment.chances.values()),
        "nothing_to_buy": len(matched_claims) - len(claims) - settled,
        "should_settle": [claim for claim in claims if "more_hours" not in claim],
        "not_reached": [claim for claim in claims if "more_hours" in claim],
    }


def _headlines(budget: dict[str, Any]) -> str:
    """What becomes of the thesis's main results, under each protocol that is still open."""
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for claim in (*budget["should_settle"], *budget["not_reached"]):
        if claim["headline"]:
            name = claim["claim"].removesuffix(AS_RELEASED)
            protocol = "corrected" if name == claim["claim"] else "as released"
            rows[re.sub(r" \([^()]*\)$", "", name)][protocol] = _prospect(claim)
    if not rows:
        return ""
    table = [
        [
            own.get("corrected", ""),
            own.get("as released", ""),
            textwrap.shorten(name, 72, placeholder="…"),
        ]
        for name, own in sorted(rows.items())
    ]
    headers = [
        "corrected",
        "as released",
        "Main results: the chance of a verdict, or the hours more",
    ]
    return "\n" + tabulate(table, headers, disable_numparse=True, colalign=["right", "right"])


def _prospect(claim: dict[str, Any]) -> str:
    if (price := claim.get("more_hours")) is None:
        return f"{claim['chance']:.0%}"
    return f"{price:,.2f} h" if price else "unclear"


def _claims(budget: dict[str, Any]) -> list[str]:
    lines = []
    for key, title in (("should_settle", "Should be settled"), ("not_reached", "Not reached")):
        rows = defaultdict(list)
        for claim in budget[key]:
            rows[claim["experiment"]].append([_prospect(claim), claim["claim"]])
        what = "its chance" if key == "should_settle" else "the hours more that its next look costs"
        lines += [f"\n{title}, each with {what}:"] if rows else []
        for experiment, own in rows.items():
            table = tabulate(own, tablefmt="plain", disable_numparse=True, colalign=["right"])
            lines += [f"  {experiment}", textwrap.indent(table, "    ")]
    return lines


def _summary(budget: dict[str, Any]) -> str:
    likely, unlikely = len(budget["should_settle"]), len(budget["not_reached"])
    own = sum(not claim["of_thesis"] for claim in budget["should_settle"])
    text = f"The budget is {budget['hours']:g} {budget['unit']}"
    if budget["spent"]:
        text += f", of which {budget['spent']:,.2f} are spent and have settled {budget['settled']}"
    text += (
        f". These runs should settle about {budget['expected']:.0f} of the {likely + unlikely} "
        f"open claims, counting one for each protocol. {likely} are likely, of which {own} are our "
        f"own questions, and {unlikely} are not. The chances assume the published means and "
        "spreads until runs give ours. Every claim is listed below, and so is each experiment."
    )
    if any(not claim["more_hours"] for claim in budget["not_reached"]):
        text += " A claim is `unclear` if its runs are bought and will probably leave it open."
    return textwrap.fill(text, 100)
