"""The thesis configuration, against which the scale of a run is judged."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from beyondtask.bundle import preset
from beyondtask.data.declared.class_split import ROLES
from beyondtask.data.plan import plan_dataset
from beyondtask.planner.tasks import REPLICATE, ExperimentPlan, Related
from beyondtask.settings.reading import read_configuration
from beyondtask.settings.seeds import listed
from beyondtask.store import cards
from beyondtask.store.hashing import digest
from beyondtask.studies.catalog import STUDIES, Configuration
from beyondtask.studies.story import Claim

Recipe = dict[str, Any]  # the settings of a run by their paths, without what chance decides


@cache
def _configuration() -> Configuration:
    return read_configuration(preset("thesis"), Configuration, {})


@cache
def kinds_of(study: str, name: str) -> tuple[str, str]:
    """The kind of one of its experiments, and that of its dataset."""
    return _configuration().kinds_of(study, name)


def by_protocol(study: str, claim: Claim) -> dict[str, Claim]:
    """A claim has the released protocol too if its experiment has a twin that follows it."""
    twin = claim.as_released()
    has_twin = twin.experiment in _configuration().experiments(study)
    return {"corrected": claim} | ({"released": twin} if has_twin else {})


def seeds_of(study: str, name: str) -> int:
    return len(listed(getattr(_configuration().experiments(study)[name], "seeds", 1)))


def differences(
    runs: Iterable[dict[str, Any]], study: str, name: str, *, renumbered: bool = False
) -> list[str]:
    """How these settings differ from the nearest run of that experiment, at any seed or subset.

    The runs are at the thesis's scale if there is nothing to say. Where classes are `renumbered`,
    only how many have each role is compared.
    """
    theirs, ours, found = _recipes(study, name), dict(map(_keyed, runs)), dict[str, None]()
    if renumbered:
        theirs, ours = (dict(map(_with_counts, own.values())) for own in (theirs, ours))
    for key, recipe in ours.items():
        if key not in theirs:
            nearest = min(theirs.values(), key=lambda other: len(_differing(recipe, other)))
            found |= dict.fromkeys(_in_words(recipe, nearest))
    return list(found)


@cache
def _recipes(study: str, name: str) -> dict[str, Recipe]:
    runs = {run.arm: run for run in _plan(study, name).runs}.values()
    recipes = dict(_keyed(run.task.identity) for run in runs)
    joined = _configuration().experiments(study)[name].joined
    return recipes | _recipes(*joined) if joined else recipes


@cache
def _plan(study: str, name: str) -> ExperimentPlan:
    known, settings = _configuration().datasets, _configuration().experiments(study)[name]
    own = known.get(getattr(settings, "dataset", ""))
    others = {
        key: plan_dataset(known[other], whole=True)
        for key, other in settings.other_datasets.items()
    }
    related = Related(others, _plan(*settings.joined) if settings.joined else None)
    with cards.trusted():
        return STUDIES[study].plan(settings, own and plan_dataset(own, whole=True), related)


def _keyed(settings: dict[str, Any]) -> tuple[str, Recipe]:
    recipe = dict(_leaves(settings))
    return digest(recipe), recipe


def _with_counts(recipe: Recipe) -> tuple[str, Recipe]:
    counts = {path: len(recipe[path]) for path in recipe if path.rpartition("/")[2] in ROLES}
    return digest(recipe | counts), recipe | counts


def _leaves(settings: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    # A complete dataset is the same in whichever official layout it came.
    dropped = {*REPLICATE, *(("content", "format") if settings.get("complete") else ())}
    for key, value in settings.items():
        if key not in dropped and isinstance(value, dict):
            yield from _leaves(value, f"{above}{key}/")
        elif key not in dropped:
            yield f"{above}{key}", list(value) if isinstance(value, tuple) else value


def _differing(one: Recipe, other: Recipe) -> list[str]:
    return [path for path in one | other if one.get(path) != other.get(path)]


def _in_words(ours: Recipe, theirs: Recipe) -> Iterator[str]:
    paths = _differing(ours, theirs)
    parts = [path.removesuffix("complete") for path in paths if path.endswith("data/complete")]
    if parts:
        yield "only a part of the dataset is used"
    for path in (path for path in paths if not path.startswith(tuple(parts))):
        *above, key = path.split("/")
        name = above[-1] if key == "module" else key.replace("_", " ")
        mine, usual = (_briefly(recipe.get(path)) for recipe in (ours, theirs))
        yield f"{name} is {mine}, not {usual}" if mine and usual else f"{name} differs"


def _briefly(value: Any) -> str:
    """Empty for what is too long to read, such as a digest."""
    if isinstance(value, float):
        return f"{value:g}"
    text = "unset" if value is None else re.sub(r"^beyondtask\.(\w+\.)*", "", str(value))
    return text if len(text) <= 30 else ""
