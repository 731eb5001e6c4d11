"""What becomes of a job, over stand-ins for SLURM's commands. None may be lost or sent twice."""

import os
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from beyondtask.cluster import dispatch
from beyondtask.cluster.dispatch import Dispatcher, Entry
from beyondtask.cluster.queue import CONTROLLER, comment_on
from beyondtask.errors import InputError
from beyondtask.pipeline.heartbeat import HeartbeatWriter
from beyondtask.pipeline.spec import JobSpec, TaskSpec
from beyondtask.store.records import partial_path, publish

NO_ACCOUNT = "sbatch: error: AssocMaxSubmitJobLimit"
DRAINED = "sbatch: error: Required partition not available (inactive or drain)"
INVALID = "sbatch: error: Batch job submission failed: Invalid partition name specified"
SQUEUE = """
[ -e silent ] && exit 1
[ -n "$SQUEUE_PARTITION" ] && exit 0
case " $* " in *" --all "*) cat queue;; esac
"""
SBATCH = """
echo >>calls
[ -s refusal ] && { cat refusal >&2; exit 1; }
echo "a site's greeting"; wc -l <calls
"""


class Site:
    """Its jobs are in a hidden partition, and the user's shell filters squeue."""

    def __init__(self):
        self.dispatcher = Dispatcher(MagicMock())
        self.said = self.dispatcher._logger.mock_calls

    def add(self, *names, rule="train"):
        spec = spec_of(*names)
        self.dispatcher.entries.append(entry := Entry(rule, rule, spec, lambda: (["sbatch"], "")))
        return entry

    def poll(self, *jobs):
        """Each job is its id, its state and any subject. Gives the failures of those that end."""
        lines = [
            f"{number}|{state}|node1|{comment_on(str(*subject)) if subject else ''}\n"
            for number, state, *subject in jobs
        ]
        Path("queue").write_text("".join(lines))
        return [failure for _, failure in self.dispatcher.poll()]

    @property
    def calls(self):
        return len(Path("calls").read_text())


def spec_of(*names):
    tasks = [TaskSpec(name, "module", f"results/runs/{name}/0", {}) for name in names]
    (spec := JobSpec("train", "label", [], {}, {}, {}, tasks)).write()
    return spec


def save(task):
    task.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    before = task.checkpoint.stat().st_mtime if task.checkpoint.exists() else 0
    task.checkpoint.touch()
    os.utime(task.checkpoint, (before + 1, before + 1))


def finish(task):
    (staging := partial_path(Path(task.folder))).mkdir()
    publish(staging, Path(task.folder), {"edits": {}}, replace=False)


@pytest.fixture
def site(monkeypatch, tmp_path):
    Path("bin").mkdir()
    for name, script in {"squeue": SQUEUE, "sbatch": SBATCH, "scancel": "echo $* >gone"}.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    Path("calls").touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    return Site()


def test_a_job_is_followed_through_silence_to_its_end(site):
    site.add("a")
    assert site.poll() == site.poll((1, "PENDING")) == site.poll((1, "COMPLETING")) == []
    Path("silent").touch()
    assert site.poll() == []
    assert "`squeue` did not answer" in str(site.said)
    Path("silent").unlink()
    assert (site.poll((1, "COMPLETED")), site.calls) == ([""], 1)


@pytest.mark.parametrize("ended_well", [False, True])
def test_the_receipt_speaks_for_a_job_that_squeue_has_forgotten(site, ended_well):
    entry = site.add("a")
    site.poll()
    if ended_well:
        entry.spec.write_receipt()
    assert site.poll() == ["" if ended_well else "SLURM job 1 ended: forgotten by squeue. "]


@pytest.mark.parametrize("state", dispatch.MAY_BE_REQUEUED)
def test_a_job_that_the_site_may_requeue_ends_at_the_second_sighting(site, state):
    site.add("a")
    site.poll()
    assert site.poll((1, state)) == site.poll((1, "PENDING")) == site.poll((1, state)) == []
    assert site.poll((1, state)) == [f"SLURM job 1 ended: {state}. "]
    assert site.dispatcher.failed_nodes == ({"node1"} if state == "NODE_FAIL" else set())


