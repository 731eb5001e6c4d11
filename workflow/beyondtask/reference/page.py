"""The page that lists every key, and the targets against the items of the thesis."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from beyondtask.bundle import preset, workflow_root
from beyondtask.models.settings import BackboneSettings
from beyondtask.reference.schema import description
from beyondtask.settings.reading import read_configuration
from beyondtask.studies.catalog import STUDIES, Configuration
from beyondtask.training.criteria.settings import Method
from beyondtask.training.settings import Recipe

# Used in several places, and listed once.
SHARED: dict[type[BaseModel], str] = {
    Recipe: "A recipe",
    BackboneSettings: "A backbone",
    Method: "A criterion",
}
OPENING = """# Reference

`make docs` generates this page from the settings. [Configuration](configuration.md)
is the guide."""


def page() -> str:
    parts = [OPENING, "## The top level", _table(Configuration)]
    for section in ("datasets", *STUDIES):
        parts.append(f"## Under `{section}`")
        for model in _models(Configuration.model_fields[section].annotation):
            if kind := model.model_fields.get("kind"):
                parts.append(
                    "### `kind:` " + ", ".join(f"`{k}`" for k in _choices(kind.annotation))
                )
            parts.append(_table(model))
    for model, title in SHARED.items():
        short = f"Where only `{next(iter(model.model_fields))}` is set, its value alone will do."
        parts += [f"## {title}", short * hasattr(model, "_from_name"), _table(model)]
    parts += [
        "## Targets",
        "Each takes the runs that it shows from these experiments of the `thesis` preset.",
        _targets(),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(model: type[BaseModel]) -> str:
    rows = list(_rows(model, ""))
    return _markdown(("Key", "Default", "Meaning"), rows) if rows else "It has no other key."


def _rows(model: type[BaseModel], prefix: str) -> Iterator[tuple[str, str, str]]:
    """Those of a recipe are only the ones in which it differs from the shared one."""
    base = Recipe.model_fields if issubclass(model, Recipe) and model is not Recipe else {}
    for key, field in model.model_fields.items():
        if key == "kind" or (key in base and base[key].default == field.default):
            continue
        is_section = model is Configuration and get_origin(field.annotation) is dict
        inner = [] if is_section else _models(field.annotation)
        meaning = [description(model, key), *_bounds(field)]
        if is_section:
            meaning.append(f"See [below](#under-{key}).")
        if choices := _choices(field.annotation):
            some = "Any" if get_origin(field.annotation) is tuple else "One"
            meaning.append(f"{some} of " + ", ".join(f"`{choice}`" for choice in choices) + ".")
        for shared, title in SHARED.items():
            if any(issubclass(one, shared) for one in inner):
                meaning.append(f"See [{title.lower()}](#{title.lower().replace(' ', '-')}).")
        default = (
            "required"
            if field.is_required()
            else _shown(field.get_default(call_default_factory=True))
        )
        yield f"`{prefix}{key}`", default, " ".join(meaning)
        for one in inner:
            if one not in SHARED:
                yield from _rows(one, f"{prefix}{key}.")


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    arguments = () if get_origin(annotation) is Literal else get_args(annotation)
    for argument in arguments[:1] if get_origin(annotation) is Annotated else arguments:
        yield from _parts(argument)


def _models(annotation: Any) -> list[type[BaseModel]]:
    return [
        p
        for p in _parts(annotation)
        if not get_origin(p) and isinstance(p, type) and issubclass(p, BaseModel)
    ]


def _choices(annotation: Any) -> list[str]:
    return [c for part in _parts(annotation) if get_origin(part) is Literal for c in get_args(part)]


def _bounds(field: FieldInfo) -> list[str]:
    most = [bound.le for bound in field.metadata if hasattr(bound, "le")]
    return [f"At most {value:,.0f}." for value in most if value > 1]


def _shown(value: Any) -> str:
    if isinstance(value, BackboneSettings):
        return f"`{value.model}`"
    if isinstance(value, dict):
        return "; ".join(f"{name} ({_set_in(method)})" for name, method in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(_shown, value))
    if isinstance(value, bool | str):
        return f"`{str(value).lower() if isinstance(value, bool) else value}`"
    return "" if value is None or isinstance(value, BaseModel) else f"{value:g}"


def _set_in(method: BaseModel) -> str:
    given = method.model_fields_set - {"mix"}
    (_, first), *others = ((key, value) for key, value in method if key in given)
    return ", ".join([_shown(first), *(f"{key} {_shown(value)}" for key, value in others)])


def _targets() -> str:
    thesis, rows = read_configuration(preset("thesis"), Configuration, {}), []
    for study, declared in STUDIES.items():
        items: dict[str, list[str]] = {}
        for item in declared.reproducible:
            names = [name for name, e in thesis.experiments(study).items() if item in e.reproduces]
            items.setdefault(", ".join(names), []).append(f"`{item}`")
        rows += [(", ".join(targets), f"`{study}`", names) for names, targets in items.items()]
    return _markdown(("Target", "Study", "Experiments"), rows)


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    (workflow_root() / "docs/reference.md").write_text(page(), encoding="utf-8")
