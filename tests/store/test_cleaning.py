"""`beyondtask clean` loses no run."""

import os
from pathlib import Path

import pytest

from beyondtask.cli import main
from beyondtask.cluster import controllers
from beyondtask.pipeline.heartbeat import HeartbeatWriter
from beyondtask.project import Project
from tests.data.test_tables import CLEAN, settings
from tests.support import DIGITS, ONCE, project, run_jobs

ONE = {"kind": "classification", "dataset": "data", "width": 1, "methods": {"plain": "none"}}


def planned(seeds=1, name="tiny", dataset=None):
    experiment = ONE | ONCE | {"seeds": seeds, "recipe": {"epochs": 1}}
    return project(dataset, {"name": name, "subsets": None, "mixup": {"a": experiment}})


def train(found):
    run_jobs(found.planner.jobs_for(found.runs("all")))
    return [task.folder for task in found.runs("all")]


def files(folder="results/runs"):
    paths = Path(folder).glob("*-*/**/*")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_delete_frees_only_what_needs_no_training(capsys):
    other = planned(name="other", dataset=DIGITS | {"seed": 1})
    train(other), train(planned(2))
    needed, before = planned().datasets["data"].prepared.folder, files()
    main(["clean"])
    assert str(other.datasets["data"].prepared.folder) in capsys.readouterr().out
    assert other.datasets["data"].prepared.folder.exists()
    main(["clean", "--delete"])
    assert "Runs are left alone" in capsys.readouterr().out
    assert files() == before
    assert list(Path("results/data").glob("prepared*/*")) == [needed]


def test_runs_are_listed_first_and_come_back_until_the_trash_is_emptied(capsys):
    first, second, third = train(planned(3))
    planned(2).path.rename("two.yaml")
    planned()
    before = files()
    main(["clean", "--runs"])
    size = sum(len(content) for path, content in before.items() if third in path.parents)
    assert f"{-(-size // 1000)} kB  {third}" in capsys.readouterr().out
    assert files() == before

    main(["clean", "--runs", "--delete"])
    said = capsys.readouterr().out
    assert said.index(str(second)) < said.index("Moved 2 item(s)")
    assert [folder.exists() for folder in (first, second, third)] == [True, False, False]
    main(["clean", "--restore"])
    assert files() == before

    main(["clean", "--configfile", "config.yaml", "two.yaml", "--runs", "--delete"])
    assert (second.exists(), third.exists()) == (True, False)
    train(planned(3))
    again = files()
    main(["clean", "--restore"])
    assert "1 stay in" in capsys.readouterr().out
    main(["clean", "--empty-trash"])
    assert files() == again
    assert not Path("results/.trash").exists()


def test_the_runs_in_any_table_of_the_folder_are_kept():
    run_jobs(planned(name="other", dataset=DIGITS | {"seed": 1}).jobs("mixup"))
    run_jobs(Project(planned().path, {"mixup.a.seeds": 3}).jobs("mixup"))
    before = files()
    main(["clean", "--runs", "--delete"])
    assert files() == before


def test_what_a_live_job_holds_is_kept_though_its_controller_is_gone():
    running = planned(dataset=DIGITS | {"seed": 1})
    [job] = running.planner.jobs_for(running.runs("all"))
    run_jobs(job.needs), job.spec.write()
    [task] = job.spec.tasks
    task.checkpoint.parent.mkdir(parents=True), task.checkpoint.touch()
    planned()
    with HeartbeatWriter(job.spec.path).kept_up():
        main(["clean", "--runs", "--delete"])
        assert task.checkpoint.exists()
        assert task.input("data")
    main(["clean", "--delete"])
    assert task.checkpoint.exists()
    main(["clean", "--runs", "--delete"])
    assert not task.checkpoint.exists()


def test_data_that_was_edited_and_restored_keeps_its_runs():
    [run] = train(planned(dataset=settings(CLEAN)))
    planned(dataset=settings(CLEAN.replace(".", ".1")))
    settings(CLEAN)
    main(["clean", "--runs", "--delete"])
    assert run.exists()


def test_data_that_is_out_of_reach_keeps_its_runs():
    [run] = train(planned(dataset=settings(CLEAN)))
    Path("t.csv").unlink()
    main(["clean", "--runs", "--delete"])
    assert run.exists()


def test_data_that_is_edited_in_place_with_the_same_size_and_time_is_other_data():
    [run], then = planned(dataset=settings(CLEAN)).runs("all"), Path("t.csv").stat()
    settings(CLEAN.replace("1", "2"))
    os.utime("t.csv", ns=(then.st_atime_ns, then.st_mtime_ns))
    assert planned(dataset=settings(None)).runs("all")[0].folder != run.folder


def test_nothing_is_deleted_under_a_running_workflow_or_for_want_of_a_configuration():
    train(planned())
    controllers.sign_in()
    with pytest.raises(SystemExit, match="the workflow is running"):
        main(["clean", "--delete"])
    controllers.forget()
    Path("config.yaml").unlink()
    with pytest.raises(SystemExit, match=r"cannot read the configuration config\.yaml"):
        main(["clean", "--delete"])
