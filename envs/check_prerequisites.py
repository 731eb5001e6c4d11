"""Exit with one message if this Python cannot install beyondtask. `make` runs it before pip.

It uses only syntax that Python 3.6 parses, so that an old interpreter prints the message too.
"""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

VERSION_FILE = Path(__file__).resolve().parents[1] / ".python-version"
PINNED_VERSION = VERSION_FILE.read_text().strip()
PINNED_VERSION_INFO = tuple(map(int, PINNED_VERSION.split(".")))


def can_compile(variable: str, language: str, source: str) -> bool:
    """Return True if the compiler that pip would take from `variable` accepts `source`."""
    compiler = shlex.split(os.environ.get(variable) or sysconfig.get_config_var(variable))
    arguments = ["-fsyntax-only", "-I", sysconfig.get_path("include"), "-x", language, "-"]
    try:
        result = subprocess.run(
            compiler + arguments, input=source.encode(), stderr=subprocess.DEVNULL
        )
    except OSError:
        return False
    return result.returncode == 0


def find_missing_prerequisites() -> "list[str]":
    missing = []
    if not find_spec("ensurepip"):
        missing.append("Python's venv module")
    if not can_compile("CC", "c", "#include <stdio.h>"):
        missing.append("a C compiler, to build Snakemake's dependency `immutables`")
    elif not can_compile("CC", "c", "#include <Python.h>"):
        missing.append("Python's headers, to build Snakemake's dependency `immutables`")
    lacks_pot_wheel = sys.version_info[:2] > PINNED_VERSION_INFO
    if lacks_pot_wheel and not can_compile("CXX", "c++", "#include <vector>"):
        missing.append(f"a C++ compiler, to build POT, whose wheels end at Python {PINNED_VERSION}")
    return missing


def main() -> None:
    python = f"Python {platform.python_version()} ({sys.executable})"
    if sys.version_info[:2] < PINNED_VERSION_INFO:
        sys.exit(
            f"beyondtask needs Python {PINNED_VERSION} or newer, and found {python}. Install it, "
            f"or give its path: make PYTHON=/path/to/python{PINNED_VERSION}"
        )
    missing = find_missing_prerequisites()
    if missing:
        package = "python{}.{}".format(*sys.version_info)
        remedy = (
            "Run: xcode-select --install"
            if sys.platform == "darwin"
            else f"On Debian, Ubuntu or WSL, run: sudo apt install build-essential\n"
            f"If this Python came from apt, add: {package}-dev {package}-venv"
        )
        items = "".join(f"  - {item}\n" for item in missing)
        sys.exit(f"To install beyondtask with {python}, you need:\n{items}{remedy}")


if __name__ == "__main__":
    main()
