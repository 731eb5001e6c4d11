"""Tell the code that we shipped from a user's edits to it.

Every release computes the same results, but for its corrections. So a result is stored under its
edits and corrections alone. `python -m beyondtask.store.shipped` declares the code as shipped.
"""

import argparse
import json
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from beyondtask.errors import some_of
from beyondtask.store.fingerprints import all_code
from beyondtask.store.records import FORMAT, read_json

SHIPPED = Path(__file__).with_name("digests") / "shipped.json"
AS_SHIPPED = "released"  # the version of a module that is not edited, in any release


def edits_in(code: Mapping[str, str]) -> dict[str, str]:
    shipped = _shipped()
    return {module: found for module, found in code.items() if shipped.get(module) != found}


def versions_of(record: Mapping[str, Any]) -> dict[str, str]:
    """Of every module that made a stored result, and of the user's files that it read."""
    return {**dict.fromkeys(record["code"], AS_SHIPPED), **record["edits"], **files_of(record)}


def files_of(record: Mapping[str, Any]) -> Mapping[str, str]:
    return record.get("own_files", {})


@cache
def _shipped() -> dict[str, str]:
    return read_json(SHIPPED)["modules"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Declare the code as it is now to be shipped.")
    parser.add_argument("--check", action="store_true", help="only say whether that was done")
    code = all_code()
    if not parser.parse_args().check:
        SHIPPED.write_text(json.dumps({"format": FORMAT, "modules": code}, indent=1) + "\n")
    elif changed := sorted({module for module, _ in code.items() ^ _shipped().items()}):
        sys.exit(
            f"{some_of(changed)} changed since {SHIPPED.name} was written. To ship the change, "
            "list any result that it alters in store/corrections.py, then run `make digests`."
        )


if __name__ == "__main__":
    main()
