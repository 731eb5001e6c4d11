"""What `plan` says of the thesis preset, and what a budget picks from it."""

import json
import math
import re
from collections import defaultdict

import numpy as np
import pytest

from benchmarks.budget import World
from beyondtask.cli import main
from beyondtask.cli.plan import allot
from beyondtask.project import Project
from tests.support import CHECKOUT, DIGITS, project

THESIS = CHECKOUT / "config/thesis.yaml"


@pytest.fixture(scope="module")
def thesis():
    return Project(THESIS)


@pytest.fixture
def plan(capsys):
    def run(*arguments, file=THESIS):
        main(["plan", *arguments, "--configfile", str(file)])
        text = capsys.readouterr().out
        return json.loads(text) if "--json" in arguments else text

    return run


@pytest.mark.slow
def test_the_rows_add_up_to_the_total(plan):
    found = plan("--json")
    for key, total in found["total"].items():
        assert sum(row[key] for row in found["experiments"].values()) == pytest.approx(total)
    assert found["total"]["runs_to_do"] == len({t.folder for t in Project(THESIS).runs("all")})
    assert found["experiments"]["robustness/cifar10"]["runs"] == 2  # not the subsets that it reads


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "runs"),
    [
        ("figure27", 4),
        ("figure31", 2 + 2 * 210),
        ("table4", 40),
        ("figure16", 0),
        ("mixup/cifar10", 300),
    ],
)
def test_a_target_costs_only_the_runs_that_it_shows(target, runs):
    jobs = Project(THESIS).jobs(target)
    assert sum(task.stage == "train" for job in jobs for task in job.tasks) == runs


@pytest.mark.slow
def test_the_hasse_diagrams_cost_under_an_hour(plan):
    total = plan("figure27", "--json")["total"]
    assert total["runs_to_do"] == 4
    assert 0 < total["gpu_hours"] < 1


def test_a_key_can_be_set_on_the_command_line(plan):
    sets = ["mixup.cifar10.seeds=2", "mixup.cifar10.methods.Local Mixup.alpha=[1e-3, 1e-2]"]
    found = plan("mixup/cifar10", "--json", *(f"--set={one}" for one in sets))
    assert found["total"]["runs_to_do"] == 2 * 4
    dotted = project(DIGITS, {"mixup": {"v1.2": {"kind": "line"}}}).path
    found = plan("mixup", "--json", "--set", "mixup.v1.2.epsilons=[1,2,3]", file=dotted)
    assert found["experiments"]["mixup/v1.2"]["runs"] == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "mixup.cifar10.sedes=2"], "unknown key 'sedes'.*'seeds'"),
        (["--set", "seeds"], "KEY=VALUE"),
        (["--set", "name=[a"], "not valid YAML"),
        (["mixup/cifar11"], "unknown target.*mixup/cifar10"),
        (["mixup/line", "--budget", "5"], "no claim that more runs could settle"),
        (["subsets/mnist", "--set", "subsets.mnist.backbones=resnet19"], "timm has no model"),
    ],
)
def test_a_mistake_is_named(arguments, message, plan):
    with pytest.raises(SystemExit, match=message):
        plan(*arguments)


@pytest.mark.parametrize("hours", ["0", "-3", "nan", "inf", "50h"])
def test_a_budget_is_a_positive_number(hours, plan, capsys):
    with pytest.raises(SystemExit):
        plan("--budget", hours)
    assert "a number of hours above 0" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("hours", [0.5, 50, 700])
def test_a_plan_fills_its_budget_and_no_more(hours, plan):
    found = plan("--budget", str(hours), "--json")
    assert 0.9 * hours < found["total"]["gpu_hours"] <= hours
    budget = found["budget"]
    assert all(claim["chance"] >= 0.5 for claim in budget["should_settle"])
    assert any(claim["more_hours"] > 10 for claim in budget["not_reached"])


