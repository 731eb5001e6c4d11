"""A seed that diverges counts against its method: in verdicts, bold face, choices and answers."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beyondtask.analysis.choice import chosen_by
from beyondtask.claims.ranks import median_interval, sign_test
from beyondtask.claims.verdicts import Measurement, judge_finding
from beyondtask.report.page import measured
from beyondtask.studies.story import ABOVE_ZERO, Finding, Pick
from beyondtask.studies.subsets.analysis.choice_tables import lead_answers
from tests.report.test_verdicts import ledger

TEN = 29 + np.linspace(0, 1, 10)
BEATS_MIXUP = "Local Mixup beats Mixup on CIFAR-100"


def losing(errors, count):
    return [None] * count + list(errors[count:])


def table(name):
    return pd.read_csv(f"results/thesis/tables/mixup/a/{name}.csv")


@pytest.mark.parametrize(
    ("lost", "verdict", "number"),
    [
        (1, "supported", "better"),
        (7, "inconclusive", "inconclusive"),
        (10, "contradicted", "worse"),
    ],
)
def test_a_method_that_wins_whenever_it_survives(lost, verdict, number):
    local = losing(TEN[::-1] - 10, lost)
    found = ledger({"plain": TEN + 1, "mixup": TEN, "local": local}, seeds=10)
    entry = found[BEATS_MIXUP]
    assert (entry.verdict, entry.row()["diverged"], entry.found.runs) == (verdict, lost, 10 - lost)
    assert f"Local Mixup, α = 0.003 diverged in {lost} of 10 seeds" in entry.note
    assert measured(entry)[0].endswith(f"diverged in {lost} of 10")
    assert found["CIFAR-100 error (%), Local Mixup"].verdict == number


def test_a_rival_that_diverges_loses_those_seeds():
    found = ledger({"plain": TEN, "mixup": losing(TEN + 1, 8), "local": TEN}, seeds=10)
    assert found[BEATS_MIXUP].verdict == "supported"
    assert found["Mixup beats plain training on CIFAR-100"].verdict == "contradicted"


def test_the_best_mean_of_a_few_survivors_is_neither_bold_nor_the_answer():
    errors = np.array([20.0, 21, *range(40, 50)])
    local = [22, 23, *[None] * 10]  # worse on both of its seeds, with the lowest mean
    ledger({"plain": errors + 1, "mixup": errors, "local": local}, seeds=12)
    [answer] = table("answers")["answer"]
    assert answer.startswith("On held-out data, Mixup (error (%) 40.5) is clearly ahead of plain.")
    assert "Local Mixup, α = 0.003 diverged in 10 of 12 seeds" in answer
    with Path("results/thesis/tables/mixup/a/errors.md").open() as file:
        rows = {line.split("|")[1].strip(): line for line in file if line.startswith("|")}
    assert [name for name, line in rows.items() if "**" in line] == ["Mixup"]
    assert "diverged in 10 of 12" in rows["Local Mixup, α = 0.003"]


def test_a_value_that_diverged_is_not_chosen_over_one_that_has_only_fewer_runs():
    seeds = pd.DataFrame({"value": [1] * 4 + [2] * 4, "diverged": [0, 0, 0, 1, 0, 0, 0, 0]})
    seeds = seeds.assign(method="m", parameter="alpha", role="local")
    merit = pd.Series([9, 9, 9, math.nan, 1, 1, math.nan, math.nan])
    assert set(seeds["value"][chosen_by(merit, seeds)]) == {2}


def test_picked_subsets_of_which_some_diverged_are_not_called_better():
    row = {"measure": "probe_accuracy", "score": "leep", "ranked_by": "", "classes": "", "n": 3}
    row |= {"method": "scratch", "picked": 9, "random": 1, "lead": 8, "lead_low": 7, "lead_high": 9}
    whole, cut = lead_answers(pd.DataFrame(row | {"runs": 8, "diverged": [0, 2]}))
    assert "is better than" in whole
    assert cut.endswith("cannot be compared with a random subset: their runs diverged in 2 of 10.")


@given(st.lists(st.floats(-9, 9).filter(bool), min_size=1, max_size=30), st.floats(0.001, 0.3))
def test_the_interval_and_the_p_value_are_those_of_the_sign_test(values, level):
    seeds = [(value, value) for value in values]
    p = stats.binomtest(sum(value > 0 for value in values), len(values)).pvalue
    median, low, high = median_interval(seeds, level)
    assert sign_test(seeds, ABOVE_ZERO) == pytest.approx(p)
    assert median == pytest.approx(np.median(values))
    if not math.isclose(p, level):
        assert (low > 0 or high < 0) == (p < level)


def test_a_method_that_loses_its_bad_seeds_is_found_better_no_more_often_than_by_chance():
    random, verdicts, claim = (
        np.random.default_rng(0),
        Counter(),
        Finding("", "", "", plus=[Pick("")]),
    )
    for leads in random.normal(size=(2000, 12)):
        seeds = [(lead, lead) if lead > -0.3 else (-math.inf, -math.inf) for lead in leads]
        found = Measurement(*median_interval(seeds, 0.05), 12, 12, ranked=seeds)
        verdicts[judge_finding(claim, found)[0]] += 1
    assert 0 < verdicts["supported"] / 2000 <= 0.03
