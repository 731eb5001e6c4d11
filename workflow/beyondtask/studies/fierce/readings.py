"""Our rules for what the thesis reads off its figures by eye."""

import math

import pandas as pd

STABLE_WITHIN = 0.1
EARLY, LATE = (0.05, 0.15), (0.9, 1)  # shares of the epochs. The thesis's turn is at 50 of 500.


def late_change(curve: pd.Series) -> float:
    """Its mean over the late epochs, less that over the early ones.

    Both are fixed in advance. From its lowest point, any noisy curve would seem to rise.
    """

    def mean(start: float, end: float) -> float:
        return curve.iloc[math.floor(start * len(curve)) : math.ceil(end * len(curve))].mean()

    return mean(*LATE) - mean(*EARLY)


def halfway_up(curve: pd.Series) -> float:
    """Where the curve is first halfway through its largest rise; its start, if it never rises."""
    top = (curve - curve.cummin()).idxmax()
    rise = curve.loc[curve.loc[:top].idxmin() : top]
    return (rise >= (rise.iloc[0] + rise.iloc[-1]) / 2).idxmax()


def stable_from(curve: pd.Series) -> float:
    """The first place from which the curve stays within a tenth of its last value."""
    backwards = curve.sort_index(ascending=False)
    near = (backwards - backwards.iloc[0]).abs() <= STABLE_WITHIN * backwards.iloc[0]
    return backwards.index[near.cummin()].min()
