"""The options of a user's own code, whose types no settings model knows."""

import math
import re
from typing import Annotated, Any

from pydantic import BeforeValidator

_WORDS = {"true": True, "false": False, "True": True, "False": False, "None": None}
_WORDS |= {"TRUE": True, "FALSE": False}
_WHOLE = r"[+-]?(0|[1-9](_?[0-9]){0,17})"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_UNCLEAR = r"(?i)yes|no|on|off|[+-]?\.?(inf|nan)|[+-]?[0-9]+(,[0-9]+)?"


class Quoted(str):
    """Text that a configuration put in quotes, and that therefore stays text."""


def typed(value: Any) -> Any:
    """Numbers and truth values, from the text that the configuration's loader leaves."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(typed, value))
    if isinstance(value, Quoted):
        return str(value)
    if not isinstance(value, str):
        return value
    if re.fullmatch(_WHOLE, value):
        return int(value)
    is_number = re.fullmatch(_NUMBER, value)
    if re.fullmatch(_UNCLEAR, value) or (is_number and not math.isfinite(float(value))):
        raise ValueError(
            f"{value} is unclear. Write true, false or a finite number such as 0.5, or put text "
            "in quotes"
        )
    return float(value) if is_number else _WORDS.get(value, value)


Options = Annotated[dict[str, Any], BeforeValidator(lambda given: typed(given or {}))]
