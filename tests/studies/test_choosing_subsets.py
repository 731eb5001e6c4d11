"""Which classes to train on: the ranking over splits, rival scores, and what a pick is worth."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beyondtask.errors import InputError
from beyondtask.methods.pairs import all_pairs
from beyondtask.methods.transferability import h_score, leep, log_me
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.studies.subsets.analysis.choice_tables import lead_over
from beyondtask.studies.subsets.analysis.ranking_tables import over_splits
from beyondtask.studies.subsets.rates import load_rates
from beyondtask.studies.subsets.scoring import class_probabilities
from tests.own_code import MINE
from tests.support import (
    DIGITS,
    TINY_SCRATCH,
    configuration,
    random_weights,
    run_jobs,
    table,
    write_configuration,
)


def project(dataset=None, records_only=False, **experiment):
    """The usual one takes `top` for the top level."""
    values = configuration(dataset)
    values["subsets"]["first"] |= experiment
    return Project(write_configuration(values), records_only=records_only)


def flowers(**columns):
    random, labels = np.random.RandomState(0), np.arange(240) % 6
    rows = pd.DataFrame(random.randn(240, 4) + 2 * random.randn(6, 4)[labels]).add_prefix("x")
    rows.assign(kind=np.array(list("abcdef"))[labels], **columns).to_csv("rows.csv", index=False)
    return {"kind": "table", "source": "rows.csv", "label": "kind"}


@pytest.mark.slow
def test_a_users_subsets_are_ranked_over_splits_by_name_with_a_warning(drawn):
    planned = project(flowers(), sizes=[3])
    assert "only 8 held-out sample(s), and it takes 37" in planned.notes()[0]
    run_jobs(planned.jobs("subsets"), skip=())
    rates = [load_rates(Stored.open(task.folder)) for task in planned.runs("all")]
    assert len({positives.tobytes() for positives, _ in rates}) == 20
    assert all(list(totals) == [8] * 6 for _, totals in rates)

    def separability(positives, subset):
        rows = [at for at, pair in enumerate(combinations("abcdef", 2)) if set(pair) <= set(subset)]
        shares = positives[rows] / 8
        errors = [(1 - abs(shares[:, a] - shares[:, b])) / 2 for a, b in combinations(range(6), 2)]
        return sum(min(of_heads) < 0.05 for of_heads in errors)

    ranking = table("ranking")
    expected = [np.mean([separability(p, name) for p, _ in rates]) for name in ranking["classes"]]
    assert list(ranking["separability"]) == pytest.approx(sorted(expected, reverse=True))
    assert ranking["chance_best"].sum() == pytest.approx(1, abs=1e-4)
    assert 0 < ranking["chance_best"].max() < 1
    names = [label.get_text() for label in drawn["ranking_none_3"].axes[0].get_yticklabels()]
    assert names == list(ranking["classes"][:10].str.replace("|", ", "))
    assert "its chance of being the best is" in table("answers")["answer"][0]


def test_a_split_that_came_with_the_data_is_not_redrawn_unasked_and_the_answer_says_so():
    planned = project(flowers(split=["train"] * 180 + ["test"] * 60), epsilon=0.2)
    assert planned.notes() == []
    run_jobs(planned.jobs("subsets"))
    assert len(planned.runs("all")) == 1
    assert table("ranking")["chance_best"].isna().all()
    assert "That is on one split" in table("answers")["answer"][0]


def test_the_interval_over_splits_does_not_vanish_and_ties_share_the_best():
    found = over_splits(np.array([[3.0, 3, 1], [5, 2, 1]] * 5000), held_out_ratio=0.25)
    assert list(found["chance_best"]) == [0.75, 0.25, 0]
    assert list(found["worst_rank"]) == [1, 2, 3]
    assert found["high"][0] - 4 == pytest.approx(1.96 * 0.5, rel=1e-3)


def test_a_pick_that_is_no_better_than_chance_leads_clearly_one_time_in_twenty():
    draws = np.random.RandomState(0).randn(4000, 7)
    ends = np.array([lead_over(row[:1], row[1:])[1:] for row in draws])
    assert ((ends[:, 0] > 0) | (ends[:, 1] < 0)).mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.slow
def test_top_and_named_subsets_are_trained_and_set_against_random_ones(mine, drawn):
    mine(MINE)
    scores = [
        "separability",
        "log_me",
        "h_score",
        "leep",
        {"score": "mine:spread", "options": {"sign": -1}},
    ]
    settings = {"train": "scratch", "top": 1, "sample": 5, "named": [["7", "1", "4"]], "sizes": [3]}
    scratch = {key: value for key, value in TINY_SCRATCH.items() if key != "width"}
    planned = project(scores=scores, scratch=scratch, model="mine:small", **settings)
    run_jobs(planned.jobs("subsets"), skip=())
    scored, trained, leads = table("scores"), table("left_out"), table("leads")
    assert scored.groupby("score").size().tolist() == [120] * 5
    best = scored.groupby("score").head(1).set_index("score")
    assert (best["value"] == scored.groupby("score")["value"].max()[best.index]).all()
    top = trained[trained["picked"] == "top"].set_index("score")
    assert top["classes"].to_dict() == best["classes"].to_dict()
    assert list(trained.query("picked == 'named'")["classes"]) == ["1|4|7"]
    assert len(table("separability")) == 5  # only the random ones enter the correlations

    features = Stored.open(planned.runs("all")[0].inputs["features"].folder)
    x, y, (mean, scale) = (
        np.load(features.file(f"{name}.npy"))
        for name in ("train_features", "train_labels", "standardisation")
    )
    own = best.loc["mine:spread"]
    rows = np.isin(y, list(map(int, own["classes"].split("|"))))
    assert own["value"] == pytest.approx(-((x - mean) / scale)[rows].var(0, ddof=1).sum(), rel=1e-4)

    random = trained[trained["picked"] == "random"]
    [row] = leads.query("score == 'leep' and measure == 'probe_accuracy'").itertuples()
    expected = top.loc["leep", "probe_accuracy"] - random["probe_accuracy"].mean()
    assert row.lead == pytest.approx(expected, abs=1e-3)
    values = scored.query("score == 'leep'").set_index("classes")["value"][random["classes"]]
    assert row.pearson == pytest.approx(
        stats.pearsonr(values, random["probe_accuracy"])[0], abs=1e-3
    )
    assert trained["probe_accuracy"].min() > 2 * 100 / 7
    assert len(drawn["leads_scratch_3"].axes[0].get_yticklabels()) == 6


def test_no_score_sees_a_held_out_sample():
    found = []
    for held_out in (10, 20):
        planned = project(DIGITS | {"test_per_class": held_out}, scores=["separability", "leep"])
        run_jobs(planned.jobs("subsets"))
        found.append(table("scores"))
    pd.testing.assert_frame_equal(*found)


@pytest.mark.slow
def test_a_fine_tuned_pick_is_measured_before_and_after_and_shows_as_missing_until_then(drawn):
    settings = {"backbones": [random_weights()], "input_size": 16, "train": "finetune", "top": 1}
    settings |= {"sample": 2, "finetune": {"epochs": 1, "learning_rate": 1e-12}}
    run_jobs(project(backbones=settings["backbones"], input_size=16).jobs("subsets"))
    run_jobs(project(records_only=True, **settings).jobs("subsets"), skip=())
    assert list(table("left_out")["runs"]) == [0] * 3
    run_jobs(project(**settings).jobs("subsets"))
    trained = table("left_out")
    assert list(trained["runs"]) == [1] * 3
    assert trained["few_shot_gain"].abs().max() < 0.1 < trained["few_shot_accuracy"].min()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"top": 2}, "top: it says what to train"),
        ({"train": "scratch", "named": [["1", "sevn"]]}, "named: unknown class 'sevn'"),
        ({"train": "scratch", "named": [["1", "2"], ["2", "1"]]}, "two lists have the same"),
        ({"train": "scratch", "top": 1, "sizes": [9]}, "at most 8 of the 10, not 9"),
        ({"train": "scratch", "top": 46}, "top: it is more than the 45 `candidates`"),
        ({"scores": "logme"}, "the nearest valid choice is 'log_me'"),
        ({"model": "lenet5"}, "model: it is for `train: scratch`"),
    ],
)
def test_mistakes_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        project(**settings)


def test_named_subsets_alone_are_trained_when_nothing_else_is_asked_for():
    planned = project(train="scratch", named=[["3", "1"]], scratch=TINY_SCRATCH)
    assert [task.settings.get("subset") for task in planned.runs("all")] == [None, (1, 3)]
    run_jobs(planned.jobs("subsets"))
    assert list(table("left_out")["classes"]) == ["1|3"]


@given(st.integers(0, 999), st.integers(2, 5), st.integers(2, 4))
def test_leep_is_the_likelihood_of_the_expected_empirical_predictor(seed, sources, classes):
    random = np.random.RandomState(seed)
    chances, labels = random.dirichlet(np.ones(sources), 30), 7 * (np.arange(30) % classes) - 7
    total = 0
    for row, label in zip(chances, labels, strict=True):
        given_source = [
            chances[labels == label, z].sum() / chances[:, z].sum() for z in range(sources)
        ]
        total += np.log(np.dot(given_source, row))
    assert leep(chances, labels) == pytest.approx(total / 30)


@given(st.integers(0, 999), st.integers(2, 5))
def test_pairwise_coupling_recovers_the_probabilities_that_its_heads_came_from(seed, size):
    logits = torch.randn(6, size, generator=torch.Generator().manual_seed(seed))
    first, second = all_pairs(size).T
    found = class_probabilities(logits[:, second] - logits[:, first], size)
    torch.testing.assert_close(found, logits.softmax(1))


@pytest.mark.parametrize("score", [h_score, log_me, leep])
def test_the_public_scores_take_arrays_and_refuse_what_is_not_samples(score):
    x, y = np.random.RandomState(0).dirichlet(np.ones(3), 20), np.arange(20) % 2
    assert score(x, y) == pytest.approx(score(torch.tensor(x), torch.tensor(5 - y)))
    with pytest.raises(ValueError, match="must be finite"):
        score(x * np.nan, y)
    with pytest.raises(ValueError, match="take the softmax"):
        leep(x - 1, y)
