"""`make miniature`: the thesis preset to its report, on a one-node SLURM with fake GPUs.

It has every experiment, method and sweep, with few seeds, subsets and epochs. The data is made up,
so the numbers mean nothing. It fails if a job does, or if a claim has no value and no reason.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import yaml

from beyondtask.claims.choosing import NOT_PLANNED, NOT_STARTED
from beyondtask.claims.ledger import NOT_FINISHED
from beyondtask.cli import main
from tests.support import CHECKOUT, command, random_weights, write_configuration
from tests.thesis.small_copies import write_all

SLURM = CHECKOUT / "tests/workflow/local-slurm.sh"
SHORT = {"epochs": 2}
EPISODES = {"queries": 2, "episodes": 4, "width": 2, "recipe": {"epochs": 1}}
BY_KIND = {
    "line": {"steps": 10},
    "spirals": SHORT | {"stack": 2},
    "lipschitz": {},
    "classification": {"width": 2, "recipe": SHORT},
    "unmixing": {"recipe": {"epochs": 10}},
    "continuous": {"width": 2, "recipe": {"epochs": 10}},
    "classes": {"width": 2, "recipe": SHORT},
    "images": {"widths": [4], "recipe": SHORT},
    "transfer": EPISODES,
    "pairs": EPISODES | {"input_size": 16},
    "robustness": {"hidden": 16, "exact_samples": 2, "descent_epochs": 2, "recipe": SHORT},
}
UNSEEDED = {
    "fourier": {},
    "nodes": {"splits": 2, "recipe": SHORT},
    "subsets": {"input_size": 16, "sample": 6, "finetune": SHORT, "scratch": SHORT | {"width": 2}},
}


def merged(values, changes):
    """A copy, since the preset's experiments share their parts."""
    return values | {
        key: merged(values[key], new) if isinstance(values.get(key), dict) else new
        for key, new in changes.items()
    }


def configuration():
    values = yaml.safe_load((CHECKOUT / "config/thesis.yaml").read_text())
    models = values["subsets"]["cifar10"]["backbones"]
    backbones = {m: random_weights(f"{m}.safetensors", m) for m in models}
    changes = {"datasets": write_all()}
    changes["compute"] = {"fake_gpus": True, "threads": 1, "pack_seconds": 3600}
    for study in ("subsets", "mixup", "fierce", "translations", "fewshot", "robustness"):
        changes[study] = {}
        for name, experiment in values[study].items():
            kind = experiment.get("kind", study)
            own = UNSEEDED[kind] if kind in UNSEEDED else BY_KIND[kind] | {"seeds": 2}
            if "model" in experiment:
                own = {key: value for key, value in own.items() if key != "width"}
            if "backbones" in experiment:
                own = own | {"backbones": list(backbones.values())}
            if "backbone" in experiment:
                own = own | {"backbone": backbones[experiment["backbone"]]}
            changes[study][name] = {} if "items" in experiment else own
    for name in ("cifar10", "fashion_mnist"):  # a sample that has every class that a claim names
        changes["subsets"][name] = changes["subsets"][name] | {"sample_seed": 1}
    changes["subsets"]["cifar10"]["train_sizes"] = [4, 6]  # the sizes that claims are about
    return merged(values, changes)


def run_on_slurm():
    with tempfile.TemporaryDirectory(prefix="slurm") as state:
        Path(state).chmod(0o755)
        cores = {"CPUS": str(os.cpu_count())}
        subprocess.run([SLURM, "start", state], check=True, env=os.environ | cores)
        try:
            flags = ["--profile", "profiles/slurm", "--slurm-init-seconds-before-status-checks=3"]
            started = command("run", *flags, "--retries=0", SLURM_CONF=f"{state}/etc/slurm.conf")
            return subprocess.run(**started).returncode
        finally:
            subprocess.run([SLURM, "stop", state], check=True)


def unexplained():
    claims = pd.read_csv("results/thesis/claims.csv").fillna({"note": ""})
    claims = claims[claims["protocol"].notna()]
    unmeasured = claims[claims["ours"].isna()]
    print(f"\n{len(claims) - len(unmeasured)} of {len(claims)} rows of the ledger have a value.")
    print(unmeasured.groupby(["verdict", "note"]).size().to_string())
    notes = unmeasured["note"]
    never_started = notes.str.fullmatch(NOT_STARTED.format(".+"))
    return unmeasured[never_started | notes.isin(["", NOT_PLANNED, NOT_FINISHED])]


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        if not Path("config.yaml").exists():
            write_configuration(configuration())
        main(["init"])
        if status := run_on_slurm():
            sys.exit(status)
        if len(left := unexplained()):
            sys.exit(f"No measurement and no reason:\n{left[['claim', 'protocol']].to_string()}")
