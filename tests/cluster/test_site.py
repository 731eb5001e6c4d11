"""What is made of a site's answers. tests/workflow/test_slurm.py has a real SLURM."""

import math

import pytest
import torch

from beyondtask.cluster import site
from beyondtask.training import devices

ANSWERS = {
    "partition": [
        "PartitionName=cpu Default=YES QoS=N/A MaxTime=UNLIMITED PreemptMode=OFF",
        "PartitionName=gpu Default=NO QoS=cards MaxTime=2-00:00:00 PreemptMode=CANCEL",
    ],
    "config": ["SelectType              = select/cons_res"],
    "%G": ["gpu:a100-80gb:4(S:0-1),gpu:v100:2"],
    "assoc": ["lab||04:00:00|50|", "lab|debug|00:10:00||", "course||00:30:00|0|"],
    "user": ["lab"],
    "qos": ["normal||20", "cards|12:00:00|", "long|7-00:00:00|"],
}


@pytest.fixture
def here(monkeypatch):
    monkeypatch.setattr(
        site, "_lines", lambda *words: next(v for k, v in ANSWERS.items() if k in words)
    )
    return site.Site()


@pytest.mark.parametrize(
    ("partition", "qos", "hours"),
    [("", "", 4), ("gpu", "", 12), ("cpu", "long", 168), ("cpu,gpu", "long", 12)],
)
def test_the_time_limit_is_the_least_that_applies(here, partition, qos, hours):
    assert here.time_limit({"slurm_partition": partition, "qos": qos}) == 60 * hours


def test_only_the_association_that_a_job_runs_under_limits_it(here):
    assert here.time_limit({"slurm_partition": "cpu"}) == 240
    assert here.time_limit({"slurm_partition": "debug"}) == 10
    assert here.time_limit({"slurm_account": "Course"}) == 30
    assert "CHANGE `slurm_account`" in "".join(here.report({"slurm_account": "course"}))


def test_a_site_that_tells_nothing_has_no_limits(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert site.Site().time_limit({"slurm_partition": "gpu"}) == math.inf


def test_the_check_says_which_lines_to_change(here):
    said = "\n".join(here.report({"slurm_partition": "gpu,gpus", "gpu_model": "a100"}))
    for words in (
        "`slurm_partition: gpus`",
        "720 minutes",
        "20 jobs",
        "a100-80gb, v100",
        "`gpu_model: a100`",
        "gpu:1",
        "CANCEL",
    ):
        assert words in said


def test_a_card_that_is_too_old_for_the_build_gets_the_command(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "V100")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    assert "no kernels for the V100" in devices._remedy()
    assert "cu126 torch==2.14.1 " in devices._remedy()
