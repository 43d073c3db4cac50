"""A query while it is typed: editing, completion and history."""

from proftui.export.display import shared_start
from proftui.tui.editor import Editor


class QueryPrompt:
    def __init__(self, text: str, history: list[str]) -> None:
        self.editor, self.original = Editor(text), text
        self.candidates: list[str] = []
        self.candidate: int | None = None
        self._history = history
        self._recalled, self._unsent, self._start = len(history), text, 0

    def press(self, key: str) -> None:
        if key in ("tab", "shift+tab"):
            self._next_candidate(1 if key == "tab" else -1)
            return
        self.candidates, self.candidate = [], None
        if key in ("up", "down"):
            self._recall(-1 if key == "up" else 1)
        else:
            self.editor.press(key)

    def _recall(self, step: int) -> None:
        if self._recalled == len(self._history):
            self._unsent = self.editor.text
        entries = [*self._history, self._unsent]
        while 0 <= self._recalled + step < len(entries):
            self._recalled += step
            if entries[self._recalled] != self.editor.text:
                break
        self.editor.set(entries[self._recalled])

    def offer(self, start: int, found: list[str], key: str) -> None:
        """Complete the value at `start` as far as all candidates agree, as a shell does; or else go through them."""
        editor = self.editor
        self._start, self.candidates = start, found if len(found) > 1 else []
        typed, shared = editor.text[start : editor.cursor], shared_start(found)
        if len(found) == 1 or (len(shared) > len(typed) and shared.lower().startswith(typed.lower())):
            editor.replace(start, editor.cursor, shared)
        else:
            self.press(key)

    def _next_candidate(self, step: int) -> None:
        if self.candidates:
            self.candidate = (min(step, 0) if self.candidate is None else self.candidate + step) % len(self.candidates)
            self.editor.replace(self._start, self.editor.cursor, self.candidates[self.candidate])

    def remember(self) -> None:
        if text := self.editor.text.strip():
            self._history[:] = [*(entry for entry in self._history if entry != text), text]
