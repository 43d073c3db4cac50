"""The list of traces to pick one from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from proftui.formatting import format_bytes
from proftui.parsers.discovery import TraceFile
from proftui.tui.styles import BAD, KEY
from proftui.tui.widgets.drawing import as_text, fit, line
from proftui.tui.widgets.menu import Entry, Menu
from proftui.tui.widgets.text_input import TextInput


class _Filter(TextInput):
    def on_key(self, event: events.Key) -> None:
        if event.key == "q" and not self.value:
            self.app.exit()


class TracePicker(Screen[None]):
    """The traces' shared folder is named once, so that the room goes to what tells them apart."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "app.quit")]

    @dataclass
    class Picked(Message):
        path: str

    def __init__(self, choices: Sequence[TraceFile]) -> None:
        super().__init__()
        self._choices, self._heading = choices, Static()
        self._folder = os.path.commonpath([os.path.dirname(os.path.abspath(found.path)) for found in choices])

    def compose(self) -> ComposeResult:
        room = max(len(found.format) for found in self._choices)
        entries = [Entry(os.path.relpath(found.path, self._folder), _describe(found, room)) for found in self._choices]
        self.show_problem("")
        yield from (self._heading, Menu(entries, "quit", _Filter()))

    def show_problem(self, problem: str) -> None:
        title = fit(f"{len(self._choices)} traces, newest first, in {self._folder}", self.app.size.width - 11)
        lines = [line(("proftui  ", KEY), title)]
        if problem:
            lines.append(line((problem, BAD)))
        self._heading.update(as_text(*lines))

    def on_menu_chosen(self, event: Menu.Chosen) -> None:
        self.post_message(self.Picked(self._choices[event.index].path))


def _describe(found: TraceFile, format_width: int) -> str:
    modified = datetime.fromtimestamp(found.modified)
    return f"{found.format:<{format_width}} {format_bytes(found.size):>8}  {modified:%b %d %H:%M}"
