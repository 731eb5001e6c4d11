"""Job: report what a GPU job sees, and prove that it can compute and write."""

import os
import platform
from typing import Any

import torch

from beyondtask.pipeline.work import Work
from beyondtask.training.devices import choose_precision, claim_device, usable_bytes
from beyondtask.version import VERSION

VARIABLES = ("SLURM_JOB_ID", "SLURM_JOB_PARTITION", "SLURM_JOB_ACCOUNT", "CUDA_VISIBLE_DEVICES")
# Of the table that each speed test adds a row to.
COLUMNS = ("Training", "How", "Plain, ms a step", "As packed", "Agrees (gap)", "Speed-up")


def run(work: Work) -> dict[str, Any]:
    device = claim_device(work)
    with choose_precision(work, device)():
        output = torch.nn.Conv2d(3, 8, 3).to(device)(torch.ones(2, 3, 8, 8, device=device))
    output.sum().backward()
    seen = {
        "host": platform.node(),
        "device": work.hardware,
        "memory": f"{usable_bytes(device) / 1e9:.0f} GB free"
        if device.type == "cuda"
        else "no GPU",
        "precision": str(output.dtype),
        "torch": f"{torch.__version__}, built for CUDA {torch.version.cuda}",
        "threads": torch.get_num_threads(),
        **{name: os.environ.get(name, "not set") for name in VARIABLES},
    }
    lines = [f"{key}: {value}" for key, value in seen.items()]
    lines += ["", "To tell us how your card did, paste all that follows into an issue.", ""]
    lines += [f"beyondtask {VERSION} and torch {seen['torch']}, on a {work.hardware}:", ""]
    lines += [f"| {' | '.join(row)} |" for row in (COLUMNS, ["---"] * len(COLUMNS))]
    (work.out / "seen.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return seen
