"""A user's list of undirected edges: two vertex numbers on each line."""

import re

from beyondtask.errors import InputError
from beyondtask.store.cards import existing

LARGEST_BYTES = 5_000_000
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's #N/A or #REF!
_SEPARATORS = re.compile(r"""[\s,;|"']+""")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


def read_edge_list(source: str, nodes: int) -> list[tuple[int, int]]:
    """Sorted, each once with its smaller end first, and without self loops."""
    lines = _lines(source)
    rows = [[c for c in _SEPARATORS.split(_COMMENT.sub("", line)) if c] for line in lines]
    edges: set[tuple[int, int]] = set()
    for position in range(_after_header(rows), len(rows)):
        if not (cells := rows[position]):
            continue
        ends = list(map(float, cells)) if all(map(_NUMBER.fullmatch, cells)) else []
        if len(ends) != 2 or not all(end.is_integer() and 0 <= end < nodes for end in ends):
            raise InputError(
                f"{source}, line {position + 1}: expected two vertex numbers from 0 to {nodes - 1} "
                f"and nothing else, not {lines[position].strip()[:80]!r}."
            )
        edges.add((int(min(ends)), int(max(ends))))
    if not (between := sorted(edge for edge in edges if edge[0] != edge[1])):
        raise InputError(f"{source} lists no edge. Write two vertex numbers on each line.")
    return between


def _lines(source: str) -> list[str]:
    path = existing(source)
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{source} is over the limit of {LARGEST_BYTES // 10**6} MB.")
        return path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. Save it as CSV UTF-8.") from None


def _after_header(rows: list[list[str]]) -> int:
    """The header is the last row of words alone above the first that has only numbers."""
    start = 0
    for position, cells in enumerate(rows):
        if cells and all(map(_NUMBER.fullmatch, cells)):
            break
        if cells and all(cell[0].isalpha() for cell in cells):
            start = position + 1
    return start
