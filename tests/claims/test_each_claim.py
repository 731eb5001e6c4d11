"""Every claim can fail and can pass: simulated runs, through the real tables and the ledger.

BEYONDTASK_TEST_DRAWS sets how many times each world is drawn.
"""

import os
from collections import Counter

import pytest
from scipy.stats import binom

from beyondtask.claims.budget.looks import LEVEL
from beyondtask.claims.verdicts import CONCLUSIVE
from beyondtask.studies.story import Finding, Number
from tests.claims.classes import ALIKE, over_pairs, over_rivals, over_subsets
from tests.claims.ledger import over_seeds
from tests.claims.truth import NEAR_MISS, NO_EFFECT, PUBLISHED, experiment_of, forms_by_experiment
from tests.support import CHECKOUT

DRAWS = int(os.environ.get("BEYONDTASK_TEST_DRAWS", 20))
FORMS = forms_by_experiment()
EXPERIMENTS = [key for key, own in FORMS.items() if any(form.terms for _, form in own)]
# The thesis's own numbers speak against the first. As released, Local Mixup on Fashion-MNIST is
# Mixup, which the thesis has behind plain training.
AGAINST_ITSELF = {
    "houston": "Abundances: with cross-entropy, the transfer error exceeds",
    "houston_released": "Abundances: with cross-entropy, the transfer error exceeds",
    "fashion_mnist_released": "Local Mixup beats plain training on Fashion-MNIST",
}


def judged(study, name, world, draws, chosen):
    experiment, pairs = experiment_of(study, name), FORMS[study, name]
    claims = [claim for claim, form in pairs if form.terms and chosen(claim)]
    if experiment.protocol == "corrected" and (study, f"{name}_released") in FORMS:
        claims = [claim for claim in claims if isinstance(claim, Finding)]
    claims = [claim for claim in claims if not getattr(claim, "incomparable", "")]
    simulate = {"subsets": over_subsets, "pairs": over_pairs}.get(experiment.kind, over_seeds)
    simulate = over_rivals if (study, name) == ("robustness", "cifar10") else simulate
    forms = [form for _, form in pairs]
    entries = list(simulate(experiment, forms, claims, world, draws)) if claims else []
    assert Counter(entry.claim for entry in entries) == {claim.text: draws for claim in claims}
    assert [e.note for e in entries if e.scale != "thesis" or not e.found.has_interval] == []
    return entries


def false_in(claim):
    if isinstance(claim, Number):
        return NEAR_MISS
    return ALIKE if claim.terms[0][1].table.endswith("_separability") else NO_EFFECT


@pytest.mark.statistics
@pytest.mark.parametrize(("study", "name"), EXPERIMENTS)
def test_with_no_effect_a_claim_is_supported_at_most_one_time_in_twenty(
    study, name, record_property
):
    entries = [
        entry
        for world in (NO_EFFECT, NEAR_MISS, ALIKE)
        for entry in judged(study, name, world, DRAWS, lambda c, w=world: false_in(c) == w)
    ]
    wrong = Counter(e.claim for e in entries if e.verdict in ("supported", "matches"))
    record_property("wrong", {entry.claim: wrong[entry.claim] for entry in entries})
    too_many = binom.isf(1e-3, DRAWS, LEVEL)  # which a sound rule passes once in a thousand
    assert {claim: count for claim, count in wrong.items() if count > too_many} == {}
    assert wrong.total() <= max(too_many, 1.5 * LEVEL * len(entries))


def never_settled():
    """The claims that the manual lists as such."""
    manual = (CHECKOUT / "docs/report.md").read_text()
    return manual.partition("### Claims that cannot be settled")[2].partition("\n#")[0]


@pytest.mark.statistics
@pytest.mark.parametrize(("study", "name"), EXPERIMENTS)
def test_with_the_published_effect_a_claim_is_settled_or_else_the_manual_says_why(study, name):
    # An interval over ten classes depends on how they happen to lie, so those get several chances.
    draws = 4 if study == "subsets" and name != "cub" else 1
    entries = judged(study, name, PUBLISHED, draws, lambda _: True)
    protocol = "as released" if name.endswith("_released") else "corrected"
    for claim in {entry.claim for entry in entries}:
        settled = sum(entry.claim == claim and entry.verdict in CONCLUSIVE for entry in entries)
        is_listed = f"| {claim} | {protocol} |" in never_settled()
        assert settled <= draws / 2 if is_listed else settled, claim
    bad = {e.claim for e in entries if e.verdict in ("contradicted", "worse", "better")}
    assert bad == {e.claim for e in entries if e.claim.startswith(AGAINST_ITSELF.get(name, ()))}


def test_no_measurement_is_judged_twice():
    def measured(study, form):
        runs = experiment_of(study, form.experiment).dataset
        terms = [(sign, p.measure, p.table, sorted(_resolved(p))) for sign, p in form.terms]
        return repr([study, runs, type(form), form.experiment.endswith("_released"), terms])

    def _resolved(pick):
        return ((key, str(getattr(value, "value", value))) for key, value in pick.where.items())

    forms = [(study, form) for (study, _), own in FORMS.items() for _, form in own if form.terms]
    forms = [(study, form) for study, form in forms if "adamixup" not in form.experiment]
    counts = Counter(measured(*item) for item in forms)
    assert [form.text for study, form in forms if counts[measured(study, form)] > 1] == []
