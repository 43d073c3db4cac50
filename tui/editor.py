"""One line of editable text.

Textual's Input takes keys through its own queue, which reorders those that arrive together over a slow
link, and it would send a name's control characters to the terminal.
"""

import re

from proftui.export.display import safe, width
from proftui.tui.paint import CURSOR, Line, line


class Editor:
    def __init__(self, text: str = "") -> None:
        self.text, self.cursor = text, len(text)

    def replace(self, start: int, end: int, text: str) -> None:
        self.text, self.cursor = self.text[:start] + text + self.text[end:], start + len(text)

    def set(self, text: str) -> None:
        self.replace(0, len(self.text), text)

    def press(self, key: str) -> None:
        at, end = self.cursor, len(self.text)
        word = len(re.sub(r"\w*\W*$", "", self.text[max(0, at - 200) : at], count=1)) + max(0, at - 200)
        moves = {
            "left": at - 1,
            "right": at + 1,
            "home": 0,
            "ctrl+a": 0,
            "end": end,
            "ctrl+e": end,
            "ctrl+left": word,
        }
        cuts = {
            "backspace": (at - 1, at),
            "delete": (at, at + 1),
            "ctrl+u": (0, at),
            "ctrl+k": (at, end),
            "ctrl+w": (word, at),
        }
        if key in moves:
            self.cursor = min(max(moves[key], 0), end)
        elif key in cuts:
            self.replace(max(cuts[key][0], 0), cuts[key][1], "")
        elif len(key) == 1 or key == "space":
            self.replace(at, at, " " if key == "space" else key)

    def draw(self, room: int) -> Line:
        before = safe(self.text[: self.cursor])
        if width(before) > room - 1:
            before = before[-room:]
            while before and width(before) > room - 2:
                before = before[1:]
            before = "…" + before
        return line(before, (self.text[self.cursor : self.cursor + 1] or " ", CURSOR), self.text[self.cursor + 1 :])
