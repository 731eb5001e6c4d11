"""Read a YAML configuration and turn what is wrong with it into one message."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from beyondtask.errors import InputError, suggest
from beyondtask.settings.options import Quoted

MOST_DEPTH, MOST_VALUES, LARGEST_BYTES = 30, 200_000, 2_000_000

_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the models to convert, and refuses repeated keys.

    YAML's own guesses make text of `1e-3`, False of `no` and 8 of `010`.
    """

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_MERGE, _NULL)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._depth = 0
        self._sizes: dict[int, int] = {}  # of each node, with its aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        mark = self.peek_event().start_mark
        if self._depth > MOST_DEPTH:
            raise yaml.MarkedYAMLError(
                problem=f"it nests over {MOST_DEPTH} deep, which is the limit", problem_mark=mark
            )
        is_alias = self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            items = () if node.id == "scalar" else node.value
            parts = chain(*items) if node.id == "mapping" else items
            self._sizes[id(node)] = 1 + sum(self._sizes[id(part)] for part in parts)
        if self._sizes.get(id(node), math.inf) > MOST_VALUES:  # an alias of its own parent has none
            problem = f"with its aliases it has over {MOST_VALUES:,} values, which is the limit"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

    def construct_scalar(self, node: Any) -> Any:
        text = super().construct_scalar(node)
        return Quoted(text) if getattr(node, "style", None) else text

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return node


def read_configuration[Model: BaseModel](
    path: Path, model: type[Model], overrides: Mapping[str, Any]
) -> Model:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(
                f"{path} is over {LARGEST_BYTES // 10**6} MB, the limit of a configuration."
            )
        with path.open("rb") as file:
            values = yaml.load(file, _TextLoader)
    except OSError as error:
        raise InputError(f"cannot read the configuration {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold `key: value` lines, such as `name: birds`")
    values = _merged(values, overrides)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
        # pydantic also calls a list too short when its only items were refused.
        if any(problem["type"] != "too_short" for problem in problems):
            problems = [problem for problem in problems if problem["type"] != "too_short"]
        raise invalid(path, [_describe(problem, values) for problem in problems]) from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`--set a.b=1`, by its dotted key. A value is read as it would be in the file."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as mixup.a.seeds=5, not {assignment!r}.")
        try:
            values[key.strip()] = yaml.load(text, _TextLoader)
        except yaml.YAMLError as error:
            raise InputError(f"--set {key}: the value is not valid YAML: {error}") from None
    return values


def invalid(path: Path, problems: list[str]) -> InputError:
    return InputError("\n  ".join([f"the configuration {path} cannot be used:", *problems]))


def _merged(values: Any, overrides: Any) -> Any:
    if not isinstance(overrides, Mapping):
        return overrides
    merged = dict(values) if isinstance(values, dict) else {}
    for key, new in overrides.items():
        if isinstance(key, str) and key not in merged and "." in key:
            # A name may hold a dot itself, so the longest one that is there wins.
            starts = [name for name in merged if key.startswith(f"{name}.")]
            first = max(starts, key=len, default=key.partition(".")[0])
            key, new = first, {key.removeprefix(f"{first}."): new}
        merged[key] = _merged(merged.get(key), new)
    return merged


def _describe(problem: ErrorDetails, values: Any) -> str:
    keys = []
    for part in problem["loc"]:
        if isinstance(values, dict) and part in values:
            values = values[part]
        elif isinstance(values, list) and isinstance(part, int):
            values = values[part]
            continue
        elif problem["type"] != "missing" or part != problem["loc"][-1]:
            continue  # pydantic's own markers, such as the tag of a union
        keys.append(str(part))

    context = problem.get("ctx", {})
    match problem["type"]:
        case "value_error":
            text = str(context["error"])
        case "missing":
            text = "this key is required"
        case "union_tag_not_found":
            text = f"the key {context['discriminator']} is required"
        case "union_tag_invalid":
            keys.append(context["discriminator"].strip("'"))
            text = _unknown(context["tag"], context["expected_tags"])
        case "literal_error":
            text = _unknown(str(problem["input"]), context["expected"])
        case "model_type" | "dict_type" | "model_attributes_type":
            text = f"expected `key: value` lines, not {problem['input']!r}"
        case "too_short":
            text = f"list at least {context['min_length']}"
        case _:
            text = (
                f"{problem['msg'].replace('Input should be', 'expected')}, not {problem['input']!r}"
            )
    return f"{'.'.join(keys)}: {text}" if keys else text


def _unknown(given: str, quoted_choices: str) -> str:
    return f"unknown value {given!r}: " + suggest(given, re.findall(r"'([^']*)'", quoted_choices))
