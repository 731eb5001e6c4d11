"""What a run on a table of two features keeps, so that its decision regions can be drawn."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from beyondtask.data.feeding.labelled import Labelled
from beyondtask.data.store.arrays import save_arrays

MOST_POINTS, GRID_SIDE, MARGIN = 1000, 96, 0.08


def keep_plane(folder: Path, training: Labelled, scores: Callable[[Labelled], Tensor]) -> None:
    """Some training points, and the predicted class on a grid about them. All are standardised."""
    order = torch.randperm(len(training), generator=torch.Generator().manual_seed(0))
    points, labels = training.take(order[:MOST_POINTS].to(training.device))
    low, high = points.flatten(1).cpu().aminmax(dim=0)
    margin = MARGIN * (high - low).max().clamp(min=1)
    axes = [
        torch.linspace(*ends, GRID_SIDE) for ends in zip(low - margin, high + margin, strict=True)
    ]
    grid = torch.cartesian_prod(*axes).to(points.device)
    predicted = scores(Labelled(grid[..., None, None], labels.new_zeros(len(grid)))).argmax(1)
    kept = {"points": points.flatten(1), "labels": labels, "axes": torch.stack(axes)}
    kept["predicted"] = predicted.short()
    save_arrays({k: v.cpu().numpy() for k, v in kept.items()}, folder / "plane.safetensors")
