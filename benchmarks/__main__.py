"""Run the comparisons, each in a new process and an empty folder, and print their tables."""

import argparse
import contextlib
import multiprocessing
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any

from benchmarks.cases import CASES, GROWTH, Case, Growth
from benchmarks.timing import Measured

COMPARED = ("Work", "Baseline", "Ours", "Theirs", "Ratio", "Peak", "Target", "Met")
GROWN = ("Work", "Size", "Time", "At 10x", "Factor", "Peak", "At 10x")

_measurements: dict[str, Measured] = {}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="a module or module.function; by default, all")
    parser.add_argument("--gpu", action="store_true", help="only the rows that need one")
    options = parser.parse_args()
    known = set[str]().union(*map(_names, CASES), *map(_names, GROWTH))
    if unknown := set(options.names) - known:
        parser.error(
            f"no benchmark is called {min(unknown)}; choose from {', '.join(sorted(known))}"
        )

    def wanted(one: Case | Growth) -> bool:
        named = not options.names or bool(_names(one) & set(options.names))
        return named and (_needs_gpu(one) or not options.gpu)

    hardware, features = _apart(_hardware)
    compared = [_guarded(_compared, case, features) for case in CASES if wanted(case)]
    grown = [_guarded(_grown, growth) for growth in GROWTH if wanted(growth)]
    print(hardware)
    for header, rows in ((COMPARED, compared), (GROWN, grown)):
        if rows:
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")
    sys.exit(any("failed" in row for row in compared + grown))


def _names(one: Case | Growth) -> set[str]:
    return {one.function, one.function.partition(".")[0]}


def _needs_gpu(one: Case | Growth) -> bool:
    return one.options.get("device") == "cuda"


def _guarded(row_of: Callable[..., list[str]], one: Case | Growth, *more: object) -> list[str]:
    """One failure must not lose the other rows."""
    print(f"{one.function}: {one.work}", file=sys.stderr)
    try:
        row = row_of(one, *more)
    except Exception:
        traceback.print_exc()
        return [one.work, "failed"]
    print(f"  {' | '.join(row[2:])}", file=sys.stderr)
    return row


def _compared(case: Case, features: set[str]) -> list[str]:
    target = case.target
    goals = [
        target.ratio and f"{target.ratio:g}x",
        target.seconds and f"under {target.seconds:g} s{' more' * bool(case.baseline)}",
        target.megabytes and f"under {target.megabytes / 1000:g} GB",
    ]
    goal = ", ".join(str(part) for part in goals if part)
    if {case.options.get("device"), case.options.get("precision")} & {
        "cuda",
        "bfloat16",
    } - features:
        return [case.work, case.baseline, "", "", "not measured", "", goal, ""]
    found = _measure_once(case)
    if case.per_step:
        assert found.per_step
        found = found.per_step
    return [
        *(case.work, case.baseline, _seconds(found.ours), _seconds(found.baseline)),
        f"{_three_figures(found.ratio)}x" if found.ratio else "",
        *(f"{found.peak_mb:,.0f} MB", goal, goal and ("yes" if target.met_by(found) else "**no**")),
    ]


def _measure_once(case: Case) -> Measured:
    """The row of a run and the row of its step share one measurement."""
    if (key := f"{case.function} {case.options}") not in _measurements:
        _measurements[key] = _apart(measure, case.function, case.options)
    return _measurements[key]


def _grown(growth: Growth) -> list[str]:
    small, large = (
        _apart(measure, growth.function, growth.options | {"size": size})
        for size in (growth.size, 10 * growth.size)
    )
    return [
        *(growth.work, f"{growth.size:,} {growth.unit}"),
        *(_seconds(small.ours), _seconds(large.ours), f"{large.ours / small.ours:.1f}"),
        *(f"{found.peak_mb:,.0f} MB" for found in (small, large)),
    ]


def measure(function: str, options: dict[str, Any]) -> Measured:
    module, name = function.split(".")
    run = getattr(import_module(f"benchmarks.{module}"), name)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return run(**options)


def _hardware() -> tuple[str, set[str]]:
    import torch

    from beyondtask.pipeline.provenance import cpu_name
    from beyondtask.training.devices import cpu_has_bf16

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    return (
        f"{cpu_name(torch.get_num_threads())}; {gpu or 'no GPU'}; torch {torch.__version__}",
        {name for name, has in (("cuda", gpu), ("bfloat16", cpu_has_bf16())) if has},
    )


def _apart(function: Callable[..., Any], *arguments: object) -> Any:
    """A peak belongs to a whole process. This one stays small, and never loads torch."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def _seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{_three_figures(1000 * seconds)} ms" if seconds < 1 else f"{_three_figures(seconds)} s"


def _three_figures(value: float) -> str:
    return f"{value:,.{(value < 100) + (value < 10)}f}"


if __name__ == "__main__":
    main()
