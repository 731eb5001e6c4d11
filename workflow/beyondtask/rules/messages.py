"""What the controller says beside Snakemake's own account."""

import sys
import time
from collections.abc import Collection
from contextlib import suppress
from threading import Thread

from beyondtask.bundle import WATCH_SECONDS
from beyondtask.errors import KEPT
from beyondtask.pipeline.heartbeat import KILLED, SUFFIX, Heartbeat
from beyondtask.pipeline.spec import JobSpec
from beyondtask.store.records import DIVERGED


def say(*lines: str) -> None:
    for line in filter(None, lines):
        print(f"beyondtask: {line}", file=sys.stderr)


def repeat_divergences() -> None:
    """A cluster job's own warning goes to a file that nobody is watching."""

    def follow() -> None:
        said = DIVERGED.stat().st_size if DIVERGED.exists() else 0
        while True:
            time.sleep(WATCH_SECONDS)
            with suppress(OSError):
                new = DIVERGED.read_bytes()[said:]
                said += len(new)
                sys.stderr.write(new.decode(errors="replace"))

    Thread(target=follow, daemon=True).start()


def repeat_causes(specs: Collection[JobSpec], since: float) -> None:
    """A job's own message is far above, under Snakemake's account of the failure."""
    failed = (spec.path.with_suffix(".failed") for spec in specs)
    recent = (path for path in failed if path.exists() and path.stat().st_mtime >= since)
    causes = [path.read_text("utf-8") for path in recent]
    for spec in specs:
        heartbeat = Heartbeat.read(spec.path.with_suffix(SUFFIX))
        if heartbeat.heard >= since and not heartbeat.ended and not heartbeat.is_alive:
            causes.append(f"{spec.label}: {KILLED}. See {spec.log}. {KEPT}")
    for cause in list(dict.fromkeys(filter(None, causes)))[:5]:
        print(f"\nbeyondtask: {cause}\n", file=sys.stderr)
