"""Short, stable digests of settings and of files."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Edits = Mapping[str, str]  # the digest of each module that is not as it was shipped


def canonical_json(value: Any) -> str:
    """The same text whatever the order of keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest(value: Any) -> str:
    return text_digest(canonical_json(value))


def fingerprint(edits: Edits, marks: Sequence[str]) -> str:
    """The name of a result's folder, within that of its settings."""
    return digest({**edits, **dict.fromkeys(marks, "corrected")})


def text_digest(text: str) -> str:
    """64 bits of SHA-256."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def git_blob_digest(content: bytes) -> str:
    """What `git hash-object` prints."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
