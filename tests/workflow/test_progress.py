"""The line that a local run prints as it goes."""

from beyondtask.pipeline.heartbeat import HeartbeatWriter
from beyondtask.pipeline.work import Work
from beyondtask.rules.progress import Progress
from tests.support import project, run_jobs

EXPERIMENT = {"kind": "classification", "dataset": "data", "width": 1, "seeds": 2}
EXPERIMENT |= {"methods": {"plain": "none"}, "recipe": {"epochs": 4, "batch_size": 160}}


def test_it_counts_runs_and_epochs_and_gives_the_time_left_at_the_pace_so_far():
    compute = {"device": "cpu", "threads": 1, "pack_seconds": 0}
    planned = project(top={"subsets": None, "mixup": {"first": EXPERIMENT}, "compute": compute})
    progress = Progress(planned.planner, planned.jobs("all"))
    first, second = planned.planner.jobs_for(planned.runs("all"))

    def line_during(job, epochs, minute):
        job.spec.write()
        heartbeat = HeartbeatWriter(job.spec.path)
        work = Work(job.spec.tasks[0], None, planned.configuration.compute, "")
        heartbeat.started(work).history = [{"loss": 1}] * epochs
        with heartbeat.kept_up():
            return progress.line(60 * minute)

    assert progress.line(0) == ""
    title = "mixup/first, method plain, seed"
    assert line_during(first, 1, 1) == f"0 of 2 runs are done. Now: {title} 0, epoch 2 of 4"
    assert progress.line(90) == ""  # its job has ended
    run_jobs([first])
    # Five epochs of the eight took ten minutes, and two are left.
    expected = f"1 of 2 runs are done, and about 4 min left. Now: {title} 1, epoch 3 of 4"
    assert line_during(second, 2, 10.9) == expected
