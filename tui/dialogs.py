"""Boxes over the browser: a text to read, and a list to choose from."""

from collections.abc import Callable, Sequence

from textual import events
from textual.message import Message

from proftui.export.display import safe
from proftui.export.display import width as cells
from proftui.tui.canvas import Canvas
from proftui.tui.editor import Editor
from proftui.tui.paint import CURSOR, DIM, KEY, Line, fit, hints, line, wrap

_STEPS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10, "ctrl+u": -5, "ctrl+d": 5}
_LETTER_STEPS = {"k": -1, "j": 1, "space": 10, "g": -(10**6), "G": 10**6}


class Dialog:
    title = ""
    widest = 76
    is_open = True

    def paint(self, width: int, height: int) -> list[Line]:
        """At most `height` lines."""
        raise NotImplementedError

    def press(self, key: str) -> None:
        raise NotImplementedError

    def point_at(self, y: int) -> bool:
        """Put the cursor on the entry in this line. False if there is none."""
        return False


class EntryClicked(Message):
    pass


class DialogBox(Canvas):
    def __init__(self) -> None:
        super().__init__("dialog")
        self.dialog: Dialog | None = None

    def place(self, width: int, height: int) -> None:
        """Centre the box on a screen of this size."""
        self.display = self.dialog is not None
        if self.dialog:
            columns = min(self.dialog.widest + 4, width)
            rows = min(len(self.dialog.paint(max(columns - 4, 1), max(height - 4, 3))) + 2, height)
            self.styles.width, self.styles.height = columns, rows
            self.styles.offset = (width - columns) // 2, (height - rows) // 2
            self.border_title = self.dialog.title
            self.redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        return self.dialog.paint(width, max(height, 3)) if self.dialog else []

    def on_click(self, event: events.Click) -> None:
        if self.dialog and (inside := event.get_content_offset(self)) is not None and self.dialog.point_at(inside.y):
            self.post_message(EntryClicked())


class Text(Dialog):
    def __init__(self, title: str, lines: Callable[[int], list[Line]], widest: int = 76) -> None:
        self.title, self._lines, self.widest, self._top = title, lines, widest, 0

    def paint(self, width: int, height: int) -> list[Line]:
        lines, room = self._lines(width), height - 2
        self._top = max(min(self._top, len(lines) - room), 0)
        scroll = [("↑ ↓", "more")] if len(lines) > room else []
        return [*lines[self._top : self._top + room], [], hints([*scroll, ("Esc", "close")], width)]

    def press(self, key: str) -> None:
        step = (_STEPS | _LETTER_STEPS).get(key)
        self._top += step or 0
        self.is_open = step is not None


def paragraphs(title: str, texts: Sequence[str], bullet: str = "") -> Text:
    def lines(width: int) -> list[Line]:
        wrapped = (enumerate(wrap(text, width - len(bullet))) for text in texts)
        return [line(" " * len(bullet) if place else (bullet, KEY), part) for text in wrapped for place, part in text]

    return Text(title, lines, widest=max(min(max(cells(safe(text)) for text in texts) + len(bullet), 120), 40))


class Menu(Dialog):
    """Typing narrows the list."""

    def __init__(
        self,
        title: str,
        entries: Sequence[tuple[str, str]],
        chosen: Callable[[int], object],
        leave: str = "close",
    ) -> None:
        self.title, self._entries, self._chosen, self._leave = title, entries, chosen, leave
        self._editor, self._cursor = Editor(), 0
        self._shown = range(0)

    @property
    def typed(self) -> str:
        return self._editor.text

    def _matching(self) -> list[int]:
        typed, names = self._editor.text.lower(), [name.lower() for name, _ in self._entries]
        return sorted(
            (n for n, name in enumerate(names) if typed in name), key=lambda n: not names[n].startswith(typed)
        )

    def paint(self, width: int, height: int) -> list[Line]:
        matching, room = self._matching(), max(min(height - 3, len(self._entries)), 1)
        top = self._cursor // room * room
        self._shown = range(top, min(top + room, len(matching)))
        longest_about = max(cells(about) for _, about in self._entries)
        name_room = min(max(cells(safe(name)) for name, _ in self._entries), max(width - longest_about - 4, width // 2))
        lines = [line(("› ", KEY), self._editor.draw(width - 2))]
        for place, number in enumerate(matching[top : top + room], top):
            name, about = (
                fit(self._entries[number][0], name_room),
                fit(self._entries[number][1], max(width - name_room - 4, 0)),
            )
            lines.append(
                line((f"> {name}  {about}", CURSOR)) if place == self._cursor else line(f"  {name}  ", (about, DIM))
            )
        if not matching:
            lines.append(line(("  No name has that in it.", DIM)))
        lines += [[]] * (room + 2 - len(lines))
        return [
            *lines,
            hints([("↑ ↓", "choose"), ("type", "to narrow"), ("Enter", "open"), ("Esc", self._leave)], width),
        ]

    def point_at(self, y: int) -> bool:
        if is_entry := 0 < y <= len(self._shown):
            self._cursor = self._shown[y - 1]
        return is_entry

    def press(self, key: str) -> None:
        matching = self._matching()
        if key in ("up", "down", "pageup", "pagedown"):
            self._cursor = max(min(self._cursor + _STEPS[key], len(matching) - 1), 0)
        elif key == "escape":
            self.is_open = False
        elif key == "enter":
            if matching:
                self.is_open = False
                self._chosen(matching[self._cursor])
        else:
            self._editor.press(key)
            if self._matching() != matching:
                self._cursor = 0
