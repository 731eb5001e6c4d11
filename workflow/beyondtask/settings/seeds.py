"""`seeds`: a number of them, counted from 0, or a list of seeds and ranges."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from beyondtask.settings.base import as_list

MOST_SEEDS = 10_000

_RANGE = re.compile(r"(\d{1,12})(?:\s*(?:-|–|\.\.|to)\s*(\d{1,12}))?")
_ITEM = {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "string"}]}


def _read(given: Any) -> int | tuple[int, ...]:
    if isinstance(given, int | str) and re.fullmatch(r"\s*-?\d+\s*", str(given)):
        if not 1 <= int(given) <= MOST_SEEDS:
            raise ValueError(f"expected a number of seeds from 1 to {MOST_SEEDS:,}, not {given}")
        return int(given)
    seeds: set[int] = set()
    for item in as_list(given) or [""]:
        if not (found := _RANGE.fullmatch(str(item).strip())):
            raise ValueError(
                "expected a number of seeds, a range such as 5-9, or a list in brackets such as "
                f"[0-2, 7], not {str(item)!r}"
            )
        first, last = int(found[1]), int(found[2] or found[1])
        if not first <= last < MOST_SEEDS:
            raise ValueError(f"seeds rise from 0 to {MOST_SEEDS - 1:,}, and {item} does not")
        if repeated := seeds.intersection(range(first, last + 1)):
            raise ValueError(f"the seed {min(repeated)} is listed twice")
        seeds.update(range(first, last + 1))
    return tuple(sorted(seeds))


Seeds = Annotated[
    int | tuple[int, ...],
    PlainValidator(_read),
    WithJsonSchema({"anyOf": [*_ITEM["anyOf"], {"type": "array", "items": _ITEM}]}),
]


def listed(seeds: int | Sequence[int]) -> Sequence[int]:
    return range(seeds) if isinstance(seeds, int) else seeds
