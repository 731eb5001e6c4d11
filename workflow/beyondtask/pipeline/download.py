"""Job: download files with known checksums. No code fingerprint is needed to identify those."""

import sys
from pathlib import Path
from typing import Any

import pooch

from beyondtask.errors import InputError
from beyondtask.pipeline.work import Work
from beyondtask.store.hashing import git_blob_digest


def run(work: Work) -> dict[str, Any]:
    context = work.task.context
    for kind, checksums in work.task.settings.items():
        for name, checksum in checksums.items():
            _download(context["url"] + name, kind, checksum, work.out / name, context["by_hand"])
    return {}


def _download(url: str, kind: str, checksum: str, target: Path, by_hand: str) -> None:
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)
    known = None if kind == "git_blob" else f"{kind}:{checksum}"  # pooch has no such digest
    try:
        pooch.retrieve(url, known, target.name, target.parent, downloader=downloader)
        if not known and git_blob_digest(target.read_bytes()) != checksum:
            raise ValueError
    except OSError as error:
        raise InputError(f"could not download {url} ({error}). {by_hand}") from None
    except ValueError:
        raise InputError(
            f"what came from {url} does not have the official checksum, so it was discarded: "
            f"it may be an error page or half a file. {by_hand}"
        ) from None
