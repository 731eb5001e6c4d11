"""Choose the experiment that speaks to a claim. Its outcome has no say in that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from beyondtask.claims import thesis
from beyondtask.claims.matching import Ambiguous, Substitute
from beyondtask.studies.experiments import Described
from beyondtask.studies.story import Claim

NOT_PLANNED = "No experiment of this configuration has its runs."
NOT_ASKED = "{} is tuned or on your own data, so it speaks of the thesis only with `reproduces`."
NOT_STARTED = "`{}` has no run yet."
AMBIGUOUS = "It cannot be judged on"
SCALES = ("thesis", "reduced", "stand-in")


class Reading(Protocol):
    """What one experiment has, or plans, for a claim."""

    @property
    def repeats(self) -> int:
        """Seeds or subsets. Diverged ones count, or a method's failure would be passed over."""

    @property
    def substitutes(self) -> Sequence[Substitute]: ...

    @property
    def settings(self) -> Iterable[dict[str, Any]]:
        """Of its runs."""


@dataclass(frozen=True)
class Offer[Offered: Described, Read: Reading]:
    experiment: Offered
    evidence: Read
    scale: str
    reductions: Sequence[str]  # how its runs differ from those of the thesis's preset


def choose[Offered: Described, Read: Reading](
    study: str,
    claim: Claim,
    siblings: Sequence[Claim],
    experiments: Iterable[Offered],
    read: Callable[[Claim, Offered], Read | None],
    *,
    of_thesis: bool,
) -> Offer[Offered, Read] | str:
    """The best offer, or why there is none. `siblings` are the claims with the same source."""
    offers, refusals = [], []
    for one, stands_in in _candidates(study, claim, siblings, experiments):
        try:
            evidence = read(claim, one)
        except Ambiguous as error:
            is_asked = one.speaks_of_thesis or not of_thesis
            why = f"{AMBIGUOUS} {one.title}: {error}" if is_asked else NOT_ASKED.format(one.title)
            refusals.append(why)
            continue
        if evidence and of_thesis and not one.speaks_of_thesis:
            refusals.append(NOT_ASKED.format(one.title))
        elif evidence and stands_in:
            offers.append(Offer(one, evidence, "stand-in", []))
        elif evidence:
            reductions = ["the images have a lower resolution"] if one.is_shrunk else []
            reductions += thesis.differences(
                evidence.settings, study, claim.experiment, renumbered=one.is_renumbered
            )
            scale = "reduced" if reductions or evidence.substitutes else "thesis"
            offers.append(Offer(one, evidence, scale, reductions))

    def preference(offer: Offer[Offered, Read]) -> tuple[int, ...]:
        one, repeats = offer.experiment, offer.evidence.repeats
        return not repeats, SCALES.index(offer.scale), *_is_other(one, claim), -repeats

    return min(offers, key=preference) if offers else next(iter(refusals), NOT_PLANNED)


def awaited(
    study: str, claim: Claim, siblings: Sequence[Claim], waiting: Iterable[Described]
) -> str:
    """Names the likeliest to speak to the claim, of the experiments with no run. Empty if none."""
    found = sorted(
        (stands_in, *_is_other(one, claim), one.target)
        for one, stands_in in _candidates(study, claim, siblings, waiting)
    )
    return NOT_STARTED.format(found[0][-1]) if found else ""


def _is_other(one: Described, claim: Claim) -> tuple[bool, bool]:
    """Than the claim's own experiment: by its name, and by what it reproduces."""
    return one.name != claim.experiment, claim.item not in one.reproduces


def _candidates[Offered: Described](
    study: str, claim: Claim, siblings: Sequence[Claim], experiments: Iterable[Offered]
) -> Iterator[tuple[Offered, bool]]:
    """The experiments of the claim's kind, and whether their data stands in for the thesis's.

    Other data stands in only for the first dataset of a table, so that one run never counts as
    several datasets.
    """
    kind, dataset = thesis.kinds_of(study, claim.experiment)
    kinds = (thesis.kinds_of(study, sibling.experiment) for sibling in siblings)
    datasets = [their_dataset for their_kind, their_dataset in kinds if their_kind == kind]
    for one in experiments:
        stands_in = dataset == datasets[0] and one.dataset not in datasets
        if one.kind == kind and (one.dataset == dataset or stands_in):
            yield one, stands_in
