"""Job: score every novel pair on features that the user supplies."""

from typing import Any

import numpy as np
import torch

from beyondtask.data.reading.feature_files import read_features
from beyondtask.errors import InputError, some_of
from beyondtask.pipeline.work import Work
from beyondtask.store.cards import unchanged_file
from beyondtask.studies.fewshot.pairs.accuracy import score_pairs
from beyondtask.training.devices import claim_device


def run(work: Work) -> dict[str, Any]:
    settings, context, device = work.task.settings, work.task.context, claim_device(work)
    paths = {key: unchanged_file(context[key], sha) for key, sha in settings["sha256"].items()}
    features, names = read_features(paths["features"], paths.get("feature_classes"))
    base, novel = settings["roles"]["base"], settings["roles"]["novel"]
    sizes = dict(zip(*np.unique(names, return_counts=True), strict=True))
    if missing := [n for n in (base + novel if settings["center"] else novel) if n not in sizes]:
        raise InputError(
            f"{context['features']} has no samples of {some_of(missing, 3)}; its classes are "
            f"{some_of(sizes, 3)}. Name them as the dataset does. With `center: false`, only the "
            "novel classes are needed."
        )
    if small := [f"{n} has {sizes[n]}" for n in novel if sizes[n] <= settings["queries"]]:
        raise InputError(
            f"a novel class needs {settings['queries'] + 1} samples, and in {context['features']} "
            f"{some_of(small, 3)}. Lower `queries`."
        )
    rows = [np.flatnonzero(names == name) for name in novel]
    labels = np.repeat(np.arange(len(novel)), list(map(len, rows)))
    arrays = (features[np.isin(names, base)], features[np.concatenate(rows)], labels)
    return score_pairs(work, *(torch.from_numpy(array).to(device) for array in arrays))
