"""A budget, and the status of a workflow, through the command."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from beyondtask.claims.budget.spending import Spending
from beyondtask.cli import campaign
from beyondtask.cli.curves import curves
from beyondtask.cli.status import Survey
from beyondtask.errors import InputError
from beyondtask.pipeline import heartbeat
from beyondtask.studies.mixup.classification import job
from tests.support import DIGITS, beyondtask, command, project, run_jobs

SPIRALS = {"kind": "spirals", "noise": "released", "epsilons": [1, 3], "epochs": 2}
IMAGES = {"kind": "classification", "dataset": "data", "width": 2, "seeds": 1}


def mixup(experiment):
    return project(DIGITS, {"subsets": None, "mixup": {"a": experiment}})


def records():
    return {path: path.read_bytes() for path in Path("results/runs").glob("*/*/record.json")}


@pytest.mark.slow
def test_a_budget_is_spent_in_rounds_and_extended_with_nothing_repeated():
    mixup(SPIRALS | {"seeds": 4, "stack": 4})
    folder, flags = Path("results/tiny"), ["--cores", "2", "--quiet", "rules"]
    beyondtask("run", "--budget", "1", "--dry-run", *flags)
    assert not records()
    assert not Spending.read(folder).claims
    said = beyondtask("run", "--budget", "1", *flags)
    first, spending = records(), Spending.read(folder)
    assert len(first) == 4
    assert f"{len(spending.settled)} of 4 claims are settled; no further run" in said
    assert 0 < len(spending.settled) < 4
    assert spending.spent(["mixup/a"]) > sum(
        json.loads(r)["provenance"]["seconds"] for r in first.values()
    )
    claims = pd.read_csv(folder / "claims.csv").query("source == 'Figure 17' and runs > 0")
    assert claims["note"].str.contains("Under the budget").all()
    assert 'id="budget"' in (folder / "report.html").read_text()

    mixup(SPIRALS | {"seeds": 8, "stack": 4})
    spending.rounds[0]["seconds"]["mixup/a"] += 3600  # as if it had cost the whole budget
    spending.write(folder)
    assert json.loads(beyondtask("plan", "--budget", "1", "--json"))["total"]["runs_to_do"] == 0
    budget = json.loads(beyondtask("plan", "--budget", "2", "--json"))["budget"]
    open_claims = [*budget["should_settle"], *budget["not_reached"]]
    assert spending.settled.isdisjoint(claim["claim"] for claim in open_claims)
    beyondtask("run", "--budget", "2", *flags)
    assert first.items() < records().items()
    assert spending.settled <= Spending.read(folder).settled


# Stands for a round that costs far more than was foreseen, and says so when it is told to stop.
OVERSPENDING = """
import pathlib, signal, sys, time
from beyondtask.claims.budget.spending import Spending
folder = pathlib.Path("results/tiny")
if not (spending := Spending.read(folder)).rounds:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(pathlib.Path("stopped").touch() or 1))
    spending.rounds.append({"seconds": {"mixup/a": 7200}, "settled": 0})
    spending.write(folder)
    time.sleep(100)
"""


def test_a_round_that_passes_the_budget_is_told_to_submit_no_more(monkeypatch, capsys):
    monkeypatch.setattr(campaign, "WATCH_SECONDS", 0.1)
    monkeypatch.setenv("PYTHONPATH", command()["env"]["PYTHONPATH"])
    planned = partial(mixup, SPIRALS | {"seeds": 4})
    assert (
        campaign.Campaign(planned, ["all"], 1, lambda _: [sys.executable, "-c", OVERSPENDING]).run()
        == 0
    )
    assert Path("stopped").exists()
    assert "2 of 1 CPU-hours are spent" in capsys.readouterr().err


@pytest.mark.slow
def test_two_targets_in_one_command_share_their_tables():
    experiment = SPIRALS | {"epochs": 1, "seeds": 2, "reproduces": ["figure16", "figure17"]}
    mixup(experiment)
    said = beyondtask("run", "figure16", "mixup/a", "--set", "mixup.a.epsilons=1", "--dry-run")
    assert said.count("mixup_tables: mixup/a") == 1
    assert "spirals, 3 run(s)" in said


@pytest.mark.slow
def test_a_run_is_seen_while_it_trains_and_after_it_is_killed():
    planned = mixup(IMAGES | {"methods": {"Mixup": "complete"}, "recipe": {"epochs": 100_000}})
    [task] = planned.runs("all")
    [training] = [one for one in planned.jobs("all") if task in one.tasks]
    run_jobs(training.needs)
    training.spec.write()
    beat = "from beyondtask.pipeline import execute, heartbeat\n"
    beat += "heartbeat.BEAT_SECONDS = 0.2; execute.main()"
    start = command()
    process = subprocess.Popen([start["args"][0], "-c", beat, training.spec.path], env=start["env"])
    try:
        while len(Survey(planned, ["all"]).runs[0].history) < 2:
            assert process.poll() is None
            time.sleep(0.2)
        said = beyondtask("status", "--curves")
    finally:
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    assert said.splitlines()[2].split()[:6] == ["mixup/a", "0", "1", "0", "0", "0"]
    assert "mixup/a, method Mixup, seed 0: epoch " in said
    assert " of 100000, loss " in said
    assert Path("results/tiny/curves.png").exists()
    log = training.spec.path.with_suffix(".log")
    assert "mixup/a, method Mixup, seed 0: epoch 1, loss" in log.read_text()
    survey = Survey(planned, ["all"])
    assert f"{heartbeat.KILLED}\n    log: {log}" in survey.as_text()
    [line] = curves(survey.runs).axes[0].lines
    assert list(line.get_ydata()) == [row["loss"] for row in survey.runs[0].history]


def test_failed_and_diverged_runs_are_named_with_their_causes(monkeypatch, caplog):
    recipe, build = {"epochs": 1, "learning_rate": 1e30, "warmup": 0}, job.build
    experiment = IMAGES | {"methods": {"plain": "none"}, "seeds": 2, "recipe": recipe}

    def fails_at_seed_1(work):
        if work.task.settings["seed"] == 1:
            raise InputError("planted")
        return build(work)

    monkeypatch.setattr(job, "build", fails_at_seed_1)
    with pytest.raises(InputError):
        run_jobs(mixup(experiment).jobs("all"))
    announced = "diverged, which counts against its method: mixup/a, method plain, seed 0"
    assert announced in caplog.text
    assert announced in Path("results/jobs/diverged.log").read_text()
    text = Survey(mixup(experiment | {"seeds": 3}), ["all"]).as_text()
    assert text.splitlines()[2].split()[:6] == ["mixup/a", "0", "0", "1", "1", "1"]
    assert "Diverged:\n  mixup/a, method plain, seed 0" in text
    assert (
        "mixup/a, method plain, seed 1: planted\n    log: results/jobs/mixup_classification/a/"
        in text
    )


def test_a_job_on_another_host_is_taken_for_dead_once_it_is_silent():
    def heard(seconds_ago):
        return heartbeat.Heartbeat([[0, time.time() - seconds_ago]], host="another")

    assert [heard(seconds).is_alive for seconds in (30, 300)] == [True, False]
