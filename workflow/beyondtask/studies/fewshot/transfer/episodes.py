"""Job: score a trained network on episodes of the validation classes and of the novel ones."""

from typing import Any

from beyondtask.methods.fewshot import draw_episodes, episode_hits
from beyondtask.pipeline.work import Work
from beyondtask.studies.fewshot.network import features_by_role
from beyondtask.studies.fewshot.transfer.noise import noise_of_episodes


def run(work: Work) -> dict[str, Any]:
    if not (found := features_by_role(work)):
        return {"diverged": True}
    settings, base = work.task.settings, found.pop("base")[0]
    ways, queries, episodes = (settings[key] for key in ("ways", "queries", "episodes"))
    center, scores = base.mean(0) if settings["center"] else None, []
    for role, (features, labels) in found.items():
        for shots in settings["shots"]:
            # The seed of the episodes is not the run's, so all runs meet the same ones.
            drawn = draw_episodes(labels, ways, shots, queries, episodes, seed=0)
            hits = episode_hits(features, drawn, shots, center, settings["normalize"])
            percent = 100 * hits.float().mean(1).double()
            score: dict[str, Any] = {"accuracy": percent.mean().item(), "std": percent.std().item()}
            if role == "novel":
                right, classes = hits.cpu().numpy(), labels.cpu().numpy()
                score["noise"] = noise_of_episodes(drawn.numpy(), right, classes, shots)
            scores.append({"classes": role, "shots": shots} | score)
    return {"diverged": False, "scores": scores}
