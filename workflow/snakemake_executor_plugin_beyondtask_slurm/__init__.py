"""The executor `beyondtask-slurm`: Snakemake's SLURM executor, mended for real sites.

It keeps that plugin's settings and its `sbatch` flags. Submitting and waiting are done by
`beyondtask.cluster.dispatch`. tests/cluster/test_inherited.py names all that it inherits.

Snakemake imports every plugin before the Snakefile has chosen which beyondtask to run. So that
package is imported late here.
"""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Lock
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as slurm
from snakemake_executor_plugin_slurm_jobstep import get_cpu_setting
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

common_settings = slurm.common_settings


@dataclass
class ExecutorSettings(slurm.ExecutorSettings):
    """`beyondtask run` passes each `--slurm-…` flag on under this plugin's name."""


class Executor(slurm.Executor):
    def __init__(self, workflow: Any, logger: Any) -> None:
        from beyondtask.cluster.dispatch import Dispatcher
        from beyondtask.cluster.queue import outside_a_job
        from beyondtask.cluster.site import Site

        # Within a batch job, the plugin would drop SLURM_CONF along with the rest.
        for name in os.environ.keys() - outside_a_job(os.environ).keys():
            del os.environ[name]
        # Before the plugin's own start, which starts the thread that polls.
        self._dispatcher, self._site = Dispatcher(logger), Site()
        self._turn, self._wake, self._is_cancelled = Lock(), Event(), False
        super().__init__(workflow, logger)

    def additional_general_args(self) -> str:
        """The job's own Snakemake runs it, so that the Snakefile is parsed there only once."""
        return ""

    def run_jobs(self, jobs: list[Any]) -> None:
        """Never as an array, whose tasks all get the first one's time."""
        from beyondtask.cluster.dispatch import Entry
        from beyondtask.pipeline.spec import JobSpec

        for job in jobs:
            self.run_job_pre(job)
            path = None if job.is_group() else job.params.get("spec")
            spec = JobSpec.read(Path(path)) if path else None
            entry = Entry(f"Job {job.jobid}", job.name, spec, partial(self._sbatch, job, spec))
            for key in ("cluster", "clusters", "slurm_cluster"):
                self._dispatcher.clusters |= set(filter(None, [job.resources.get(key)]))
            self.report_job_submission(SubmittedJobInfo(job, aux={"entry": entry}))
        self._wake.set()

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        from beyondtask.errors import InputError

        left = {info.aux["entry"]: info for info in active_jobs}
        with self._turn:
            self._dispatcher.entries = list(left)
            try:
                for entry, failure in self._dispatcher.poll() if self._goes_on else ():
                    self._conclude(left.pop(entry), entry.id, failure)
            except InputError as error:
                raise WorkflowError(str(error)) from None
        for info in left.values():
            yield info

    async def sleep(self) -> None:
        """New jobs, and the end, cut it short."""
        seconds = self.workflow.executor_settings.init_seconds_before_status_checks
        for _ in range(max(1, round(10 * seconds))):
            if self._wake.is_set() or not self.wait:
                break
            await asyncio.sleep(0.1)
        self._wake.clear()

    def cancel(self) -> None:
        self._is_cancelled = True
        with self._turn:
            self._dispatcher.cancel()
        self.shutdown()

    @property
    def _goes_on(self) -> bool:
        return bool(self._dispatcher.entries) and not self._is_cancelled

    def _conclude(self, info: Any, job_id: str, failure: str) -> None:
        log = self._log_folder(info.job) / f"{job_id}.log"
        if failure:
            ended = SubmittedJobInfo(info.job, external_jobid=job_id)
            self.report_job_error(ended, msg=failure, aux_logs=[str(log)])
            return
        self.report_job_success(info)
        if not self.workflow.executor_settings.keep_successful_logs:
            log.unlink(missing_ok=True)

    def _log_folder(self, job: Any) -> Path:
        return self.slurm_logdir / job.name

    def _sbatch(self, job: Any, spec: Any) -> tuple[list[str], str]:
        from beyondtask.cluster.queue import comment_on
        from beyondtask.errors import InputError

        settings = self.workflow.executor_settings
        self._log_folder(job).mkdir(parents=True, exist_ok=True)
        place = (spec.step, spec.experiment, spec.subject) if spec else (job.name,)
        name = "/".join(filter(None, (settings.jobname_prefix, *place)))
        try:
            slurm.validate_slurm_extra(job)
            parameters = {
                # The efficiency report finds jobs by the plugin's own name for them.
                "run_uuid": self.run_uuid if settings.efficiency_report else name,
                "slurm_logfile": self._log_folder(job) / "%j.log",
                "comment_str": comment_on(str(spec.path) if spec else job.name),
                "account": next(self.get_account_arg(job)) if _has(job, "slurm_account") else "",
                "partition": self.get_partition_arg(job),
                "workdir": self.workflow.workdir_init,
            }
            excluded = self._failed_nodes | self._dispatcher.failed_nodes
            command = slurm.get_submit_command(job, parameters, settings, excluded)
            words = shlex.split(command + _gpu_flags(job))
        except WorkflowError as error:
            raise InputError(str(error)) from None
        # As a step, since `--signal` reaches only those.
        python = f"{self.get_python_executable()} -m snakemake"
        step = f"srun --ntasks=1 --cpu-bind=quiet {get_cpu_setting(job, _has(job, 'gpu'))} {python}"
        script = self.format_job_exec(job).replace(python, step, 1)
        return words + self._within_limit(job, spec, words), f"#!/bin/sh\n{script}\n"

    def _within_limit(self, job: Any, spec: Any, words: list[str]) -> list[str]:
        """Of two options, sbatch takes the later."""
        from beyondtask.cluster.site import LONGEST_MINUTES

        resources = {key: str(value) for key, value in job.resources.items()}
        if "-p" in words:
            resources["slurm_partition"] = words[words.index("-p") + 1]
        if qos := self.workflow.executor_settings.qos:
            resources["qos"] = qos
        limit = self._site.time_limit(resources)
        if spec and spec.rule == "train":
            limit = min(limit, LONGEST_MINUTES)
        if job.resources.get("runtime", 0) <= limit:
            return []
        # The usual minute of warning would be most of a short limit.
        is_early = limit < 12 and any(word.startswith("--signal=TERM@") for word in words)
        return ["-t", f"{limit:.0f}", *([f"--signal=TERM@{5 * limit:.0f}"] if is_early else [])]


def _has(job: Any, resource: str) -> bool:
    return bool(job.resources.get(resource))


def _gpu_flags(job: Any) -> str:
    """The plugin refuses a model such as a100-80gb."""
    if "-" not in (model := str(job.resources.get("gpu_model") or "")):
        return slurm.set_gres_string(job)
    plain = dict(job.resources.items()) | {"gpu_model": model.replace("-", "_")}
    flags = slurm.set_gres_string(SimpleNamespace(resources=plain))
    return flags.replace(plain["gpu_model"], model)
