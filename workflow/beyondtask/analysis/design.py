"""How an experiment's runs were repeated and validated, which decides what its intervals mean."""

from dataclasses import dataclass

TRIAL, FINAL = "trial", "final"  # a run that had samples set aside, and one that had them all
TRIVIAL = "trivial"  # the role of the baseline that ignores its input


@dataclass(frozen=True)
class Design:
    splits: int = 1
    overlap: float = 0  # held-out samples for each training one, if the split is repeated
    held_out: int = 0  # samples, if their number enters the intervals
    is_validated: bool = False
    refits: bool = False  # whether trials choose, and other runs are reported
    keeps_weights: bool = False

    @property
    def is_over_seeds(self) -> bool:
        """As in the thesis."""
        return self.splits == 1 and not self.held_out

    @property
    def keys(self) -> list[str]:
        """That tell its rows apart, beside a method and its values."""
        return ["tuned"] if self.refits or self.splits > 1 else []

    @property
    def passed_over(self) -> str:
        """What the rows are that do not stand for their method."""
        if self.refits:
            return "a trial, trained without the validation samples"
        return "not chosen on validation samples" if self.is_validated else "a value of a sweep"

    @property
    def meaning(self) -> str:
        if self.splits > 1:
            return f"They are over {self.splits} random splits, and allow for their overlap."
        if self.held_out:
            return f"They count the seeds, and the chance in {self.held_out:,} held-out samples."
        return "They are over seeds, for this one split."


OVER_SEEDS = Design()


def tuned_label(choice: str) -> str:
    """`chosen_for_transfer` is made by runs that are `tuned for transfer`."""
    return choice.replace("chosen", "tuned").replace("_", " ")
