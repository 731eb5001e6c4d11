"""Which findings stay conclusive once it is allowed for that many were tested."""

import math
from collections.abc import Sequence

from scipy.special import stdtr

from beyondtask.claims.budget.looks import LEVEL
from beyondtask.claims.ranks import sign_test
from beyondtask.claims.verdicts import Measurement
from beyondtask.studies.story import Finding


def p_value(claim: Finding, found: Measurement) -> float:
    """The level at which the interval would just reach a bound of the claim."""
    if found.ranked:
        return sign_test(found.ranked, claim.between)
    if found.is_tie:
        return 1 if found.ours in claim.between else 2.0 ** (1 - found.runs)

    def reaching(bound: float) -> float:
        end = found.low if bound < found.ours else found.high
        gap, margin = (abs(found.scaled(at) - found.scaled(found.ours)) for at in (bound, end))
        t = found.quantile(LEVEL) * gap / margin if margin else math.inf
        return 2 * float(stdtr(found.freedom, -t))

    return max(reaching(bound) for bound in claim.between if math.isfinite(bound))


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which pass Holm's procedure. The chance that any does so falsely is at most `LEVEL`."""
    passed = [False] * len(p_values)
    for done, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[position] > LEVEL / (len(p_values) - done):
            break
        passed[position] = True
    return passed
