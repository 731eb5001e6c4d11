"""Time the demo, the reference report and the tests in this checkout and in another one.

python -m benchmarks.compare_checkouts ../older-checkout demo results test

Run `make install` in both first. Times include every child process.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
TARGETS = ("demo", "results", "test")


def measure_seconds(checkout: Path, target: str) -> tuple[float, float]:
    """Return the CPU and wall seconds of `make <target>`, starting from an empty store."""
    beyondtask = checkout / ".venv" / "bin" / "beyondtask"
    commands: dict[str, list[str | Path]] = {
        "demo": [beyondtask, "run"],
        "results": [beyondtask, "results"],
        "test": ["make", "--directory", checkout, "test"],
    }
    with tempfile.TemporaryDirectory() as directory:
        if target == "demo":  # the download is not timed
            subprocess.run([beyondtask, "run", "fetch"], cwd=directory, check=True, stdout=2)
        before, started = os.times(), time.perf_counter()
        subprocess.run(commands[target], cwd=directory, check=True, stdout=2)
        wall_seconds, after = time.perf_counter() - started, os.times()
    user_seconds = after.children_user - before.children_user
    return user_seconds + after.children_system - before.children_system, wall_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description="Time this checkout beside another.")
    parser.add_argument("baseline", type=Path, help="the other checkout")
    parser.add_argument("targets", nargs="+", choices=TARGETS)
    options = parser.parse_args()
    rows = ["| Command | CPU s | Baseline | Ratio | Wall s | Baseline | Ratio |", "|---" * 7 + "|"]
    for target in options.targets:
        current = measure_seconds(CHECKOUT, target)
        baseline = measure_seconds(options.baseline.resolve(), target)
        pairs = zip(current, baseline, strict=True)
        cells = " | ".join(f"{new:,.0f} | {old:,.0f} | {old / new:.2f}x" for new, old in pairs)
        rows.append(f"| `make {target}` | {cells} |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
