"""Make the records that later releases are held to. With a release's code on PYTHONPATH:

python -m tests.released.record tests/released/<its number>.tar.xz
"""

import contextlib
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.numpy import save_file

from beyondtask.project import Project
from beyondtask.store.hashing import digest
from tests.support import CHECKOUT, TINY_MODEL, encoded, run_jobs, write_files

HERE = Path(__file__).parent
CLASSES = "abcdef"
COMPARED = ("mixup.resnet", "mixup.lenet", "mixup.densenet", "fierce.groups")
ONE_SPLIT = {
    f"{name}.splits": 1 for name in ("subsets.photos", "subsets.rows", "fierce.angles", *COMPARED)
}
ONE_SPLIT |= {f"{name}.choose": "nothing" for name in COMPARED}  # all as that release ran them


def every_job():
    """Write the inputs, whose bytes are the same on every machine, and the configuration."""
    random = np.random.RandomState(0)
    patterns = random.randint(40, 150, (len(CLASSES), 8, 8, 3))
    photos = {
        f"{name}/{number}.bmp": (pattern + random.randint(100, size=(8, 8, 3))).astype(np.uint8)
        for name, pattern in zip(CLASSES, patterns, strict=True)
        for number in range(36)
    }
    write_files("photos", {k: encoded(Image.fromarray(v), "BMP") for k, v in photos.items()})

    names = np.repeat(list(CLASSES), 20)
    rows = random.randint(9, size=(120, 4)) + random.randint(9, size=(6, 4)).repeat(20, 0)
    lines = [",".join([name, *map(str, row)]) for name, row in zip(names, rows, strict=True)]
    Path("rows.csv").write_text("\n".join(["kind,w,x,y,z", *lines]))
    # Those rows and names. The bytes that `np.savez` writes depend on the version of Python.
    shutil.copy(HERE / "own.npz", ".")

    weights = {}
    for name, value in sorted(timm.create_model(TINY_MODEL).state_dict().items()):
        if value.ndim > 1:
            draws = random.randint(-100, 101, value.shape) / (50 * value[0].numel() ** 0.5)
            weights[name] = draws.astype(np.float32)
        else:
            weights[name] = np.full_like(value.numpy(), name.endswith(("weight", "var")))
    save_file(weights, "tiny.safetensors")
    return Path(shutil.copy(HERE / "every_job.yaml", "config.yaml"))


def preset_runs(name):
    return Project(CHECKOUT / "config" / f"{name}.yaml").runs("all")


def _without_data(member):
    is_run = member.name.startswith("results/runs") and "/weights" not in member.name
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member if is_run or member.isdir() or member.name.endswith("/record.json") else None


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for preset in ("config", "laptop", "thesis"):
            folders = sorted({task.folder for task in preset_runs(preset)})
            names = [one.parent.name for one in folders], [one.as_posix() for one in folders]
            print(preset, json.dumps([len(folders), *map(digest, names)]))
        project = Project(every_job())
        run_jobs(project.planner.jobs_for(project.runs("all")))
        with tarfile.open(archive, "w:xz") as file:
            for part in ("data", "features", "runs"):
                file.add(f"results/{part}", filter=_without_data)
