"""List a dataset's files for the format that reads them."""

from collections.abc import Sequence

from beyondtask.data.reading.samples import Wanted
from beyondtask.data.reading.sources import Entry, list_single_files, list_sources
from beyondtask.store.identifiers import module_of

# These formats list their own files. Any other is given every file of the source.
_OWN_LISTING = {"imagenet": "list_classes", "imagenet_pickles": "list_pickles"}


def loader_module(name: str) -> str:
    return f"beyondtask.data.formats.{name}"


def list_for(
    loader: str, sources: Sequence[str], wanted: Wanted, official_files: Sequence[str] = ()
) -> list[Entry]:
    if loader == "table":
        return list_single_files(sources)
    if loader in _OWN_LISTING:
        return getattr(module_of(loader_module(loader)), _OWN_LISTING[loader])(sources, wanted)
    return list_sources(sources, official_files)
