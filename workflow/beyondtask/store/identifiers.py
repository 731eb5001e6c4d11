"""Tasks name their job, network, criterion and loader by identifiers that never change.

An identifier is the path that its module had when it was first released. Some are in settings
hashes, so a module that moves keeps its identifier and gets a line in `MOVED`.
"""

from importlib import import_module
from types import ModuleType

ENGINE = "beyondtask.training.engine"  # which this layer only names, since it never loads torch

MOVED = {
    "beyondtask.data.prepare": "beyondtask.data.store.write_images",
    "beyondtask.data.tables.prepare": "beyondtask.data.store.write_table",
    "beyondtask.data.scenes.prepare": "beyondtask.data.store.write_scene",
    "beyondtask.data.graphs.prepare": "beyondtask.data.store.write_graphs",
    "beyondtask.data.formats.cifar100": "beyondtask.data.formats.cifar",
}


def path_of(identifier: str) -> str:
    return MOVED.get(identifier, identifier)


def module_of(identifier: str) -> ModuleType:
    return import_module(path_of(identifier))
