"""Settings of the whole process, which the command may change and the Python API must not."""

import ctypes
import gc
import os
import resource
import sys

from proftui.errors import InputError
from proftui.parsers.machine import default_jobs

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # glibc's malloc.h


def prepare(jobs: int | None) -> None:
    """Call before polars is imported."""
    _check_limits()
    if jobs or "POLARS_MAX_THREADS" not in os.environ:
        os.environ["POLARS_MAX_THREADS"] = str(jobs or default_jobs())
    _keep_freed_memory()
    # Imports and parsing make many objects and few cycles, so the collector's usual pace is wasted.
    gc.set_threshold(200_000, 20, 20)


def _check_limits() -> None:
    """polars aborts when it cannot allocate, and says nothing of why."""
    for limit, flag, least_mb in ((resource.RLIMIT_AS, "-v", 384), (resource.RLIMIT_DATA, "-d", 192)):
        if 0 <= (cap := resource.getrlimit(limit)[0]) < least_mb << 20:
            raise InputError(
                f"`ulimit {flag}` allows {cap >> 20} MB of memory, and starting takes {least_mb}; raise it"
            )


def _keep_freed_memory() -> None:
    """Loading frees and allocates blocks of megabytes all the time.

    By default both allocators hand those back to the system, and a quarter of the load goes in page faults.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", "oversize_threshold:0,narenas:1")  # polars' jemalloc
    os.environ.setdefault("POLARS_THP", "1")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_ARENA_MAX, 1)  # each further one reserves address space, which `ulimit -v` counts


def can_browse() -> bool:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return False
    try:
        if not (os.isatty(0) and os.isatty(2)):
            os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True
