"""Kills, cut files and hostile configurations: each gets its cause, and nothing is lost."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from beyondtask.cluster import controllers
from beyondtask.cluster.queue import Queued
from beyondtask.errors import InputError
from beyondtask.pipeline import execute
from beyondtask.project import Project
from beyondtask.store.records import write_json
from beyondtask.training import checkpoints
from tests.support import DIGITS, beyondtask, command, project, run_jobs, tinted_photos, write_files

LINE = {"kind": "line", "steps": 10, "seeds": 1, "epsilons": [1]}
ENDLESS = {"kind": "classification", "dataset": "data", "width": 2, "seeds": 1}
ENDLESS |= {"methods": {"plain": "none"}, "recipe": {"epochs": 100_000}}


def mixup(experiment, **compute):
    top = {"subsets": None, "mixup": {"a": experiment}}
    return project(DIGITS, top | {"compute": {"device": "cpu", "threads": 1} | compute})


def cut(path):
    Path(path).write_bytes(Path(path).read_bytes()[:20])


@pytest.mark.slow
def test_derived_files_are_made_again_and_damaged_runs_are_all_named():
    run_jobs(mixup(LINE).jobs("all"), skip=(), report=True)
    for path, rules in {
        "report.html": {"ledger"},
        "claims.csv": {"ledger"},
        "figures/mixup/a/functions.png": {"figures", "ledger"},
        "tables/mixup/a/runs.csv": {"tables", "figures", "ledger"},
        "tables/mixup/a/record.json": {"tables", "figures", "ledger"},
    }.items():
        whole = (file := Path("results/tiny", path)).read_bytes()
        cut(file)
        assert {job.spec.rule for job in mixup(LINE).jobs("all")} == rules
        file.write_bytes(whole)
    assert mixup(LINE).jobs("all") == []

    local, whole = (task.folder for task in mixup(LINE).runs("all"))
    (local / "record.json").write_text("")
    assert mixup(LINE | {"epsilons": [3]}).forecast(["all"])  # which does not need that one
    cut(whole / "epochs.csv")
    with pytest.raises(
        InputError, match=f"(?s)delete {local} and.*epochs.csv is truncated.*{whole}"
    ):
        mixup(LINE).jobs("all")


def test_a_card_with_a_renamed_key_is_named():
    dataset = {"kind": "images", "source": write_files("photos", tinted_photos(each=3))}
    project(dataset)
    [card] = Path("results/runs/cards").iterdir()
    card.write_text(card.read_text().replace('"complete"', '"whole"'))
    with pytest.raises(InputError, match=f"delete {card} and run again"):
        project(dataset)


def test_a_full_disk_at_a_checkpoint_is_one_line(monkeypatch, caplog):
    def fill(tensors, *_, **__):
        Path("/dev/full").write_bytes(b"checkpoint")

    monkeypatch.setattr(checkpoints, "save_file", fill)
    [job] = [j for j in mixup(ENDLESS, checkpoint_seconds=0).jobs("all") if j.spec.rule == "train"]
    run_jobs(job.needs)
    job.spec.write()
    monkeypatch.setattr(sys, "argv", ["execute", str(job.spec.path)])
    monkeypatch.setattr(execute.faulthandler, "enable", lambda _: None)
    with pytest.raises(SystemExit):
        execute.main()
    assert "No space left on device. Free some space. Finished runs and check" in caplog.text
    assert "Traceback" not in caplog.text


def training_process(process):
    """Once it has ended an epoch."""
    while not any(
        "epoch 1," in log.read_text()
        for log in Path("results/jobs/mixup_classification").rglob("*.log")
    ):
        assert process.poll() is None
        time.sleep(0.2)
    [heartbeat] = Path("results/jobs/mixup_classification").rglob("*.pulse")
    return json.loads(heartbeat.read_text())["process"]


@pytest.mark.slow
def test_a_kill_a_crash_and_ctrl_c_each_leave_a_workflow_that_carries_on():
    planned = mixup(ENDLESS)
    run_jobs(planned.planner.jobs_for([planned.datasets["data"].prepared]))
    said = {}
    for number in (signal.SIGKILL, signal.SIGSEGV, signal.SIGINT):
        for log in Path("results/jobs/mixup_classification").rglob("*.log"):
            log.unlink()
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(
            **command("run", "mixup"), **output, start_new_session=True
        ) as process:
            try:
                job = training_process(process)
                os.kill(job if number == signal.SIGSEGV else -process.pid, number)
                said[number] = process.communicate(timeout=120)[0]
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        assert any(Path(".snakemake/locks").glob("*")) == (number == signal.SIGKILL)
        if number == signal.SIGSEGV:
            assert (
                "Segmentation fault"
                in next(Path("results/jobs/mixup_classification").rglob("*.log")).read_text()
            )
    assert "ended without a word" in said[signal.SIGSEGV][-900:]
    assert "Finished runs and checkpoints are kept" in said[signal.SIGINT]
    assert "Traceback" not in said[signal.SIGINT]


def test_a_controller_on_another_machine_counts_as_running_unless_slurm_knows_better(monkeypatch):
    other = {"host": "login2", "process": 7, "started": 0}
    write_json(controllers.FOLDER / "a.json", other | {"slurm_job": None})
    assert controllers.running()[0].startswith("process 7 on login2")
    assert not controllers.have_all_died()
    write_json(controllers.FOLDER / "a.json", other | {"slurm_job": "9"})
    for listed, is_gone in (
        (None, False),
        ({"9": Queued("9", "RUNNING", "", "")}, False),
        ({}, True),
    ):
        monkeypatch.setattr(controllers.queue, "listed", lambda listed=listed: listed)
        assert controllers.have_all_died() == is_gone


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (BOMB, "200,000 values"),
        ("name: &a [*a]", "200,000 values"),
        ("name: " + "[" * 5000, "30 deep"),
        ("name: a\n#" + "x" * 3_000_000, "2 MB"),
        (f"name: a\nmixup: {{a: {{kind: spirals, epochs: {10**400}}}}}", "`epochs` is over 1,000,"),
    ],
    ids=["aliases", "a loop", "brackets", "size", "number"],
)
def test_a_configuration_past_a_limit_is_refused(text, limit):
    Path("c.yaml").write_text(text)
    with pytest.raises(InputError, match=limit):
        Project(Path("c.yaml"))


@pytest.mark.slow
def test_a_dotted_key_under_config_is_applied():
    mixup(LINE)
    assert "mixup/a, line, 4 run(s)" in beyondtask(
        "run", "-n", "--config", "mixup.a.epsilons=[1,2,3]"
    )
