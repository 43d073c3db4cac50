"""The entry point: runs a command, and turns errors into exit codes."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import NoReturn

from proftui.cli import commands, console, process
from proftui.errors import Error, QueryError, UsageError
from proftui.formatting import safe, width
from proftui.parsers.io.resources import MEMORY_REMEDY


def run() -> NoReturn:
    console.fill_closed_streams()
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that an unfinished export is removed
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        status = main(sys.argv[1:], is_process=True)
    except BrokenPipeError:  # | head
        status = 0
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 0
    if not status:  # --help is still in the buffer; after a signal, a stalled reader must not hold us
        with suppress(OSError):
            sys.stdout.flush()
    # Waiting for reader threads and freeing gigabytes would only delay the prompt.
    os._exit(status)


def main(argv: Sequence[str], *, is_process: bool = False) -> int:
    """Run a command line. An error of the user's becomes one line; any other is a bug, and keeps its traceback."""
    args = commands.parse(argv)
    try:
        if is_process and args.command.reads_traces:
            process.prepare(args.jobs)
        status: int = resolve_name(args.command.function)(args)
        return status
    except Error as error:
        console.tell(f"proftui: {error}")
        if isinstance(error, QueryError):
            console.tell(f"  {error.text}")
            console.tell(f"  {' ' * width(safe(error.text[: error.position]))}^")
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        console.tell(f"proftui: out of memory; {MEMORY_REMEDY}")
        return 1
