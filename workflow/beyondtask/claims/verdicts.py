"""The rules that turn a measurement into a verdict."""

import math
from dataclasses import dataclass

from scipy.special import stdtrit

from beyondtask.analysis.comparison import FEWEST_THAT_TIE
from beyondtask.analysis.quantities import fishers_z
from beyondtask.claims.ranks import Seeds
from beyondtask.studies.story import Finding, Number

NOT_RUN = "not run"
DEPENDS = "depends on ε"  # the one setting that the thesis leaves out and the tables sweep
GOOD = {"supported", "matches", "better"}
CONCLUSIVE = {*GOOD, "contradicted", "worse"}


@dataclass(frozen=True)
class Measurement:
    ours: float = math.nan
    low: float = math.nan
    high: float = math.nan
    runs: int = 0
    planned: int = 0
    freedom: float = math.nan  # of the t distribution behind the interval
    is_fishers: bool = False  # whether the interval is symmetric in Fisher's z
    diverged: int = 0  # which `runs` leaves out
    ranked: Seeds = ()  # every seed, if some have no value and so `ours` is their median

    @property
    def has_ended(self) -> bool:
        return bool(self.runs or self.diverged)

    @property
    def has_interval(self) -> bool:
        several = self.runs > 1 or bool(self.ranked)
        return several and not math.isnan(self.low) and not math.isnan(self.high)

    def is_within(self, least: float, most: float) -> bool:
        return (least < self.low or least == -math.inf) and (self.high < most or most == math.inf)

    @property
    def is_tie(self) -> bool:
        """Counts of errors often tie by chance, and then only a sign test is left."""
        return not self.ranked and math.isclose(self.low, self.high, abs_tol=1e-12)

    def scaled(self, value: float) -> float:
        return fishers_z(value) if self.is_fishers else value

    def quantile(self, level: float) -> float:
        return float(stdtrit(self.freedom, 1 - level / 2))


def judge_finding(claim: Finding, found: Measurement) -> tuple[str, str]:
    """The verdict, and its reason where the numbers do not show it."""
    if not found.has_ended:
        return NOT_RUN, ""
    if not claim.plus:
        return "inconclusive", "Only a picture can show this; see the figure."
    if reason := why_undecided(found):
        return "inconclusive", reason
    least, most = claim.between
    if found.is_within(least, most):
        return "supported", ""
    return "contradicted" if found.high < least or found.low > most else "inconclusive", ""


def judge_number(claim: Number, found: Measurement, scale: str) -> tuple[str, str]:
    if not found.has_ended:
        return NOT_RUN, ""
    if claim.incomparable or scale != "thesis":
        return "not comparable", claim.incomparable
    if reason := why_undecided(found):
        return "inconclusive", reason
    least, most = claim.between
    reason = f"From {least:.3g} to {most:.3g} counts as a match."
    if found.is_within(least, most):
        return "matches", reason
    if found.high >= least and found.low <= most:
        return "inconclusive", reason
    if not claim.better:
        return "worse", f"{reason} It has no better side, so any departure counts as worse."
    return "better" if (found.high < least) == (claim.better == "lower") else "worse", reason


def why_undecided(found: Measurement) -> str:
    if not found.has_interval:
        is_one = (found.runs, found.diverged) == (1, 0)
        return "One seed gives no interval." if is_one else "These runs give no interval."
    if found.runs < FEWEST_THAT_TIE and found.is_tie:
        return "These few runs tie, so their spread is unknown."
    return ""
