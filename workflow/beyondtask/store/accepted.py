"""The edits that a user has declared harmless. They lie among the runs, and travel with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, product
from pathlib import Path

from beyondtask.errors import InputError, suggest
from beyondtask.own_code.plugins import is_plugin
from beyondtask.store.fingerprints import PACKAGE, all_code, code_of
from beyondtask.store.hashing import Edits, digest
from beyondtask.store.own_files import version_of
from beyondtask.store.records import RUNS, Stored, read_json, result_folders, slug, write_json
from beyondtask.store.shipped import AS_SHIPPED, edits_in, files_of, versions_of

ACCEPTED = RUNS / "accepted"
MOST_EQUIVALENTS = 1024  # each accepted module doubles the names that a checkpoint may have


class Accepted:
    """Which versions of each module give the same results."""

    def __init__(self) -> None:
        self._alike: dict[str, dict[str, frozenset[str]]] = {}
        self._version_of = cache(version_of)
        for path in ACCEPTED.glob("*.json"):
            values = read_json(path)
            module = values["module"]
            joined = frozenset().union(*(self.alike(module, one) for one in values["versions"]))
            self._alike.setdefault(module, {}).update(dict.fromkeys(joined, joined))

    def alike(self, module: str, version: str) -> frozenset[str]:
        return self._alike.get(module, {}).get(version, frozenset([version]))

    def differing(self, one: Edits, other: Edits) -> list[str]:
        return sorted(
            module
            for module in {*one, *other}
            if one.get(module, AS_SHIPPED) not in self.alike(module, other.get(module, AS_SHIPPED))
        )

    def changed_files(self, read: Mapping[str, str]) -> list[str]:
        """Those of the user's files that are no longer as they were read."""
        return [
            name
            for name, then in read.items()
            if (now := self._version_of(name)) and now not in self.alike(name, then)
        ]

    def equivalents(self, edits: Edits, code: Collection[str]) -> Iterator[Edits]:
        """Edits to `code` that `differing` cannot tell from these, the released versions first."""
        modules = [module for module in code if module in edits or module in self._alike]
        choices = (
            sorted(self.alike(module, edits.get(module, AS_SHIPPED)), key=lambda v: v != AS_SHIPPED)
            for module in modules
        )
        for versions in islice(product(*choices), MOST_EQUIVALENTS):
            yield {m: v for m, v in zip(modules, versions, strict=True) if v != AS_SHIPPED}


def accept(names: Sequence[str], earlier: str | None = None) -> list[str]:
    """Declare that modules, as they are now, compute what they did for the stored results.

    `earlier` chooses among their versions, if results of several are stored.
    """
    code, accepted = all_code() | code_of(*filter(is_plugin, names)), Accepted()
    records = [stored.record for folder in result_folders() if (stored := Stored.find(folder))]
    files = {name: version_of(name) for record in records for name in files_of(record)}
    modules = [
        str(Path(n)) if str(Path(n)) in files else _module(n, [*code, *files]) for n in names
    ]
    for record in [] if earlier else records:  # a definition stands for the files behind it too
        if any(name in record["code"] for name in filter(is_plugin, names)):
            modules += accepted.changed_files(files_of(record))
    pairs, versions = {}, list(map(versions_of, records))
    for module in dict.fromkeys(modules):
        if (now := files.get(module, edits_in(code).get(module, AS_SHIPPED))) is None:
            raise InputError(f"{module} does not exist here, so it has no edit to accept.")
        used = Counter(one[module] for one in versions if module in one)
        others = {v: n for v, n in used.items() if v not in accepted.alike(module, now)}
        listed = ", ".join(f"{version} ({count:,} result(s))" for version, count in others.items())
        if earlier and earlier not in (*used, AS_SHIPPED):
            raise InputError(f"no stored result was made by version {earlier!r} of {module}.")
        if not earlier and len({accepted.alike(module, version) for version in others}) > 1:
            raise InputError(
                f"the stored results were made by several versions of {module}: {listed}. "
                "Add `--as VERSION` to say which of them it still agrees with."
            )
        if is_plugin(module) and not used:
            known = {name for record in records for name in record["code"] if is_plugin(name)}
            raise InputError(f"no stored result was made by {module}: {suggest(module, known)}.")
        is_own = is_plugin(module) or module in files
        pairs[module] = now, earlier or next(iter(others), now if is_own else AS_SHIPPED)
    return [_write(module, *pair, accepted) for module, pair in pairs.items()]


def _write(module: str, now: str, earlier: str, accepted: Accepted) -> str:
    if earlier in accepted.alike(module, now):
        return f"{module} has no edit that is waiting to be accepted."
    path = ACCEPTED / f"{slug(module.replace(':', '.'))}-{digest([now, earlier])}.json"
    write_json(path, {"module": module, "versions": [now, earlier]})
    return f"{module} as it is now counts as its version `{earlier}`. To undo that, delete {path}."


def _module(name: str, code: Collection[str]) -> str:
    """From a module's name or its file's path, with or without the package; or `module:name`."""
    if is_plugin(name):
        return name
    dotted = ".".join(Path(name.removesuffix(".py")).parts)
    module = f"{PACKAGE.name}.{dotted.rpartition(f'{PACKAGE.name}.')[2]}"
    if module not in code:
        raise InputError(f"{name!r} is no module that results depend on: {suggest(module, code)}.")
    return module
