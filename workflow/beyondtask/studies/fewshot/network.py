"""The features that a network trained on base classes gives to the other classes."""

from dataclasses import replace

import torch
from safetensors.torch import load_file
from torch import Tensor

from beyondtask.data.feeding.labelled import read_split
from beyondtask.data.store.rows import BOTH
from beyondtask.models.named import Given
from beyondtask.pipeline.work import Work
from beyondtask.store.records import WEIGHTS
from beyondtask.training.devices import choose_precision, claim_device, place


@torch.inference_mode()
def features_by_role(work: Work) -> dict[str, tuple[Tensor, Tensor]] | None:
    """Features and labels under the task's `network`, or None if that diverged."""
    trained, data, device = work.task.input("network"), work.task.input("data"), claim_device(work)
    if trained.result["diverged"]:
        return None
    settings, found = trained.record["settings"], {}
    given = replace(Given.to(work.task), settings=settings, weights=None)
    model = given.classifier(len(settings["base"]))
    precision = choose_precision(work, device)
    model.load_state_dict(load_file(trained.file(WEIGHTS)))
    place(model, device).eval()
    for role, classes in work.task.settings["roles"].items():
        if classes:
            images = read_split(data, BOTH, device, classes, resident=False)
            batches = images.batches(2 * settings["recipe"]["batch_size"])
            with precision():
                features = torch.cat([model.features(batch).float() for batch, _ in batches])
            if not features.isfinite().all():  # the last step can do this, unseen by the loss
                return None
            found[role] = features, images.labels
    return found
