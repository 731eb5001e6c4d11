# beyondtask: a reproduction of Beyond the training task in classification (Baena, 2023).

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

ROOT = Path(workflow.basedir)
ENVIRONMENT = str(ROOT / "envs" / "environment.yaml")

# A checkout runs its own code, whatever else is installed.
sys.path.insert(0, str(ROOT / "workflow"))
from beyondtask.rules.adaptor import Invocation
from beyondtask.rules.jobs import INDEX_VARIABLE, Jobs
from beyondtask.rules.shell import EXECUTE, shell_prefix
from beyondtask.studies.names import NAMES

invocation = Invocation(workflow)
shell.prefix(shell_prefix(ROOT, uses_conda=invocation.uses_conda))

# Cluster jobs parse this file too. They read their own spec, never the configuration.
if invocation.is_controller:
    from beyondtask.rules.controller import Controller

    jobs = Controller(invocation)
else:
    jobs = Jobs(invocation)


envvars:
    INDEX_VARIABLE,


onstart:
    jobs.on_start()


onsuccess:
    jobs.on_success()


onerror:
    jobs.on_error()


rule all:
    """Every experiment of the configuration, and the report."""
    default_target: True
    input:
        jobs.target("all"),
        lambda wildcards: jobs.reported(report),


for part in ("stages", "data", *NAMES, "report", "targets", "cluster"):

    include: f"workflow/rules/{part}.smk"
