"""The list of traces to pick one from."""

import os
from collections.abc import Callable, Sequence
from datetime import datetime

from proftui.analysis.numbers import say_bytes
from proftui.parsers.discovery import Found
from proftui.tui.dialogs import Menu


def picker(choices: Sequence[Found], open_: Callable[[str], object]) -> Menu:
    """Their shared folder is named once, so that the room goes to what tells them apart."""
    folder = os.path.commonpath([os.path.dirname(os.path.abspath(found.path)) for found in choices])
    format_room = max(len(found.format) for found in choices)
    entries = [(os.path.relpath(found.path, folder), _about(found, format_room)) for found in choices]
    title = f"{len(entries)} traces, newest first, in {folder}"
    return Menu(title, entries, lambda chosen: open_(choices[chosen].path), leave="quit")


def _about(found: Found, format_room: int) -> str:
    modified = datetime.fromtimestamp(found.modified)
    return f"{found.format:<{format_room}} {say_bytes(found.size):>8}  {modified:%b %d %H:%M}"
