"""Small dialogs: a text to read, a question, and the list of views."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalGroup, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from proftui.formatting import safe, width
from proftui.tui.styles import BAD, BOLD, KEY
from proftui.tui.widgets.drawing import as_text, hints, line
from proftui.tui.widgets.menu import Entry, Menu
from proftui.tui.widgets.text_input import TextInput

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def box(self, title: str, *children: Widget, keys: Sequence[tuple[str, str]] = (), inner_width: int = 76) -> Widget:
        """Frame the children, with the hints for `keys` below them."""
        footer = [Static(as_text(hints(keys, inner_width)), classes="hints")] if keys else []
        box = VerticalGroup(*children, *footer, classes="box")
        box.border_title, box.styles.width = title, inner_width + 4
        return box


class _Text(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(("k", "scroll_up"), ("j", "scroll_down"), ("space,ctrl+d", "page_down"), ("ctrl+u", "page_up")),
        *(("g", "scroll_home"), ("G", "scroll_end")),
    ]


class TextDialog(Dialog[None]):
    """Any key that does not scroll closes it."""

    def __init__(self, title: str, content: RenderableType, inner_width: int) -> None:
        super().__init__()
        self._title, self._content, self._inner_width = title, content, inner_width

    @classmethod
    def of_paragraphs(cls, title: str, texts: Sequence[str], bullet: str = "") -> "TextDialog":
        widest = max(width(safe(bullet + text)) for text in texts)
        return cls(title, as_text(*(line((bullet, KEY), text) for text in texts)), max(min(widest, 120), 40))

    def compose(self) -> ComposeResult:
        keys = [("↑ ↓", "scroll"), ("Esc", "close")]
        yield self.box(self._title, _Text(Static(self._content)), keys=keys, inner_width=self._inner_width)

    def on_key(self, event: events.Key) -> None:
        if event.key not in self.active_bindings:
            event.stop()
            self.dismiss()


class Question(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [("y,Y", "dismiss(True)"), ("n,N,q,backspace", "dismiss(False)")]

    def __init__(self, title: str, question: str, yes: str, no: str) -> None:
        super().__init__()
        self._title, self._question, self._keys = title, question, [("y", yes), ("n", no)]

    def compose(self) -> ComposeResult:
        yield self.box(self._title, Static(as_text(line((self._question, BOLD + BAD)))), keys=self._keys)


class ViewMenu(Dialog[str]):
    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__()
        self._entries = entries

    def compose(self) -> ComposeResult:
        yield self.box("Views", Menu(self._entries, "close", TextInput()))

    def on_menu_chosen(self, event: Menu.Chosen) -> None:
        self.dismiss(self._entries[event.index].name)
