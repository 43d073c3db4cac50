"""Run the app on the terminal."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from proftui.cli import console, process
from proftui.parsers.io.source import Progress
from proftui.tui import terminal
from proftui.tui.app import ProftuiApp
from proftui.tui.history import remember
from proftui.tui.session import Session

if TYPE_CHECKING:
    from proftui.analysis.datasets.dataset import Dataset
    from proftui.analysis.query import Request


def make_app(args: argparse.Namespace, piped: int = 0, imported: Callable[[], object] = lambda: None) -> ProftuiApp:
    """`piped` is the descriptor that stands for `-`. `imported` is called when the heavy imports are done."""

    def open_(picked: str | None, progress: Progress) -> "tuple[Dataset, Request]":
        from proftui.analysis.datasets.open import Target, open_dataset
        from proftui.cli.options import options_of, request_of

        imported()
        request = request_of(args)
        baseline, *paths = (piped if path in ("-", "/dev/stdin") else path for path in (args.baseline, *args.traces))
        target = Target((picked,) if picked else tuple(paths), baseline, args.latest)
        dataset = open_dataset(target, options_of(args), progress)
        return dataset, dataset.opening_request(request)

    title = "standard input" if args.traces == ["-"] else Path(args.traces[0]).name
    other_inputs = [f"/dev/fd/{piped}", *filter(None, (args.groups, args.capture))]  # standard input may be a file
    return ProftuiApp(open_, Session(title, args.ascii or terminal.lacks_unicode(), args.groups, other_inputs))


def browse(args: argparse.Namespace) -> int:
    sys.setswitchinterval(0.001)  # a key press should not wait 5 ms for the GIL
    with terminal.attached() as piped:
        app = make_app(args, piped, process.end_of_imports)
        terminal.on_hangup(lambda: _abandon(128 + signal.SIGHUP))
        asyncio.run(_run(app, mouse=not args.no_mouse))
    _discard_exports()
    if app.failure:
        raise app.failure
    if app.browser:  # the app's screen is gone, and these are worth keeping in sight
        dataset = app.browser.navigator.history[0].state.dataset
        console.warn(dataset.warnings)
        console.note(*dataset.notes_on_options())
        query = app.browser.navigator.state.query
        if query.without("run"):  # a choice of runs alone is not worth recalling
            remember(app.session.history, str(query))
    for path in dict.fromkeys(app.session.written):
        console.tell(f"wrote {path}")
    return app.return_code or 0


async def _run(app: ProftuiApp, mouse: bool) -> None:
    # Leave through the app, which restores the terminal. If that is gone, `on_hangup` ends the process.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, app.exit, None, 128 + number)
    await app.run_async(mouse=mouse)


def _discard_exports() -> None:
    if discard := getattr(sys.modules.get("proftui.export.files"), "discard_unfinished", None):
        for path in discard():
            console.tell(f"{path} was not finished, and is not written")


def _abandon(status: int) -> None:
    try:
        _discard_exports()
    finally:
        os._exit(status)
