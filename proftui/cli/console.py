"""Standard output for data; standard error for progress and warnings."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from proftui.export.display import safe, say_progress
from proftui.parsers.source import Progress

_QUIET_SECONDS = 0.3
_REDRAW_SECONDS = 0.1


def emit(pieces: Iterable[str]) -> None:
    """Data is UTF-8 whatever the locale, so that names stay exact."""
    for piece in pieces:
        sys.stdout.buffer.write(piece.encode(errors="replace"))
    sys.stdout.buffer.flush()


def tell(message: str) -> None:
    print(safe(message), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}")


@contextmanager
def progress_line() -> Iterator[Progress | None]:
    """One line that is rewritten while a load lasts, on a terminal only."""
    began = time.monotonic()
    due, shown = began + _QUIET_SECONDS, False

    def show(done: int, size: int | None) -> None:
        nonlocal due, shown
        if (now := time.monotonic()) >= due:
            due, shown = now + _REDRAW_SECONDS, True
            print(
                f"\rreading: {say_progress(done, size, now - began)}\x1b[K",
                end="",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
