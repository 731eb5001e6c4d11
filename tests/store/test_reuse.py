"""Accepted edits, and runs merged from elsewhere."""

import contextlib
import shutil
from pathlib import Path

import pytest

from beyondtask.cli import main
from beyondtask.errors import InputError
from beyondtask.pipeline import execute
from beyondtask.planner import tasks
from beyondtask.store import accepted, fingerprints
from beyondtask.store.records import Stored
from tests.support import TINY_SCRATCH, project, republish, run_jobs, table

SWEEP = {"train": ["scratch"], "sample": 1, "scratch": TINY_SCRATCH}
LOOP = "beyondtask.training.loop"


@pytest.fixture
def set_version(monkeypatch):
    """Pretend that the training loop's source has this digest, or None for the shipped one."""
    real = fingerprints._read

    def forget():
        for cached in (fingerprints.code_of, tasks._edits, tasks._fingerprint):
            cached.cache_clear()

    def pretend(version):
        def read(module, package):
            found, imported = real(module, package)
            return version if version and module == LOOP else found, imported

        monkeypatch.setattr(fingerprints, "_read", read)
        forget()

    yield pretend
    forget()


def to_train(**changes):
    planned = project(**SWEEP | changes)
    return [task for job in planned.planner.jobs_for(planned.runs("all")) for task in job.tasks]


@pytest.mark.slow
def test_an_edit_on_top_of_another_is_accepted_as_the_version_that_the_user_names(set_version):
    for version in (None, "first"):
        set_version(version)
        run_jobs(project(**SWEEP).jobs("subsets"))
    set_version("second")
    with pytest.raises(InputError, match=r"several versions.*(first|released) \(1 result.*--as"):
        accepted.accept([LOOP])
    with pytest.raises(InputError, match="no stored result was made by version 'frist'"):
        accepted.accept([LOOP], "frist")
    assert len(to_train()) == 1
    main(["accept", LOOP, "--as", "first"])
    planned = project(**SWEEP)
    assert planned.planner.stored(planned.runs("all")[1]).record["edits"] == {LOOP: "first"}


def test_runs_made_before_and_after_an_accepted_edit_all_count(set_version):
    run_jobs(project(**SWEEP).jobs("subsets"))
    set_version("edited")
    planned = project(**SWEEP, seeds=2)
    run_jobs(planned.planner.jobs_for(planned.runs("all")[2:]))
    [said] = accepted.accept([LOOP])
    for version in ("edited", None):
        set_version(version)
        assert to_train(seeds=2) == []
    Path(said.rpartition("delete ")[2].removesuffix(".")).unlink()
    assert len(to_train(seeds=2)) == 1


def test_a_checkpoint_survives_an_accepted_edit_and_no_other(set_version):
    def continued():
        planned = project(**SWEEP)
        return planned.planner.jobs_for(planned.runs("all")[1:])[0].spec.tasks[0]

    before = continued()
    before.checkpoint.parent.mkdir(parents=True)
    before.checkpoint.touch()
    set_version("edited")
    assert before.checkpoint not in continued().checkpoints.values()
    accepted.accept([LOOP])
    assert before.checkpoint in continued().checkpoints.values()


def test_a_mistyped_or_unedited_module_accepts_nothing(set_version):
    assert "no edit" in accepted.accept(["training/loop.py"])[0]
    set_version("edited")
    with pytest.raises(InputError, match=f"nearest valid choice is '{LOOP}'"):
        accepted.accept([LOOP, "training.lop"])
    assert not Path("results").exists()


@pytest.mark.slow
def test_runs_of_two_machines_merge_by_copying_and_their_tables_say_so(monkeypatch):
    run_jobs(project(**SWEEP).jobs("all"))
    assert "mixed" not in table("table11")
    Path("theirs").mkdir()
    with contextlib.chdir("theirs"), monkeypatch.context() as patch:
        patch.setattr(execute, "cpu_name", lambda threads: "GPU Theirs_1")
        planned = project(**SWEEP, seeds=2)
        run_jobs(planned.planner.jobs_for(planned.runs("all")[2:]))
        stored = Stored.open(planned.runs("all")[2].folder)
        stored.record["provenance"]["precision"] = "bfloat16"
        republish(stored)
    shutil.copytree("theirs/results/runs", "results/runs", dirs_exist_ok=True)

    assert to_train(seeds=2) == []
    run_jobs(project(**SWEEP, seeds=2).jobs("all"), skip=(), report=True)
    assert table("runs")[["device", "precision"]].iloc[2].tolist() == ["GPU Theirs_1", "bfloat16"]
    assert set(table("table11")["mixed"]) == {"devices and precisions"}
    said = "GPU Theirs{}_1) and precisions (bfloat16; float32)."
    for suffix in ("md", "tex"):
        typeset = Path(f"results/tiny/tables/subsets/first/table11.{suffix}").read_text()
        assert said.format("\\") in typeset
    assert said.format("") in Path("results/tiny/report.html").read_text()


@pytest.mark.slow
def test_clean_keeps_the_only_copy_of_a_run_after_an_edit(set_version, capsys):
    run_jobs(project(**SWEEP).jobs("subsets"))
    old = project(**SWEEP).runs("all")[1].folder
    set_version("edited")
    main(["clean", "--runs", "--delete"])
    assert "Nothing to clean" in capsys.readouterr().out
    run_jobs(project(**SWEEP).jobs("subsets"))
    main(["clean", "--runs", "--delete"])
    assert not old.exists()
    assert to_train() == []
