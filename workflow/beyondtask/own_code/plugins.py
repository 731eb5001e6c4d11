"""Users' own code, which a configuration names as `module:name`.

Planning only reads it. It is run by jobs, and by the check that comes before them.
"""

import sys
from collections.abc import Collection
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from beyondtask.errors import InputError, suggest

CONTRACTS = {
    "criterion": """
    class Loss(nn.Module):
        def __init__(self, model, **options): ...
        def forward(self, model, x, y, generator): ...    # gives the loss, as one number""",
    "penalty": """
    class Penalty(nn.Module):
        def __init__(self, model, **options): ...
        def forward(self, features, logits, generator): ...    # gives one number, to be added""",
    "model": """
    def small(channels, **options): ...    # gives (body, the number of its features)""",
    "score": """
    def spread(features, labels, **options): ...    # gives a number; higher is better""",
}


def is_plugin(name: str) -> bool:
    module, _, attribute = name.partition(":")
    return all(part.isidentifier() for part in (*module.split("."), attribute))


def checked_name(name: str) -> str:
    """Refuse what was meant as `module:name`, and is not."""
    if ".py:" in name or name.endswith(".py") or (":" in name and not is_plugin(name)):
        raise ValueError(
            f"{name!r} is not `module:name`. For `Penalty` in mine.py write mine:Penalty, and in "
            "losses/mine.py, losses.mine:Penalty"
        )
    return name


def known_name(ours: Collection[str], name: str) -> str:
    if name not in ours and not is_plugin(checked_name(name)):
        raise ValueError(
            f"unknown value {name!r}: {suggest(name, ours)}. Your own is written `module:name`"
        )
    return name


def breach(identifier: str, kind: str, fault: str) -> InputError:
    return InputError(f"{identifier} {fault}. A {kind} is written like this:{CONTRACTS[kind]}")


def load(identifier: str, folder: Path | None = None) -> Any:
    """`folder` is the working folder, by default this one."""
    module, _, attribute = identifier.partition(":")
    folder, top = (folder or Path()).absolute(), module.partition(".")[0]
    local, installed = _local(top, folder), _installed(top)
    if local and local.origin and installed and not _is_same(local, installed):
        raise InputError(
            f"{identifier} could be in {local.origin} or in the installed module `{top}`. "
            "Give your file another name."
        )
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that no file there hides a library
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"{identifier}: there is no {module.replace('.', '/')}.py in {folder}, and no module "
            f"`{module}` is installed."
        ) from None
    if not hasattr(found, attribute):
        names = [name for name, value in vars(found).items() if callable(value)]
        raise InputError(
            f"{identifier}: {module} has no `{attribute}`: {suggest(attribute, names)}."
        )
    return getattr(found, attribute)


def is_local(module: str) -> bool:
    """Whether importing it would take it from the working folder."""
    top = module.partition(".")[0]
    local, installed = _local(top, Path.cwd()), _installed(top)
    return bool(local and (not installed or _is_same(local, installed)))


def source_of(module: str) -> Path | None:
    """Its file, found without running anything."""
    top, *below = module.split(".")
    spec = _installed(top) or _local(top, Path.cwd()) or PathFinder.find_spec(top)
    for name in below:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(name, folders)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _local(top: str, folder: Path) -> ModuleSpec | None:
    return PathFinder.find_spec(top, [str(folder)])


def _installed(top: str) -> ModuleSpec | None:
    """Not a mere folder of that name, which any real module would come before."""
    spec = None if top == "__main__" else find_spec(top)
    return spec if spec and spec.origin else None


def _is_same(one: ModuleSpec, other: ModuleSpec) -> bool:
    return Path(one.origin or "").resolve() == Path(other.origin or "").resolve()
