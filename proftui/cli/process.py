"""Settings of the whole process, which the command may change and the Python API must not."""

import gc
import os
import sys

from proftui.parsers.machine import default_jobs


def prepare(jobs: int | None) -> None:
    """Call before polars is imported."""
    if jobs or "POLARS_MAX_THREADS" not in os.environ:
        os.environ["POLARS_MAX_THREADS"] = str(jobs or default_jobs())
    # Imports and parsing make many objects and few cycles, so the collector's usual pace is wasted.
    gc.set_threshold(200_000, 20, 20)


def can_browse() -> bool:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return False
    try:
        if not (os.isatty(0) and os.isatty(2)):
            os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True
