"""budget.json keeps a claim's stricter intervals for as long as its runs count."""

from pathlib import Path

import pytest

from beyondtask.claims.budget.looks import BETWEEN_RUNGS
from beyondtask.planner import tasks
from beyondtask.project import Project
from beyondtask.store import shipped
from beyondtask.store.accepted import ACCEPTED
from beyondtask.store.records import partial_path, publish, write_json
from beyondtask.store.shipped import AS_SHIPPED
from tests.released.history import under_release
from tests.support import DIGITS, project

EDITED = "beyondtask.methods.mixup"
EXPERIMENT = {"kind": "classification", "dataset": "data", "seeds": 10, "width": 2}
ENTER = """
from pathlib import Path
from beyondtask.project import Project
progress = Project(Path("config.yaml")).progress
progress.enter(progress.matched_claims)
for page in progress.spending.claims.values():
    page["last"] = {"basis": page["basis"], "units": 3, "level": 0.001, "settles": False}
progress.spending.write(progress.folder)
"""
ENTER_AS_OF_0_2 = (
    ENTER.replace("progress", "position")
    .replace("matched_claims", "stakes")
    .replace("spending", "book")
)


def followed(reuse="same-code", **more):
    top = {"subsets": None, "reuse": reuse, "mixup": {"a": EXPERIMENT | more}}
    return set(project(DIGITS, top).progress.for_ledger(()).get("claims", ()))


@pytest.fixture
def edit(monkeypatch):
    def make():
        monkeypatch.setitem(shipped._shipped(), EDITED, "as it was shipped")
        forget()

    def forget():
        tasks._edits.cache_clear()
        tasks._fingerprint.cache_clear()

    yield make
    forget()


def accept_the_edit():
    [now] = {task.edits.get(EDITED) for task in Project(Path("config.yaml")).runs("all")} - {None}
    write_json(ACCEPTED / "mixup.json", {"module": EDITED, "versions": [now, AS_SHIPPED]})


@pytest.mark.parametrize("by", ["this release", pytest.param("0c22339", marks=pytest.mark.slow)])
def test_an_accepted_edit_keeps_the_book_and_one_that_trains_again_does_not(by, edit):
    assert not followed()
    exec(ENTER) if by == "this release" else under_release(by, ENTER_AS_OF_0_2)
    entered = followed()
    assert len(entered) >= 3
    assert followed(seeds=20) == entered
    assert not followed(width=4)
    edit()
    assert not followed()
    accept_the_edit()
    assert followed() == entered
    progress = Project(Path("config.yaml")).progress
    assert {progress.page(matched)["last"]["units"] for matched in progress.matched_claims} == {3}


def test_runs_that_count_whatever_the_code_keep_their_book_too(edit):
    followed()
    exec(ENTER)
    entered = followed()
    assert followed(keep_weights=True) == entered
    edit()
    assert followed("any-code") == entered != set()


def test_imported_runs_cost_no_hours_and_their_number_steers_no_level():
    """Whoever ran them may have stopped there for what they saw."""

    def levels(seeds_there, **origin):
        planned = project(DIGITS, {"subsets": None, "mixup": {"a": EXPERIMENT | {"seeds": 40}}})
        for task in planned.runs("all"):
            if task.settings["seed"] < seeds_there:
                made = {"finished": "", "earlier": [], **origin}
                record = {
                    "edits": {},
                    "code": {},
                    "provenance": made,
                    "result": {"diverged": False},
                }
                (staging := partial_path(task.folder)).mkdir()
                publish(staging, task.folder, record, replace=True)
        progress = Project(Path("config.yaml")).progress
        progress.enter(progress.matched_claims)
        assert progress.spending.spent(["mixup/a"]) == 0
        pages, looks = progress.spending.claims, progress.for_ledger(())["claims"]
        return {key: (pages[key]["planned"], looks[key]["level"]) for key in pages}

    at_first, theirs, own = levels(0), levels(25, origin="north"), levels(25)
    assert {key: theirs[key][0] for key in theirs} == {key: at_first[key][0] for key in at_first}
    assert {level for _, level in theirs.values()} == {BETWEEN_RUNGS / 40}
    assert all(level > BETWEEN_RUNGS / 40 for _, level in own.values())
