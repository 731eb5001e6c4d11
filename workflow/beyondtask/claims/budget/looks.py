"""The level of each look at a claim, so that all its looks together err one time in twenty.

Each number of runs has a share of the 5%, which is fixed before the first run. So the bound holds
whichever looks are taken, and whatever they lead us to buy.
"""

LEVEL = 0.05
AT_THE_PLANNED_LOOK = 0.035
AT_OTHER_RUNGS = 0.001  # between them
BETWEEN_RUNGS = 0.001  # where a budget ran out, or runs are missing
_RUNGS = (1, 2, 3, 5, 10, 20, 40, 70, 140, 300, 600, 1200, 2500, 5000)


def rungs(most: int, fewest: int) -> list[int]:
    """The numbers of units that a budget aims at. The last is all of them."""
    return [n for n in _RUNGS if n >= fewest and 1.3 * n < most] + [most]


def level_at(
    units: int, planned: int, ladder: list[int], at_planned: float = AT_THE_PLANNED_LOOK
) -> float:
    """The last run has what is left, so that going on without a budget is worth it."""
    others = [n for n in ladder[:-1] if n != planned]
    if units in others:
        return AT_OTHER_RUNGS / len(others)
    level = at_planned if units == planned else 0
    if units == ladder[-1]:
        level += LEVEL - at_planned - AT_OTHER_RUNGS - BETWEEN_RUNGS
    return level or BETWEEN_RUNGS / ladder[-1]


def level_of_first(
    units: int, planned: int, ladder: list[int], at_planned: float = AT_THE_PLANNED_LOOK
) -> float:
    """It also takes the shares of the numbers that it passed, since no result steered it there.

    A later look may not: passing a look only when it promises little would err more than 5%.
    """
    if units == ladder[-1]:
        return LEVEL
    return sum(level_at(n, planned, ladder, at_planned) for n in range(min(1, units), units + 1))
