"""Job: score every novel pair under a network that was trained on the base classes."""

from typing import Any

from beyondtask.pipeline.work import Work
from beyondtask.studies.fewshot.network import features_by_role
from beyondtask.studies.fewshot.pairs.accuracy import score_pairs


def run(work: Work) -> dict[str, Any]:
    if not (found := features_by_role(work)):
        return {"diverged": True}
    return score_pairs(work, found["base"][0], *found["novel"])