@pytest.mark.parametrize(
    ("state", "events", "is_free"),
    [
        ("TIMEOUT", "saves", True),
        ("CANCELLED", "saves", True),
        ("FAILED", "saves, is warned", True),
        ("FAILED", "finishes one", True),
        ("TIMEOUT", "", False),
        ("FAILED", "is warned", False),
        ("FAILED", "saves", False),  # as one that always dies at the same step
        ("OUT_OF_MEMORY", "saves, finishes one", False),  # it needs the memory of a retry
    ],
)
def test_only_a_job_that_got_on_is_sent_again_for_free(site, state, events, is_free):
    spec = site.add("a", "b").spec
    site.poll()
    if "saves" in events:
        save(spec.tasks[1])
    if "finishes one" in events:
        finish(spec.tasks[0])
    if "is warned" in events:
        HeartbeatWriter(spec.path).stopped()
    assert site.poll((1, state)) == ([] if is_free else [f"SLURM job 1 ended: {state}. "])
    assert site.calls == 1 + is_free
    if is_free:  # what the first attempt did does not count for the second
        assert site.poll((2, state)) == [f"SLURM job 2 ended: {state}. "]


def test_runs_that_are_queued_in_other_packs_are_waited_for(site):
    first, second, entry = spec_of("a", "b"), spec_of("c"), site.add("b", "c")
    assert site.poll((7, "RUNNING", first.path), (8, "PENDING", second.path)) == []
    finish(first.tasks[1])
    assert site.poll((7, "COMPLETED", first.path), (8, "RUNNING", second.path)) == []
    site.dispatcher.cancel()
    assert Path("gone").read_text() == "8\n"
    finish(second.tasks[0])
    assert (site.poll((8, "COMPLETED", second.path)), site.calls) == ([""], 0)
    assert entry.spec.receipt.exists()


def test_what_an_adopted_job_leaves_undone_is_submitted(site):
    spec = site.add("a").spec
    site.poll((7, "RUNNING", spec.path))
    assert (site.poll((7, "FAILED", spec.path)), site.calls) == ([], 1)


def test_the_jobs_of_another_folder_are_not_adopted(site):
    spec = site.add("a").spec
    Path("queue").write_text(f"7|RUNNING||beyondtask:{'0' * 16}:{spec.path}\n")
    assert (list(site.dispatcher.poll()), site.calls) == ([], 1)


def test_a_full_queue_is_waited_for_with_one_call_a_poll(site):
    for name in "abcde":
        site.add(name)
    Path("refusal").write_text(NO_ACCOUNT)
    for _ in range(10):
        assert site.poll((7, "RUNNING")) == []
    assert (site.calls, str(site.said).count(NO_ACCOUNT)) == (10, 1)
    Path("refusal").unlink()
    site.poll()
    assert all(entry.id for entry in site.dispatcher.entries)


@pytest.mark.parametrize(
    ("words", "others", "remedy"),
    [
        (NO_ACCOUNT, [(7, "RUNNING", CONTROLLER)], "set `slurm_account`"),
        (INVALID, [(7, "RUNNING")], "Mend the profile"),
    ],
)
def test_a_refusal_that_cannot_pass_stops_with_its_words(site, words, others, remedy):
    for name in "abcde":
        site.add(name)
    Path("refusal").write_text(words)
    with pytest.raises(InputError, match=f"{words}\n.*{remedy}"):
        for _ in range(dispatch.FEWEST_TRIES):
            site.poll(*others)
    assert site.calls == dispatch.FEWEST_TRIES


def test_a_refusal_lets_our_running_jobs_end_first(site):
    site.add("a")
    site.poll()
    site.add("b", rule="tables")
    Path("refusal").write_text(INVALID)
    for _ in range(2 * dispatch.FEWEST_TRIES):
        assert site.poll((1, "RUNNING")) == []


def test_a_drained_partition_is_waited_for_but_not_for_ever(site, monkeypatch):
    site.add("a")
    Path("refusal").write_text(DRAINED)
    for _ in range(2 * dispatch.FEWEST_TRIES):
        assert site.poll() == []
    monkeypatch.setattr(dispatch, "PATIENCE_SECONDS", 0)
    with pytest.raises(InputError, match="inactive or drain"):
        site.poll()
