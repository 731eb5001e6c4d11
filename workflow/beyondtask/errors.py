"""The error that is shown to users without a traceback, and help with wording it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

NEAR = 0.65  # of difflib's ratio, which is 0.5 for `pretrained` and `recipe`
KEPT = "Finished runs and checkpoints are kept, and the same command carries on."


class InputError(Exception):
    """Something that the user can mend. The message names the cause and the remedy."""


class NotSupplied(InputError):
    """A dataset that has to be downloaded by hand has no `source`. The rest can still run."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """Snakemake would wrap an exception in a traceback. It lets an exit through."""
    try:
        yield
    except InputError as error:
        sys.exit(f"beyondtask: {error}")
    except KeyboardInterrupt:
        sys.exit(f"beyondtask: stopped by Ctrl-C. {KEPT}")


def suggest(given: str, choices: Iterable[str]) -> str:
    """Point to a valid choice that is near to `given`, if there is one, and list some others."""
    choices = list(choices)
    if not choices:
        return "there is none to choose from"
    folded = {choice.casefold(): choice for choice in choices}
    given = given.casefold()
    # A word that was cut short, or is part of a longer name, is near too.
    containing = (one for one in sorted(folded, key=len) if len(given) > 2 and given in one)
    if not (near := [*get_close_matches(given, folded, n=1, cutoff=NEAR), *containing]):
        return f"the valid choices are {some_of(choices, 30)}"
    nearest = f"the nearest valid choice is {folded[near[0]]!r}"
    return f"{nearest} (of {', '.join(choices)})" if 1 < len(choices) <= 20 else nearest


def some_of(items: Iterable[object], most: int = 10) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
