"""`make gpu`: the CUDA tests, and then the benchmarks that need a GPU."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.__main__ import measure
from benchmarks.cases import CASES

TEST_WORKERS = 4


def main() -> None:
    """Compiling takes the CPU for minutes, so it fills the shared cache while the tests run."""
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA GPU, and torch finds none.")
    started = time.monotonic()
    cases = [case for case in CASES if case.per_step]
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)
        with ProcessPoolExecutor(len(cases), multiprocessing.get_context("spawn")) as pool:
            options = [case.options | {"only_compile": True} for case in cases]
            compiling = pool.map(measure, [case.function for case in cases], options)
            tests = _python("pytest", "-q", "-m", "cuda", "-n", str(TEST_WORKERS))
            for case, found in zip(cases, compiling, strict=True):
                print(f"{case.work}: a first start, with an empty cache, took {found.ours:.0f} s")
        benchmarks = _python("benchmarks", "--gpu")
    print(f"\nAll of this took {time.monotonic() - started:.0f} s.")
    sys.exit(tests or benchmarks)


def _python(*arguments: str) -> int:
    return subprocess.run([sys.executable, "-m", *arguments]).returncode


if __name__ == "__main__":
    main()
