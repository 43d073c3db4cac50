"""A list to choose from, which typing narrows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.message import Message
from textual.widgets import Label, OptionList, Static
from textual.widgets.option_list import Option

from proftui.formatting import safe, width
from proftui.tui.styles import BOLD, KEY
from proftui.tui.widgets.drawing import as_text, fit, hints, line
from proftui.tui.widgets.text_input import TextInput


class Entry(NamedTuple):
    name: str
    about: str
    heading: str = ""
    """What it is listed under, until something is typed."""


class Menu(VerticalGroup):
    @dataclass
    class Chosen(Message):
        index: int

    BINDINGS: ClassVar[list[BindingType]] = [
        *((key, f"move('cursor_{key}')") for key in ("up", "down")),
        *((f"page{key}", f"move('page_{key}')") for key in ("up", "down")),
    ]

    def __init__(self, entries: Sequence[Entry], leave: str, text: TextInput) -> None:
        super().__init__()
        self._entries, self._leave, self._input, self._list = entries, leave, text, OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(Label(as_text(line(("› ", KEY)))), self._input)
        yield self._list
        keys = [("↑ ↓", "choose"), ("type", "to narrow"), ("Enter", "open"), ("Esc", self._leave)]
        yield Static(as_text(hints(keys, self.app.size.width - 4)), classes="hints")

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_resize(self) -> None:
        self._fill(self._list.highlighted or 0)

    def on_input_changed(self) -> None:
        self._fill(0)

    def _fill(self, cursor: int) -> None:
        typed = self._input.value.lower()
        room = (self.size.width or self.app.size.width) - 5
        longest_name = max(width(safe(entry.name)) for entry in self._entries)
        longest_about = max(width(safe(entry.about)) for entry in self._entries)
        name_room = min(longest_name, max(room - longest_about, room // 2))
        matching = [(index, entry) for index, entry in enumerate(self._entries) if typed in entry.name.lower()]
        matching.sort(key=lambda pair: not pair[1].name.lower().startswith(typed))
        options = []
        heading = ""
        for index, entry in matching:
            if entry.heading != heading and not typed:
                heading = entry.heading
                options.append(Option(as_text(line((heading, BOLD))), disabled=True))
            text = line(f" {fit(entry.name, name_room)}  ", entry.about)
            options.append(Option(as_text(text), str(index)))
        self._list.set_options(options or [Option(" No name has that in it.", disabled=True)])
        self._list.highlighted = max(cursor, options[0].disabled) if options else None

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.post_message(self.Chosen(int(event.option_id or 0)))