def test_it_lists_the_claims_of_a_target_with_their_prices(plan):
    text = plan("table2", "--budget", "50")
    likely, unlikely = text.split("Not reached")
    assert re.search(r"\d+% +Table 2: Mixup beats plain training on SVHN", likely)
    assert re.search(r"\d{3}\.\d\d h +Table 2: Local Mixup beats Mixup on CIFAR-10 ", unlikely)
    assert "Table 3" not in text


@pytest.mark.slow
def test_any_budget_keeps_the_recipes_and_the_pairs(thesis):
    bought = [{t.folder for t in allot(thesis, ["all"], h).tasks} for h in (3, 10, 50, 200, 700)]
    for folders in bought:
        seeds = defaultdict(list)
        for one in thesis.experiments:
            for run in one.plan.runs:
                if run.task.folder in folders and run.labels.keys() & {"n", "role"}:
                    assert run.labels.get("n", 4) in (4, 6, 60)
                    if one.study == "mixup" and "seed" in run.labels:
                        seeds[one.name, run.arm].append(run.labels["seed"])
        assert all(own == list(range(len(own))) for own in seeds.values())
    [plain] = [own for (name, arm), own in seeds.items() if name == "cifar10" and "plain" in arm]
    assert len(plain) <= 20


@pytest.mark.slow
def test_without_a_budget_everything_runs_and_what_decides_claims_goes_first():
    planned = Project(THESIS)
    planned.prioritise()
    ranks, jobs = defaultdict(list), planned.jobs("subsets/cifar10")
    for job in jobs:
        for task in job.tasks:
            if task.stage == "train":
                ranks[len(task.settings.get("subset", ()))].append(job.rank)
    assert sum(map(len, ranks.values())) == 2 + 3 * 1002
    assert max(ranks[0]) < min(ranks[4])
    assert max(ranks[4] + ranks[6]) < min(rank for n in (2, 3, 5, 7, 8) for rank in ranks[n])


@pytest.mark.statistics
def test_on_simulated_results_rounds_stay_in_budget_and_beat_an_even_cut():
    world = World("thesis")
    world.draw(0)
    ours, even = world.budgeted(50), world.evenly(50)
    assert 45 < ours.hours <= 50
    assert len(ours.verdicts) > 2 * len(even.verdicts) > 0


@pytest.mark.statistics
def test_a_budget_and_then_none_ends_with_as_many_verdicts_as_none_ever():
    world, counts = World("thesis"), []
    for seed in range(2):
        world.draw(seed)
        full, _ = world.evenly(math.inf), world.budgeted(50)
        counts.append([len(world.finished().verdicts), len(full.verdicts)])
    after_a_budget, with_none = np.sum(counts, 0)
    assert after_a_budget >= 0.98 * with_none


@pytest.mark.slow
def test_fifty_hours_go_to_the_main_results_first_and_to_our_own_questions_last(thesis):
    allotment = allot(thesis, ["all"], 50)
    likely = [claim.matched for claim, chance in allotment.chances.items() if chance >= 0.5]
    main = {
        (matched.claim.source, matched.protocol) for matched in likely if matched.claim.headline
    }
    assert {("Table 2", "corrected"), ("Table 8", "released"), ("Table 9", "corrected")} <= main
    matched_claims = [purchase.matched for purchase in allotment.purchases]
    assert sorted(matched_claims, key=lambda matched: not matched.of_thesis) == matched_claims


@pytest.mark.slow
def test_the_plan_of_a_budget_opens_with_one_screen_on_the_main_results(plan):
    screen = plan("--budget", "50").splitlines()[:24]
    assert screen[0].startswith("The budget is 50 GPU-hours")
    assert "" in screen[screen.index("") + 1 :]  # its table has ended
    assert max(map(len, screen[: screen.index("", 8)])) <= 100
    assert any(re.match(r" +\d+\.\d\d h +\d+% +Table 8: On CIFAR-FS", line) for line in screen)
