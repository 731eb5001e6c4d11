"""Fingerprints of the code that a job imports, blind to comments, docstrings and layout.

Snakemake does not see imported modules, so these are what tells that a result's code was edited.
"""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from beyondtask.own_code.definitions import statements_behind
from beyondtask.own_code.plugins import is_plugin
from beyondtask.store.hashing import digest
from beyondtask.store.identifiers import path_of

PACKAGE = Path(__file__).resolve().parents[1]

# These decide what to run and say how it goes. All that they pass to a job is in its settings hash.
NEUTRAL_PACKAGES = {"bundle", "errors", "own_code", "pipeline", "planner", "store", "version"}
NEUTRAL_NAMES = {"settings", "plan"}  # at any depth

# The only AST fields that are hashed when they are 0 or False. Stored digests depend on this set.
FIELDS_HASHED_AT_ZERO = frozenset({"level", "is_async", "simple", "value"})


@cache
def code_of(*modules: str, package: Path = PACKAGE) -> dict[str, str]:
    """The digest of the modules with these identifiers, and of all of ours that they import."""
    found: dict[str, str] = {}
    waiting = list(map(path_of, modules))
    while waiting:
        name = waiting.pop()
        if is_plugin(name):
            found[name], imported = _read_plugin(name)
            waiting += imported
        elif name not in found and not _is_neutral(name):
            found[name], imported = _read(name, package)
            waiting += imported
    return dict(sorted(found.items()))


def clear_code_cache() -> None:
    """Make `code_of` read the package's files again. It parses only those whose bytes changed."""
    code_of.cache_clear()
    _read.cache_clear()


def all_code() -> dict[str, str]:
    paths = (path.relative_to(PACKAGE.parent) for path in PACKAGE.rglob("[!._]*.py"))
    return code_of(*(".".join(path.with_suffix("").parts) for path in paths))


def source_digest(source: str | bytes) -> str:
    return digest(_plain(ast.parse(source)))


def _is_neutral(module: str) -> bool:
    _, package, *_ = parts = module.split(".")
    return package in NEUTRAL_PACKAGES or not NEUTRAL_NAMES.isdisjoint(parts)


def _is_ours(name: str, package: Path) -> bool:
    """Whether an imported name is a module of that package."""
    return name.startswith(f"{package.name}.") and _path(name, package).is_file()


def _path(module: str, package: Path) -> Path:
    return package.parent / f"{module.replace('.', '/')}.py"


@cache
def _read(module: str, package: Path) -> tuple[str, list[str]]:
    return _parse_module(module, package, _path(module, package).read_bytes())


@cache
def _parse_module(module: str, package: Path, source: bytes) -> tuple[str, list[str]]:
    """Return the digest of `source`, and the modules of `package` that it imports."""
    tree = ast.parse(source)
    imported = _imported_names(tree, module.rpartition(".")[0])
    return digest(_plain(tree)), [name for name in imported if _is_ours(name, package)]


@cache
def _read_plugin(identifier: str) -> tuple[str, list[str]]:
    """One that is absent has a digest too, so that a laptop can draw its runs."""
    statements, imported = statements_behind(identifier)
    ours = [name for name in imported if _is_ours(name, PACKAGE)]
    return digest({module: _plain(own) for module, own in statements.items()}), ours


def _imported_names(tree: ast.AST, parent: str) -> Iterator[str]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), parent)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif not isinstance(node, ast.expr):  # most of the tree, and no import can be in one
            yield from _imported_names(node, parent)


def _plain(node: Any) -> Any:
    """Convert an AST to JSON values that are the same on every Python version.

    A new version adds fields that are None, [] or 0 in code that does not use its new syntax, as
    `Import.is_lazy` is. Such fields are omitted.
    """
    kind = type(node)
    if kind is list:
        return [_plain(item) for item in node if not _is_docstring(item)]
    if kind is ast.Constant:
        return ascii(node.value)
    if kind is ast.JoinedStr:
        return ["JoinedStr", _joined(node.values)]
    if not isinstance(node, ast.AST):
        return node
    fields = {}
    for name in node._fields:  # a loop, since every start of the workflow comes here 100,000 times
        value = _plain(getattr(node, name, None))
        if value or (value == 0 and name in FIELDS_HASHED_AT_ZERO):
            fields[name] = value
    return [kind.__name__, fields]


def _joined(values: list[ast.expr]) -> list[Any]:
    """The parts of an f-string. Versions differ in how they cut its literal text."""
    parts: list[Any] = [""]
    for value in values:
        if isinstance(value, ast.Constant):
            parts[-1] += str(value.value)
        else:
            parts += [_plain(value), ""]
    return parts


def _is_docstring(node: Any) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )
