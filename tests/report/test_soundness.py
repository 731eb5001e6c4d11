"""How often each rule gives a false verdict, on seeded made-up measurements."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from beyondtask.analysis.correlations import correlate
from beyondtask.analysis.intervals import mean_interval
from beyondtask.claims.ledger import Entry, entries_of, with_survival
from beyondtask.claims.significance import holm, p_value
from beyondtask.claims.tabulated import Experiment
from beyondtask.claims.verdicts import Measurement, judge_finding, judge_number
from beyondtask.studies.story import PREDICTS, Finding, Number, Pick
from beyondtask.studies.subsets.claims import STORY
from tests.report.test_verdicts import CLAIMS

PLAIN = Number("", "", "", "4.98", Pick("error"), 0.03, "lower")


def over_seeds(values):
    return Measurement(*mean_interval(values), len(values), len(values), len(values) - 1)


def shares(truth, seeds, spread=0.3, trials=2000):
    samples = np.random.default_rng(0).normal(truth, spread, (trials, seeds))
    counts = Counter(judge_number(PLAIN, over_seeds(one), "thesis")[0] for one in samples)
    return Counter({verdict: count / trials for verdict, count in counts.items()})


def test_noise_is_no_match_and_a_small_sure_difference_is_no_failure():
    assert judge_number(PLAIN, over_seeds([6, 7]), "thesis")[0] == "inconclusive"
    assert judge_number(PLAIN, Measurement(5.05, 5.02, 5.08, 100), "thesis")[0] == "matches"
    r = Number("", "", "", "0.67", Pick("pearson"), better="higher")
    assert judge_number(r, Measurement(0.06, -0.59, 0.66, 10), "thesis")[0] == "inconclusive"


@pytest.mark.parametrize(
    ("published", "options", "verdict"),
    [
        ("0.70", {}, "matches"),  # from 0.595 to 0.805
        ("0.72", {}, "inconclusive"),
        ("0.72", {"spread": 0.03}, "matches"),
        ("0.80", {"better": "higher"}, "worse"),
        ("0.50", {"better": "higher"}, "better"),
        ("0.5", {"better": "higher"}, "matches"),  # anything up to 0.55 would be printed so
        ("0.50", {}, "worse"),
        ("0.70", {"incomparable": "why"}, "not comparable"),
    ],
)
def test_a_number_matches_within_our_margin_and_its_own_spread(published, options, verdict):
    claim = Number("", "", "", published, Pick("pearson"), **options)
    assert judge_number(claim, Measurement(0.62, 0.61, 0.63, 5, 5), "thesis")[0] == verdict


def test_every_comparable_number_has_a_margin():
    comparable = [c for c in CLAIMS if isinstance(c, Number) and not c.incomparable]
    for claim in comparable:
        bare = replace(claim, pick=claim.pick.of("unknown"))
        assert claim.between[1] > bare.between[1], claim


@pytest.mark.parametrize("seeds", [2, 5, 100])
def test_at_the_edge_of_the_margin_each_false_verdict_has_one_chance_in_forty(seeds):
    found = shares(PLAIN.between[1], seeds)
    assert max(found["matches"], found["worse"], found["better"]) < 0.025 + 0.01


@pytest.mark.slow
@pytest.mark.parametrize("truth", [4.98, 5.3])
def test_more_seeds_make_a_true_match_likelier(truth):
    matches = [shares(truth, seeds)["matches"] for seeds in (2, 3, 5, 10, 30, 100)]
    assert matches == sorted(matches)
    assert matches[-1] > 0.99


def test_p_values_are_those_of_the_tests_behind_the_intervals():
    random = np.random.default_rng(0)
    values, x = random.normal(0.5, 1, 8), random.normal(size=30)
    expected = [stats.ttest_1samp(values, bound).pvalue for bound in (0, -3, 2)]
    assert p_value(Finding("", "", ""), over_seeds(values)) == pytest.approx(expected[0])
    within = Finding("", "", "", (-3, 2))
    assert p_value(within, over_seeds(values)) == pytest.approx(max(expected[1:]))
    assert p_value(Finding("", "", ""), over_seeds([1] * 6)) == stats.binomtest(6, 6).pvalue

    fit = correlate(x, x + random.normal(size=30))
    found = Measurement(fit.pearson, fit.low, fit.high, 30, 30, fit.freedom, is_fishers=True)
    z = (math.atanh(fit.pearson) - math.atanh(0.3)) * math.sqrt(27)
    assert p_value(Finding("", "", "", PREDICTS), found) == pytest.approx(2 * stats.norm.sf(abs(z)))


def test_holms_procedure_stops_at_its_first_failure():
    assert holm([0.04, 0.012, 0.016, 0.03]) == [False, True, True, False]


@pytest.mark.slow
def test_of_a_hundred_empty_findings_one_survives_in_at_most_a_twentieth_of_ledgers():
    random, claim = np.random.default_rng(0), Finding("", "", "", plus=[Pick("x")])
    conclusive = survived = 0
    for _ in range(300):
        measurements = map(over_seeds, random.normal(size=(100, 5)))
        entries = with_survival(
            [
                Entry(*[""] * 6, *judge_finding(claim, found), p=p_value(claim, found))
                for found in measurements
            ]
        )
        conclusive += any(entry.survives is not None for entry in entries)
        survived += any(entry.survives for entry in entries)
    assert conclusive > 290
    assert stats.binomtest(survived, 300, 0.05, alternative="greater").pvalue > 0.005


@pytest.mark.parametrize(
    ("pearsons", "verdict"),
    [
        ((0.85, 0.85, 0.35), "supported"),
        ((0.85, 0.85, 0.0), "depends on ε"),
        ((0.85, 0.35, 0.0), "depends on ε"),
        ((0.14, 0.14, 0.14), "contradicted"),  # above 0, and no prediction
    ],
)
def test_a_correlation_is_judged_at_every_threshold(pearsons, verdict):
    claim = STORY.claims[5][0]
    cell = {"method": "finetune", "backbone": "resnet50.a1_in1k", "n": 4, "metric": "separability"}
    sweep = pd.DataFrame(cell | {"epsilon": [0.01, 0.05, 0.2], "pearson": pearsons})
    sweep = sweep.assign(low=sweep["pearson"] - 0.1, high=sweep["pearson"] + 0.1)
    tables = {
        "correlation_sweep": sweep.assign(runs=9, planned=9, diverged=0, freedom=7),
        "cell_runs": pd.DataFrame(),
    }
    made_up = Experiment("subsets", "a", "subsets", "cifar10", [], None, None, _read=tables)
    [entry] = entries_of("subsets", replace(STORY, claims={5: [claim]}, theorems=tuple), [made_up])
    assert (entry.verdict, entry.found.ours) == (verdict, pearsons[1])
    assert entry.over_epsilon == (min(pearsons), max(pearsons))
