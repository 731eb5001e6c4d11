"""A JSON Schema that accepts a configuration as people type it."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from beyondtask.studies.catalog import Configuration

NOTHING = {"type": "null"}  # a key with nothing under it


def description(model: type[BaseModel], key: str) -> str:
    """The docstring below the field. pydantic would read it at import, and slow planning."""
    return model.model_fields[key].description or next(
        (found for base in model.__mro__ if (found := _docstrings(base).get(key))), ""
    )


@cache
def _docstrings(model: type) -> dict[str, str]:
    if model is Configuration or not model.__module__.startswith("beyondtask"):
        return {}
    [definition] = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


class _AsTyped(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> dict[str, Any]:
        """An editor takes the class name 7 for a number. We do not."""
        return {"type": ["string", "number", "boolean"]}

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().function_before_schema(schema)
        if inner.get("type") == "array":  # a list of one item needs no brackets
            return {"anyOf": [inner, inner["items"], NOTHING]}
        return inner if "properties" in inner else {"anyOf": [inner, NOTHING]}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found, model = super().model_schema(schema), schema["cls"]
        found.pop("description", None)
        for key, values in found["properties"].items():
            values.pop("title", None)
            values["description"] = description(model, key)
        if hasattr(model, "_from_name"):  # its first key can stand for all of it
            return {"anyOf": [found, next(iter(found["properties"].values()))]}
        return found if "required" in found else {"anyOf": [found, NOTHING]}


def json_schema() -> dict[str, Any]:
    schema = Configuration.model_json_schema(schema_generator=_AsTyped)
    return {"$schema": _AsTyped.schema_dialect, **schema}
