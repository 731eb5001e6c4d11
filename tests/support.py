"""Small datasets, and a way to run planned jobs in this process."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
import yaml
from PIL import Image
from safetensors.torch import save_file

from beyondtask.pipeline.execute import execute
from beyondtask.planner.packs import with_upstream
from beyondtask.project import Project
from beyondtask.store.hashing import digest
from beyondtask.store.records import Stored, write_json
from tests.forked_command import run_command

CHECKOUT = Path(__file__).parents[1]
TINY_MODEL = "test_resnet.r160_in1k"
TINY_SCRATCH = {"width": 2, "epochs": 2, "batch_size": 16, "crop_padding": 1}
DIGITS = {"kind": "digits", "train_per_class": 16, "test_per_class": 20}
ONCE = {"splits": 1, "choose": "nothing"}  # so that a user's data has one run for each seed


def configuration(dataset=None, top=None, **experiment):
    return {
        "name": "tiny",
        "compute": {"device": "cpu", "threads": 1},
        "datasets": {"data": dataset or DIGITS},
        "subsets": {"first": {"dataset": "data", "backbones": ["none"], "sizes": [2]} | experiment},
    } | (top or {})


def write_configuration(values, path="config.yaml"):
    Path(path).write_text(yaml.safe_dump(values, sort_keys=False))
    return Path(path)


def project(dataset=None, top=None, records_only=False, **experiment):
    path = write_configuration(configuration(dataset, top, **experiment))
    (planned := Project(path, records_only=records_only)).check_data()
    return planned


def run_jobs(jobs, skip=("figures",), report=False):
    done, skip = set(), () if report else (*skip, "ledger")

    jobs_left = {job for job in with_upstream(jobs) if not getattr(job, "is_current", False)}

    def run(job):
        if job not in done and job.spec.rule not in skip and job in jobs_left:
            done.add(job)
            for need in job.needs:
                run(need)
            job.spec.write()
            execute(job.spec.path)
            if job.spec.rule == "tables":
                check_declared_tables(job)

    for job in jobs:
        run(job)


def check_declared_tables(job):
    """Its rule names every table that it writes and, once all its runs have results, no other."""
    settings, result = job.spec.tasks[0].settings, Stored.open(job.folder).result
    written = {f"{name}.csv" for name in result["text_columns"]}
    written |= {f"{name}.{ending}" for name in result["typeset"] for ending in ("md", "tex")}
    assert written <= set(settings["files"])
    runs = [run["folder"] and Stored.open(run["folder"]) for run in settings["runs"]]
    if all(run and not run.result["diverged"] for run in runs):
        assert written == set(settings["files"])


def complete(planned, task):
    run_jobs(planned.planner.jobs_for([task]))
    return Stored.open(task.folder)


def republish(stored):
    """Store a record that a test has altered."""
    write_json(stored.folder / "record.json", stored.record | {"checksum": digest(stored.record)})


def fierce_project(dataset, experiment, records_only=False):
    section = {"first": {"dataset": "data"} | experiment}
    return project(dataset, {"subsets": None, "fierce": section}, records_only)


def translations_project(dataset, experiment, top=None, records_only=False):
    section = {"first": {"dataset": "data"} | experiment}
    return project(dataset, {"subsets": None, "translations": section} | (top or {}), records_only)


def prepared_scene(dataset):
    return prepared(dataset, {"kind": "unmixing"})


def prepared(dataset, fierce_experiment=None):
    """The record and the arrays of a dataset, prepared by its job."""
    planned = fierce_project(dataset, fierce_experiment) if fierce_experiment else project(dataset)
    stored = complete(planned, planned.datasets["data"].prepared)
    return stored, {name[:-4]: np.load(stored.file(name)) for name in stored.record["files"]}


def table(name, folder=".", experiment="first"):
    path = Path(folder, f"results/tiny/tables/subsets/{experiment}/{name}.csv")
    return pd.read_csv(path, dtype={"classes": str})


def random_weights(path="tiny.safetensors", model=TINY_MODEL, seed=0):
    torch.manual_seed(seed)
    state = timm.create_model(model).state_dict()
    # timm starts the last scale of each block at 0, which would hide the block.
    state = {
        k: torch.ones_like(v) if k.endswith("weight") and not v.any() else v
        for k, v in state.items()
    }
    save_file(state, path)
    return {"model": model, "weights": Path(path).name}


def picture(seed, size=8, tint=None):
    pixels = np.random.default_rng(seed).integers(0, 256, (size, size, 3), dtype=np.uint8)
    if tint is not None:
        pixels //= 8
        pixels[..., tint] += 200
    return Image.fromarray(pixels)


def encoded(image, file_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return str(folder)


def tinted_photos(names=("red", "green", "blue"), each=10):
    """Classes that are far apart: each is bright in one channel."""
    return {
        f"{name}/{number}.png": encoded(picture([tint, number], tint=tint))
        for tint, name in enumerate(names)
        for number in range(each)
    }


def command(*arguments, code=CHECKOUT, **environment):
    """The arguments of `subprocess.run` for the `beyondtask` of the checkout `code`."""
    paths = [str(code / "workflow"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {
        "args": [sys.executable, "-m", "beyondtask.cli", *map(str, arguments)],
        "env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment,
        "text": True,
    }


def beyondtask(*arguments, code=CHECKOUT, cwd=None, status=0):
    """Run the command in a process of its own, check its exit status, and return its output."""
    environment = command(code=code)["env"]
    exit_status, output = run_command(list(map(str, arguments)), cwd or Path.cwd(), environment)
    assert exit_status == status, output
    return output


def learned(table):
    """Without the rows of the trivial baseline."""
    return table[table["criterion" if "criterion" in table else "role"] != "trivial"]
