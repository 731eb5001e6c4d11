"""Where, when and with what a result was made."""

import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from beyondtask.pipeline.work import Work
from beyondtask.store.fingerprints import PACKAGE

THEN = " then "

_LIBRARIES = {
    "matplotlib": "matplotlib",
    "numpy": "numpy",
    "PIL": "pillow",
    "scipy": "scipy",
    "timm": "timm",
    "torch": "torch",
}


def provenance(spec: Path, work: Work) -> dict[str, Any]:
    used = {name: version(name) for module, name in _LIBRARIES.items() if module in sys.modules}
    return {
        "spec": str(spec),
        "commit": _commit(),
        "versions": {"python": platform.python_version(), **used},
        **work.maker,
        "earlier": work.makers[:-1],
        "seconds": round(work.seconds, 3),
        "training": work.notes,
        "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
    }


def made_by(made: Mapping[str, Any]) -> dict[str, str]:
    """The release, device and precision of a provenance. A resumed run may have had several."""
    makers = [*made["earlier"], made]
    columns = {
        "release": [maker["release"] for maker in makers],
        "device": [re.sub(r", \d+ thread\(s\)$", "", maker["hardware"]) for maker in makers],
        "precision": [maker["precision"] for maker in makers],
    }
    return {name: THEN.join(dict.fromkeys(values)) for name, values in columns.items()}


@cache
def cpu_name(threads: int | str) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"CPU {model[1] if model else platform.machine()}, {threads} thread(s)"


@cache
def _commit() -> str | None:
    checkout = PACKAGE.parents[1]
    if not (checkout / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
