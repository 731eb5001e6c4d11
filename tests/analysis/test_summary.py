import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beyondtask.analysis.intervals import mean_interval
from beyondtask.analysis.paper import Paper
from beyondtask.analysis.summary import Minus, summarise


def seeds_of(measure="error", **methods):
    rows = [
        {"method": method, "seed": seed, measure: value, "planned": 1, "diverged": 0}
        for method, values in methods.items()
        for seed, value in enumerate(values)
    ]
    return pd.DataFrame(rows)


def test_a_mean_has_students_interval():
    values = [4.0, 4.5, 3.9, 5.2]
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert mean_interval(values) == pytest.approx((4.4, *expected))
    assert mean_interval([3]) == pytest.approx((3, math.nan, math.nan), nan_ok=True)
    assert np.isnan(mean_interval([])).all()


@pytest.mark.slow
@given(seed=st.integers(0, 999), count=st.integers(1, 6))
def test_a_summary_equals_a_loop_over_its_cells(seed, count):
    random = np.random.default_rng(seed)
    values = np.where(
        random.random((2, 3, count)) < 0.25, np.nan, random.normal(size=(2, 3, count))
    )
    levels = [math.nan, 0.5]  # a setting that some methods lack is a key like any other
    seeds = pd.concat(
        [
            seeds_of("x", a=a, b=b, c=c).assign(level=at)
            for at, (a, b, c) in zip(levels, values, strict=True)
        ],
        ignore_index=True,
    )
    beside = {"minus_b": Minus(seeds["method"] == "b", ["level"]), "double": 2 * seeds["x"]}
    table = summarise(seeds, ["level", "method"], "x", beside)
    assert table["method"].tolist() == list("abcabc")
    for row, (level, method) in zip(table.to_dict("records"), np.ndindex(2, 3), strict=True):
        own, gaps = values[level, method], values[level, method] - values[level, 1]
        own, gaps = own[~np.isnan(own)], gaps[~np.isnan(gaps)] if method != 1 else []
        expected = [
            *mean_interval(own),
            *mean_interval(gaps),
            2 * mean_interval(own)[0],
            len(own),
            count,
            0,
        ]
        assert list(row.values())[2:-1] == pytest.approx(expected, nan_ok=True)
        listed = [float(v) for v in row["by_seed"].split("|")] if pd.notna(row["by_seed"]) else []
        assert listed == pytest.approx(own if len(own) in (2, 3) else [], rel=1e-5)


def test_an_interval_stays_within_what_its_quantity_can_be():
    seeds = seeds_of(a=[0.1, 0.3]).assign(pearson=[0.5, 0.8])
    table = summarise(seeds, ["method"], ["error", "pearson"])
    assert table[["low", "high"]].to_numpy().ravel() == pytest.approx(
        [0, mean_interval([0.1, 0.3])[2], -1, 1]
    )


def typeset(measure="error", **methods):
    table = summarise(seeds_of(measure, **methods), ["method"], measure)
    return Paper(table, {"method": "method"}, {measure: measure}).typeset()


def test_a_paper_has_a_mean_and_its_half_width_with_the_best_in_bold():
    methods = {"plain": [4.968, 4.98, 4.992], "Mixup": [4.1, 4.13, 4.16]}
    lines = typeset(**methods).latex().replace(r"\ensuremath{\pm}", "±").splitlines()
    assert lines[4:6] == [r"plain & 4.980 ± 0.030 \\", r"Mixup & \textbf{4.130 ± 0.075} \\"]
    assert "Each row rests on 3 runs. Intervals are 95" in lines[-1]
    assert "| plain | **4.980 ± 0.030** |" in typeset("accuracy", **methods).markdown()
    assert not typeset("entropy", **methods).bold


def test_a_trivial_baseline_does_not_round_single_runs_away():
    found = typeset(plain=[0.65], Mixup=[0.72], majority=[88.65])
    assert [row[1] for row in found.rows] == ["0.650", "0.720", "88.650"]
    mostly_zero = typeset(a=[0.0], b=[0.0], c=[0.43])
    assert [row[1] for row in mostly_zero.rows] == ["0.000", "0.000", "0.430"]


def test_a_paper_says_which_rows_lack_runs_and_never_halves_an_interval_that_was_cut():
    found = typeset(a=[10, 90, math.nan], b=[math.nan] * 3, c=[5, math.nan, math.nan])
    assert found.rows == [
        ["a", "50.0 [0.0, 100.0]", "2 of 3"],
        ["b", "", "0 of 3"],
        ["c", "5.0", "1 of 3"],
    ]
