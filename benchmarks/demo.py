"""The demo, in an empty folder, once its one download is done."""

from benchmarks.timing import Measured, command


def demo() -> Measured:
    command("beyondtask.cli", "run", "fetch")
    return command("beyondtask.cli", "run")[0]
