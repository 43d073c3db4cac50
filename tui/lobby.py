"""What shows before a trace does: the progress of loading it, or a list to pick it from."""

import time

from textual import events

from proftui.export.display import say_progress
from proftui.tui.canvas import Canvas
from proftui.tui.dialogs import EntryClicked, Menu
from proftui.tui.paint import ACCENT, BAD, BOLD, DIM, KEY, Line, fit, hints, line, wrap


class Lobby(Canvas):
    def __init__(self) -> None:
        super().__init__("lobby")
        self.menu: Menu | None = None
        self.problem = ""
        self._title, self._began = "", 0.0
        self._menu_top = 0
        self._progress: tuple[int, int | None] | None = None

    def begin(self, title: str) -> None:
        self.menu, self.problem = None, ""
        self._title, self._began, self._progress = title, time.monotonic(), None

    def report(self, done: int, size: int | None) -> None:
        """Called from the loading thread."""
        if self._progress and done < self._progress[0]:  # on to the next file
            self._began = time.monotonic()
        self._progress = done, size

    def on_click(self, event: events.Click) -> None:
        if self.menu and self.menu.point_at(event.y - self._menu_top):
            self.post_message(EntryClicked())

    def paint(self, width: int, height: int) -> list[Line]:
        if self.menu:
            head = [
                line(("proftui  ", KEY), fit(self.menu.title, width - 11)),
                *(line((text, BAD)) for text in wrap(self.problem, width - 2)),
            ]
            self._menu_top = len(head)
            return [line(" ", text) for text in head + self.menu.paint(width - 2, height - len(head))]
        room = max(min(width - 4, 60), 1)
        done, size = self._progress or (0, None)
        filled = room * min(done, size) // size if size else 0
        lines = [
            line(("proftui  ", KEY), (fit(self._title, max(room - 9, 1)), BOLD)),
            line(("━" * filled, ACCENT), ("─" * (room - filled), DIM)),
            line(say_progress(done, size, time.monotonic() - self._began) if self._progress else "opening"),
            [],
            hints([("q", "quit")], room),
        ]
        return [[]] * (height // 2 - 3) + [line(" " * ((width - room) // 2), text) for text in lines]
