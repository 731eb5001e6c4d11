"""`cluster_check` tries a pack both ways, and a card that fails it takes the plain path."""

from pathlib import Path

import pytest

from beyondtask.pipeline import distrust
from beyondtask.store.records import Stored
from beyondtask.training.gpu import speed_test
from beyondtask.training.loop import Run
from tests.support import project, run_jobs


@pytest.fixture
def checked(replaying, monkeypatch):
    """Gives the project, and the last row of the table that the check prints."""
    monkeypatch.setattr(speed_test, "SECONDS", 0.05)

    def check():
        mixup = {"kind": "classification", "dataset": "data", "model": "lenet5", "seeds": 5}
        mixup |= {"methods": {"plain": "none"}, "recipe": {"epochs": 20, "learning_rate": 0.01}}
        compute = {"device": replaying, "threads": 1, "runs_per_gpu": 2}
        planned = project(top={"subsets": None, "mixup": {"a": mixup}, "compute": compute})
        run_jobs(planned.jobs("cluster_check"))
        lines = "".join(Path(seen).read_text() for seen in planned.cluster_check.seen).splitlines()
        header, _, row = (line.strip("| ").split(" | ") for line in lines[-3:])
        return planned, dict(zip(header, row, strict=True))

    return check


def test_the_whole_pack_is_tried_and_the_speed_up_is_that_of_the_two_times(checked):
    _, row = checked()
    assert row["How"].startswith("replayed") and row["How"].endswith("2 of 5 at once")
    assert row["Agrees (gap)"].startswith("yes")
    ratio = float(row["Plain, ms a step"]) / float(row["As packed"])
    assert float(row["Speed-up"].removesuffix("x")) == pytest.approx(ratio, rel=0.05, abs=0.01)
    assert not distrust.warnings()
    assert not list(Path("results/runs").glob("classify*"))


def test_a_card_on_which_runs_spoil_each_other_trains_them_alone(checked, monkeypatch, caplog):
    """Only the last run of the pack is hit, which its own check at the start cannot see."""
    advance = Run.advance

    def spoiling(run):
        if run.work.compute.runs_per_gpu > 1 and run.training.seed == 4 and not run.state.step:
            with run._stream.entered():
                next(run.training.model.parameters()).data.add_(0.5)
        return advance(run)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "advance", spoiling)
        planned, row = checked()
        assert row["Agrees (gap)"].startswith("NO")
        [warning] = distrust.warnings()
        run_jobs(planned.planner.jobs_for(planned.runs("all")[:2]))
    notes = Stored.open(planned.runs("all")[0].folder).record["provenance"]["training"]
    assert (notes["replayed"], notes["most_together"]) == (False, 1)
    assert notes["why_not_replayed"] == warning
    assert warning in caplog.text
    checked()
    assert not distrust.warnings()
