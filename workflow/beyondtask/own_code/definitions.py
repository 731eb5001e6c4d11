"""The statements that one of a user's definitions rests on, for its fingerprint.

A loss and a network often share a file, and an edit to one must not retrain the other's runs.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name

from beyondtask.errors import InputError
from beyondtask.own_code.plugins import is_local, source_of

WHOLE = "*"
BY_NAME = {"globals", "eval", "exec", "vars"}  # code with these could reach anything

Import = ast.Import | ast.ImportFrom


def statements_behind(identifier: str) -> tuple[dict[str, list[ast.stmt]], set[str]]:
    """By module, over the working folder and its own package; and the other modules imported."""
    first, _, name = identifier.partition(":")
    files: dict[str, _File] = {}
    waiting, seen, others = [(first, name)], set(), set()
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        module, name = wanted
        if module.partition(".")[0] != first.partition(".")[0] and not is_local(module):
            others.add(module)
        elif module in files or source_of(module):
            file = files[module] = files.get(module) or _File(module)
            waiting += file.take(name)
    return {module: files[module].taken for module in sorted(files)}, others


def texts_behind(identifier: str) -> list[str]:
    constants = (node.value for node in _nodes_behind(identifier) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def uses_module_table(identifier: str) -> bool:
    """Through `sys.modules` it could reach any definition of its file, without naming it."""
    return any(ast.unparse(one) == "sys.modules" for one in _attributes_behind(identifier))


def calls_eval(identifier: str) -> bool:
    """Whether it may put a module in evaluation mode."""
    return any(one.attr in ("eval", "train") for one in _attributes_behind(identifier))


def _attributes_behind(identifier: str) -> Iterator[ast.Attribute]:
    return (node for node in _nodes_behind(identifier) if isinstance(node, ast.Attribute))


@cache
def _nodes_behind(identifier: str) -> list[ast.AST]:
    statements = (one for own in statements_behind(identifier)[0].values() for one in own)
    return [node for statement in statements for node in ast.walk(statement)]


class _File:
    def __init__(self, module: str) -> None:
        path = source_of(module)
        assert path
        try:
            tree = ast.parse(path.read_bytes(), path.name)
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{path} is not valid Python: {error}") from None
        self._module = module
        self._package = module if path.stem == "__init__" else module.rpartition(".")[0]
        self._statements = [part for whole in tree.body for part in _parts(whole)]
        self._taken: set[int] = set()
        self._binding: dict[str | None, list[int]] = defaultdict(list)
        own = {name for one in self._statements if self._is_own(one) for name in _bound(one, set())}
        for at, statement in enumerate(self._statements):
            for name in _bound(statement, own):
                self._binding[name].append(at)

    @property
    def taken(self) -> list[ast.stmt]:
        return [self._statements[at] for at in sorted(self._taken)]

    def take(self, name: str) -> Iterator[tuple[str, str]]:
        """Gives the modules and names that the statements behind `name` use in turn."""
        everything = range(len(self._statements))
        behind = everything if name == WHOLE else self._binding[name] + self._binding[None]
        for at in set(behind) - self._taken:
            self._taken.add(at)
            for node in ast.walk(self._statements[at]):
                if isinstance(node, ast.Name):
                    yield self._module, WHOLE if node.id in BY_NAME else node.id
                elif isinstance(node, Import):
                    yield from self._imported(node)

    def _is_own(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, Import):
            return True
        top = self._module.partition(".")[0]
        return any(m.partition(".")[0] == top or is_local(m) for m, _ in self._imported(statement))

    def _imported(self, node: Import) -> Iterator[tuple[str, str]]:
        for alias in node.names:
            if isinstance(node, ast.Import):
                yield alias.name, WHOLE
            elif self._package or not node.level:
                module = resolve_name("." * node.level + (node.module or ""), self._package)
                yield from ((module, alias.name), (f"{module}.{alias.name}", WHOLE))


def _parts(statement: ast.stmt) -> Iterator[ast.stmt]:
    """An import of several names is one for each. What only a script would run is left out."""
    if isinstance(statement, ast.Import):
        yield from (ast.Import([alias]) for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        for alias in statement.names:
            yield ast.ImportFrom(statement.module, [alias], statement.level)
    elif isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
        yield from statement.orelse
    else:
        yield statement


def _bound(statement: ast.stmt, own: set[str | None]) -> list[str | None]:
    """The names that it defines. None means that it may affect anything, and so always counts.

    That is so of a decorator among the user's `own` names, which may fill a registry.
    """
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            used = (node for one in statement.decorator_list for node in ast.walk(one))
            registered = any(isinstance(node, ast.Name) and node.id in own for node in used)
            return [name, None] if registered else [name]
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != WHOLE:
            return [alias.asname or alias.name.partition(".")[0]]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
    return [None]
