"""The shell that jobs run in."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from beyondtask.store.hashing import text_digest
from beyondtask.store.records import JOBS

EXECUTE = "python -P -m beyondtask.pipeline.launch {params.spec:q}"


def shell_prefix(root: Path, *, uses_conda: bool) -> str:
    """Jobs use this copy of the code and, unless conda deploys one, this Python."""
    exports = {"PYTHONPATH": root / "workflow"}
    if not uses_conda:
        exports["PATH"] = Path(sys.executable).parent
    elif not (exports["PYTHONPATH"] / "beyondtask").exists():
        exports["PYTHONPATH"] = _package_alone()
    prefix = "set -euo pipefail; " + "".join(
        f'export {name}={shlex.quote(str(folder))}"${{{name}:+:${name}}}"; '
        for name, folder in exports.items()
    )
    return prefix.replace("{", "{{").replace("}", "}}")


def get_job_environment(root: Path) -> dict[str, str]:
    """Return the environment in which a local job without conda imports the code under `root`."""
    directories = [str(root / "workflow"), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, directories))}


def _package_alone() -> Path:
    """A folder that links to an installed beyondtask, whose own would hide conda's libraries."""
    package = Path(__file__).resolve().parents[1]
    folder = (JOBS / "packages" / text_digest(str(package))).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / package.name).symlink_to(package)
    return folder
