"""Claims under two protocols, from made-up tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from beyondtask.claims import choosing
from beyondtask.claims.ledger import NOT_AS_RELEASED, entries_of
from beyondtask.claims.measuring import SAME_RUNS
from beyondtask.claims.outcomes import with_outcomes
from beyondtask.claims.tabulated import Experiment
from beyondtask.report.scoreboard import boards
from beyondtask.studies.fewshot.claims import STORY as FEWSHOT
from beyondtask.studies.fierce.claims import STORY as FIERCE
from beyondtask.studies.mixup.claims import STORY as MIXUP
from beyondtask.studies.story import Number

DONE = {"runs": 1, "planned": 1, "diverged": 0}
WOBBLE = np.array([0.1, -0.1, 0.05, -0.05])


@pytest.fixture(autouse=True)
def at_the_thesis_scale(monkeypatch):
    monkeypatch.setattr(choosing.thesis, "differences", lambda *_, **__: [])


def cifar10(protocol, gap, noise=1, shared=False):
    """Mixup errs as published, and Local Mixup `gap` more."""
    errors = {"mixup": 4.13 + WOBBLE / 10}
    errors["local"] = errors["mixup"] + gap + noise * WOBBLE[::-1] / 10
    rows = [
        {"role": role, "seed": seed, "error": error, "folder": f"{'' if shared else role}{seed}"}
        for role, values in errors.items()
        for seed, error in enumerate(values)
    ]
    tables = {"seeds": pd.DataFrame(rows).assign(reading="none", value=3e-3, **DONE)}
    facts = "mixup", protocol, "classification", "cifar10", [], None, None
    return Experiment(*facts, tables, data="cifar10", protocol=protocol)


def judged(text, *experiments, story=MIXUP):
    [claim] = [c for claims in story.claims.values() for c in claims if c.text.startswith(text)]
    found = entries_of(
        experiments[0].study, replace(story, claims={3: [claim]}, theorems=tuple), experiments
    )
    return with_outcomes(list(found))


@pytest.mark.parametrize(
    ("corrected", "released", "verdicts", "outcome"),
    [
        ((-1,), (-1,), ["supported", "supported"], "held"),
        ((1,), (-1,), ["contradicted", "supported"], "held only as released"),
        ((0,), (-1,), ["inconclusive", "supported"], "held only as released"),
        ((-1, 500), (-1,), ["inconclusive", "supported"], "held"),  # merely too noisy
        ((-1,), (1,), ["supported", "contradicted"], "held"),
        ((1,), (0,), ["contradicted", "inconclusive"], "failed"),
        ((0,), (0,), ["inconclusive", "inconclusive"], ""),
    ],
)
def test_a_finding_is_judged_under_each_protocol(corrected, released, verdicts, outcome):
    both = cifar10("released", *released), cifar10("corrected", *corrected)
    entries = judged("Local Mixup beats Mixup on CIFAR-10 ", *both)
    rows = [entry.row() for entry in entries]
    assert [row["protocol"] for row in rows] == ["corrected", "released"]
    assert [row["experiment"] for row in rows] == ["corrected", "released"]
    assert [row["verdict"] for row in rows] == verdicts
    assert {row["outcome"] for row in rows} == {outcome}
    [counts] = boards(entries)[0].table(entries).iloc[:, 1:].to_dict("records")
    assert {name for name in counts if counts[name]} == {outcome or "undecided"}
    assert sum(counts.values()) == 1


def test_a_number_is_compared_as_released_and_only_shown_otherwise():
    text, corrected = "CIFAR-10 error (%), Local Mixup", cifar10("corrected", -0.1)
    text_only = replace(MIXUP, claims={3: [c for c in MIXUP.claims[3] if c.text == text]})
    [entry] = judged(text, corrected, cifar10("released", 2), story=text_only)
    assert (entry.protocol, entry.verdict, entry.outcome) == ("released", "worse", "failed")
    [entry] = judged(text, corrected, story=text_only)
    assert (entry.protocol, entry.verdict) == ("corrected", "not comparable")
    assert (entry.note, entry.found.ours) == (NOT_AS_RELEASED, pytest.approx(4.03))


def test_two_methods_that_come_to_one_run_are_said_to():
    same = cifar10("released", 0, noise=0, shared=True)
    _, entry = judged("Local Mixup beats Mixup on CIFAR-10 ", same)
    assert (entry.verdict, SAME_RUNS in entry.note) == ("inconclusive", True)


def test_table_7_as_released_is_from_the_network_with_a_weight_of_4():
    rows = [
        {
            "swept": swept,
            "weight": weight,
            "seed": seed,
            "stability": value + wobble / 100,
        }
        for swept, weight, value in (("", 1, 0.5), ("weight", 4, 0.93))
        for seed, wobble in enumerate(WOBBLE)
    ]
    tables = {"seeds": pd.DataFrame(rows).assign(criterion="fierce", method="FIERCE", **DONE)}
    facts = "fierce", "a", "unmixing", "houston", [], None, None, tables
    one = Experiment(*facts, data="houston", protocol="released")
    [entry] = judged("Hyperspectral stability, FIERCE", one, story=FIERCE)
    assert (entry.verdict, entry.found.ours) == ("matches", pytest.approx(0.93))


def test_a_number_that_can_never_be_compared_says_what_is_missing():
    claims = [c for s in (MIXUP, FIERCE, FEWSHOT) for own in s.claims.values() for c in own]
    never = [c for c in claims if isinstance(c, Number) and (c.incomparable or not c.pick)]
    assert never
    assert [c.text for c in never if "missing" not in c.incomparable] == []


def test_under_a_budget_a_look_is_stricter_and_an_earlier_verdict_stands():
    [claim] = [
        c for c in MIXUP.claims[3] if c.text.startswith("Local Mixup beats Mixup on CIFAR-10 ")
    ]
    story = replace(MIXUP, claims={3: [claim]}, theorems=tuple)

    def entry(level, earlier=None):
        asked = {"basis": "", "experiment": "corrected", "units": 4, "level": level}
        looks = {claim.key("corrected"): asked | {"earlier": earlier}}
        return next(entries_of("mixup", story, [cifar10("corrected", -0.03)], looks))

    planned, strict = entry(0.035), entry(0.001)
    assert (planned.verdict, strict.verdict) == ("supported", "inconclusive")
    assert planned.p < 0.05 < strict.p
    assert "96.5% interval" in planned.note
    again = entry(0.001, earlier=planned.look[1])
    assert (again.verdict, again.found, again.p) == ("supported", planned.found, planned.p)
