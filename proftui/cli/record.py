"""`proftui record`: records a command, and then shows the result."""

import argparse
import os
import signal
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from proftui.cli import arguments, console, process
from proftui.cli.open import open_traces
from proftui.errors import Error
from proftui.record import launch
from proftui.record.hook.output import Settings


def record(args: argparse.Namespace) -> int:
    """Return the command's own exit status."""
    command = args.program
    if args.model:
        command = launch.model_command(args.model, args.python, dict(args.shape), args.inputs, args.provider)
    existed = args.output is not None and os.path.isdir(args.output)
    folder = launch.new_folder(args.output)
    settings = Settings(str(folder.absolute()), args.skip, args.steps, args.stop or bool(args.model), args.memory)
    try:
        outcome = launch.record(command, settings)
    finally:
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # if it is empty

    if outcome.why_empty is None:
        _show(folder, may_browse=outcome.status == 0)
    elif not args.model:
        failure = "the command failed first, or " if outcome.status else ""
        console.tell(f"proftui: nothing was recorded: {failure}{outcome.why_empty}")
    if outcome.status < 0:  # a shell's loop stops only if its command dies of the signal
        with suppress(OSError):
            signal.signal(-outcome.status, signal.SIG_DFL)
        os.kill(os.getpid(), -outcome.status)
    return outcome.status


def _show(folder: Path, may_browse: bool) -> None:
    """Open the app; or print the summary, on standard error, since standard output is the command's.

    After a failure the app would hide the command's error.
    """
    failures = sorted(folder.glob("memory/*.oom.pickle"))
    args = arguments.parse_open(["--", str(failures[0] if failures and not may_browse else folder)])
    args.words = args.traces
    try:
        process.prepare(None)
        if may_browse and process.can_browse():
            open_traces(args)
        else:
            args.format = "table"
            with redirect_stdout(sys.stderr):
                open_traces(args)
    except Error as error:
        console.tell(f"proftui: {error}")
