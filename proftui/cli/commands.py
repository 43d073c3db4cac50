"""The subcommands. A first word that names none of them is a trace to open."""

import argparse
from collections.abc import Callable, Sequence
from typing import NamedTuple

from proftui.cli import arguments


class Command(NamedTuple):
    help: str
    parser: Callable[[], argparse.ArgumentParser]
    parse: Callable[[Sequence[str]], argparse.Namespace]
    """Parses the words after the command's name."""
    function: str
    """Where the function is that takes the arguments and returns the exit status. It is imported only to be run."""
    reads_traces: bool = True
    """Whether to tune the process for that. A child process would inherit those settings."""


OPEN = Command("browse a trace", arguments.main_parser, arguments.parse_open, "proftui.cli.open:open_traces")
COMMANDS = {
    "diff": Command("compare two traces", arguments.main_parser, arguments.parse_diff, OPEN.function),
    "record": Command(
        "record a script or a model",
        arguments.record_parser,
        arguments.parse_record,
        "proftui.cli.record:record",
        reads_traces=False,
    ),
    "util": Command(
        "GPU utilisation of many models", arguments.util_parser, arguments.parse_util, "proftui.cli.compat.util:util"
    ),
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Parse a command line. The result has its `command`, and its `words` as they were given."""
    command = COMMANDS.get(argv[0]) if argv else None
    args = command.parse(argv[1:]) if command else OPEN.parse(argv)
    args.command = command or OPEN
    args.words = list(argv)
    return args
