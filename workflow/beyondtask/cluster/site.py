"""A site's limits and habits, as its own commands tell them."""

import getpass
import math
import re
import subprocess
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

TRACKS_GPUS = "select/cons_tres"  # the only one under which `sbatch --gpus` works
# A run resumes, so a longer request would only wait longer in the queue.
LONGEST_MINUTES = 24 * 60

Resources = Mapping[str, str]


class _Association(NamedTuple):
    account: str
    partition: str
    wall: str
    jobs: str
    default_qos: str


def minutes(text: str) -> float:
    """Of [days-]hours:minutes:seconds. Anything else, such as UNLIMITED, is no limit."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", text)):
        return math.inf
    days, hours, whole = (int(part or 0) for part in found.groups())
    return 1440 * days + 60 * hours + whole


class Site:
    """Its methods take the resources of a job, such as `slurm_partition`."""

    def time_limit(self, resources: Resources) -> float:
        """In minutes: the least that any of its partitions, its QOS or its account allows."""
        chosen = self._partitions_of(resources)
        names = [*(one.get("QoS", "") for one in chosen), self._qos_of(resources)]
        of_qos = min(minutes(self._qos.get(name, [""])[0]) for name in names)
        # A QOS's limit replaces the account's, even if it is longer.
        of_account = (minutes(one.wall) for one in self._associations_of(resources))
        of_user = of_qos if of_qos < math.inf else min(of_account, default=math.inf)
        return min([of_user, *(minutes(one.get("MaxTime", "")) for one in chosen)])

    def report(self, resources: Resources) -> Iterator[str]:
        """What was learned, and what is done about it or should be."""
        partitions = resources.get("slurm_partition", "")
        for name in filter(None, partitions.split(",")):
            if self._partitions and name not in self._partitions:
                known = ", ".join(self._partitions)
                yield f"CHANGE `slurm_partition: {name}` in the profile: this site has {known}."
        limit = self.time_limit(resources)
        yield (
            f"time limit: {limit:g} minutes. A longer run goes on in further jobs."
            if limit < math.inf
            else "time limit: none."
        )
        by_qos = self._qos.get(self._qos_of(resources), ["", ""])[1]
        submit = min(map(_count, [by_qos, *(one.jobs for one in self._associations_of(resources))]))
        found = f"{submit:g} jobs" if submit < math.inf else "none found"
        yield f"submit limit: {found}. A job that is refused for one waits, and is sent again."
        if not submit:
            yield "CHANGE `slurm_account` in the profile: this account may submit no job."
        yield from self._gpus(partitions, resources.get("gpu_model", ""))
        first = self._partitions.get(partitions.partition(",")[0], {})
        mode = first.get("PreemptMode") or self._configuration.get("PreemptMode", "OFF")
        resumes = "" if mode == "OFF" else " A preempted job resumes from its checkpoints."
        yield f"preemption: {mode}.{resumes}"

    def _gpus(self, partitions: str, gpu_model: str) -> Iterator[str]:
        listed = " ".join(
            _lines("sinfo", "-h", "-o", "%G", *(["-p", partitions] if partitions else []))
        )
        models = sorted(set(re.findall(r"\bgpu:([^:,(\s]+):\d", listed)))
        yield f"GPUs: {', '.join(models) or ('of no named type' if 'gpu' in listed else 'none')}."
        if gpu_model and models and gpu_model not in models:
            yield f"CHANGE `gpu_model: {gpu_model}` in the profile to one of those."
        if self._configuration.get("SelectType", TRACKS_GPUS) != TRACKS_GPUS:
            yield (
                "CHANGE the profile, since this site has no `sbatch --gpus`: beside the GPU "
                'partition, add `gpu: 0` and `gres: "gpu:1"`, and leave `gpu_model` out.'
            )

    @cached_property
    def _partitions(self) -> dict[str, dict[str, str]]:
        lines = _lines("scontrol", "--all", "-o", "show", "partition")
        found = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines)
        return {one["PartitionName"]: one for one in found if "PartitionName" in one}

    @cached_property
    def _configuration(self) -> dict[str, str]:
        pairs = (line.partition("=") for line in _lines("scontrol", "show", "config"))
        return {key.strip(): value.strip() for key, _, value in pairs}

    @cached_property
    def _associations(self) -> list[_Association]:
        where = [f"user={getpass.getuser()}"]
        if cluster := self._configuration.get("ClusterName"):
            where.append(f"cluster={cluster}")
        rows = _rows("assoc", *where, fields="Account,Partition,MaxWall,MaxSubmit,DefaultQOS")
        return [_Association(*row) for row in rows]

    @cached_property
    def _default_account(self) -> str:
        rows = _rows("user", getpass.getuser(), fields="DefaultAccount")
        return rows[0][0] if rows else ""

    @cached_property
    def _qos(self) -> dict[str, list[str]]:
        rows = _rows("qos", fields="Name,MaxWall,MaxSubmitJobsPerUser")
        return {name: limits for name, *limits in rows}

    def _partitions_of(self, resources: Resources) -> list[dict[str, str]]:
        names = filter(None, resources.get("slurm_partition", "").split(","))
        named = [self._partitions.get(name, {"PartitionName": name}) for name in names]
        return named or [one for one in self._partitions.values() if one.get("Default") == "YES"]

    def _associations_of(self, resources: Resources) -> list[_Association]:
        """SLURM takes that of the job's account and partition, or else that of its account."""
        account = (resources.get("slurm_account") or self._default_account).casefold()
        own = {one.partition: one for one in self._associations if one.account == account}
        names = [one["PartitionName"] for one in self._partitions_of(resources)] or [""]
        return list(filter(None, (own.get(name) or own.get("") for name in names)))

    def _qos_of(self, resources: Resources) -> str:
        defaults = (one.default_qos for one in self._associations_of(resources))
        return resources.get("qos") or next(filter(None, defaults), "normal")


def _count(text: str) -> float:
    return int(text) if text.isdigit() else math.inf


def _rows(*query: str, fields: str) -> list[list[str]]:
    lines = _lines("sacctmgr", "-nP", "show", *query, f"format={fields}")
    return [row for line in lines if len(row := line.split("|")) == len(fields.split(","))]


def _lines(*command: str) -> list[str]:
    """None if the site hides it, or has no accounting."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.splitlines()
