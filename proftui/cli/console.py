"""Standard output for data; standard error for progress and warnings."""

import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from proftui.errors import InputError, UsageError
from proftui.formatting import format_progress, safe
from proftui.parsers.io.source import Progress

_QUIET_SECONDS = 0.3
_REDRAW_SECONDS = 0.1


def fill_closed_streams() -> None:
    """Stand in for each closed stream with one that still fails, so that no file is opened in its place."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def emit(pieces: Iterable[str | bytes]) -> None:
    """Data is UTF-8 whatever the locale, so that names stay exact."""
    try:
        sys.stdout.flush()
        for piece in pieces:
            sys.stdout.buffer.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"standard output: cannot write: {error.strerror}; send it elsewhere, or use -o") from None


def emit_binary(write: Callable[[IO[bytes]], object]) -> None:
    if sys.stdout.isatty():
        raise UsageError("this format is not text; name a file with -o, or send it to a pipe")
    write(buffer := io.BytesIO())
    emit([buffer.getvalue()])


def columns() -> int | None:
    """The terminal's width, if data goes to one."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def tell(message: str) -> None:
    _write_aside(safe(message) + "\n")


def _write_aside(text: str) -> None:
    with suppress(OSError):  # losing a remark is no reason to lose the data
        print(text, end="", file=sys.stderr, flush=True)


def note(*remarks: str | None) -> None:
    """Tell what helps to read the output. Unlike a warning, a note does not fail --strict."""
    for remark in filter(None, remarks):
        tell(f"note: {remark}")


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
            _write_aside(f"\rreading: {format_progress(done, size, now - began)}\x1b[K")

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown:
            _write_aside("\r\x1b[K")
