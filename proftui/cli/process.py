"""Settings of the whole process, which the command may change and the Python API must not."""

import ctypes
import gc
import os
import resource
import sys
from functools import cache

from proftui.errors import InputError
from proftui.parsers.io.resources import default_jobs

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8  # from glibc's malloc.h


def prepare(jobs: int | None) -> None:
    """Tune the process for reading traces. Call this before polars is imported."""
    _tune_allocators(_is_memory_capped())
    if jobs or "POLARS_MAX_THREADS" not in os.environ:
        os.environ["POLARS_MAX_THREADS"] = str(jobs or default_jobs())
    os.environ.setdefault("TEXTUAL_FPS", "1000")  # at its usual 60, a key may wait 17 ms to be drawn
    # Imports and parsing make many objects and few cycles, so the collector's usual pace is wasted.
    gc.set_threshold(200_000, 20, 20)


def _is_memory_capped() -> bool:
    """Tell whether there is a `ulimit` on memory. Refuse one that is too low to start under."""
    is_capped = False
    for limit, flag, least_mb in ((resource.RLIMIT_AS, "-v", 384), (resource.RLIMIT_DATA, "-d", 192)):
        cap, _ = resource.getrlimit(limit)
        if cap == resource.RLIM_INFINITY:
            continue
        if cap >> 20 < least_mb:
            raise InputError(
                f"`ulimit {flag}` allows {cap >> 20} MB of memory, and starting takes {least_mb}; raise it"
            )
        is_capped = True
    return is_capped


def _tune_allocators(is_capped: bool) -> None:
    """Tell polars' jemalloc and glibc what to do with freed memory.

    Loading frees and allocates blocks of megabytes all the time. Keeping them for a second saves a tenth of a load in
    page faults, and keeping them for longer raises its peak. A `ulimit` counts what is kept, so under one they are
    handed back at once.
    """
    keeping = "oversize_threshold:0,dirty_decay_ms:1000"
    returning = "retain:false,dirty_decay_ms:0,muzzy_decay_ms:0"
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"narenas:1,{returning if is_capped else keeping}")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        if not is_capped:
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            mallopt(_M_TRIM_THRESHOLD, 64 << 20)


@cache
def end_of_imports() -> None:
    """In the app, one long pass of the collector over all that was imported would stall a key for 100 ms."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)


def can_browse() -> bool:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return False
    try:
        if not (os.isatty(0) and os.isatty(2)):
            os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True
