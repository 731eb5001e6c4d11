"""The 2-way 1-shot accuracy of every pair of novel classes."""

from itertools import combinations
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from beyondtask.methods.fewshot import ncm_accuracy
from beyondtask.pipeline.work import Work


def score_pairs(work: Work, base: Tensor, novel: Tensor, labels: Tensor) -> dict[str, Any]:
    """Keep each pair's mean and variance over its episodes, so any set of pairs can be pooled."""
    settings, moments = work.task.settings, []
    options = {key: settings[key] for key in ("queries", "episodes", "normalize")}
    options["center"] = base.mean(0) if settings["center"] else None
    members = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    for number, pair in enumerate(combinations(members, 2)):
        rows = torch.cat(pair)
        found = ncm_accuracy(novel[rows], labels[rows], ways=2, shots=1, seed=number, **options)
        moments.append(torch.stack(torch.var_mean(100 * found.double())))
    variance, mean = torch.stack(moments).T.cpu().contiguous()
    save_file({"mean": mean.clone(), "variance": variance.clone()}, work.out / "pairs.safetensors")
    return {"diverged": False}
