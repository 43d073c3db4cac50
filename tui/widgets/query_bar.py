"""The query bar: it filters while the user types, completes values, and recalls earlier queries."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import HorizontalGroup
from textual.widgets import Input, Label

from proftui.analysis.datasets.completion import completions, with_fuzzy_fallback
from proftui.analysis.datasets.query_remarks import remark_on
from proftui.analysis.query import Query, parse_query
from proftui.errors import Error, QueryError
from proftui.formatting import safe, shared_start, shorten
from proftui.tui.history import remember
from proftui.tui.navigator import Navigator
from proftui.tui.state import ViewState
from proftui.tui.styles import BAD, CHOSEN, CURSOR, DIM, PLAIN
from proftui.tui.widgets.drawing import Line, as_text, hints, line
from proftui.tui.widgets.text_input import TextInput
from proftui.tui.worker import LatestOnlyWorker


def _read(state: ViewState, text: str) -> tuple[Query, str]:
    """Return the query, and what the user should know of how it was taken. This consults the trace, and takes time."""
    query, searches = with_fuzzy_fallback(state.dataset, parse_query(text), state.view)
    if searches:
        return query, f"Nothing has exactly that name, so searching for {' '.join(searches)}"
    return query, remark_on(state.dataset, query) or ""


class _QueryInput(TextInput):
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "delete_left" or bool(self.value)  # on an empty line, Backspace goes on to the bar


class QueryBar(HorizontalGroup):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(("escape", "cancel"), ("backspace", "leave_if_new")),
        *(("tab", "complete(1)"), ("shift+tab", "complete(-1)"), ("up", "recall(-1)"), ("down", "recall(1)")),
    ]

    def __init__(self, navigator: Navigator, history: list[str]) -> None:
        super().__init__()
        self._navigator, self._history, self.input = navigator, history, _QueryInput()
        self._reader, self._completer = LatestOnlyWorker(self, self._refused), LatestOnlyWorker(self, self._refused)
        self.workers_in_use = self._reader, self._completer

    def compose(self) -> ComposeResult:
        yield Label(as_text(line((" / ", CHOSEN), " ")))
        yield self.input

    def open(self) -> None:
        state = self._state_before = self._navigator.state
        self._model_before = self._navigator.model
        present = str(state.query) if state.typed is None else state.typed
        self._text = self._unsent = f"{present};" if present else ""  # what is typed next is a new clause
        self._is_valid, self._recalled = True, len(self._history)
        self._forget_candidates()
        self.input.set_text(self._text)
        self._navigator.is_typing = True

    def holds(self, key: str) -> bool:
        return key != "escape" and (self._completer.busy or (key == "enter" and self._reader.busy))

    def on_key(self, event: events.Key) -> None:
        if event.key not in ("tab", "shift+tab"):
            self._forget_candidates()

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._navigator.is_typing and event.value != self._text:
            state, self._text, self._is_valid = self._navigator.state, event.value, False
            if event.value != self._completed:
                self._forget_candidates()
            self._reader.start(lambda: _read(state, event.value), self._apply)

    def _apply(self, reading: tuple[Query, str]) -> None:
        (query, remark), state = reading, self._navigator.state
        self._is_valid = True
        self._navigator.status = remark, DIM
        self._navigator.go(state.with_query(query, self._kept))

    @property
    def _kept(self) -> str:
        return self._text.strip().rstrip(";")

    def _refused(self, error: Error) -> None:
        problem = f"At {error.position + 1}: {error.problem}" if isinstance(error, QueryError) else str(error)
        self._navigator.show_status(problem, BAD)

    def on_input_submitted(self) -> None:
        if self._is_valid:
            remember(self._history, self._kept)
            self._navigator.is_typing = False
            self._navigator.changed()

    def action_leave_if_new(self) -> None:
        if not self._state_before.query:
            self.action_cancel()

    def action_cancel(self) -> None:
        for worker in self.workers_in_use:
            worker.cancel()
        self._navigator.is_typing = False
        if self._model_before.state is self._state_before:
            self._navigator.show(self._model_before)
        else:  # the bar was opened before its table was ready
            self._navigator.go(self._state_before)
        self._navigator.show_status("")

    def action_recall(self, step: int) -> None:
        if self._recalled == len(self._history):
            self._unsent = self._text
        entries = [*self._history, self._unsent]
        while 0 <= self._recalled + step < len(entries):
            self._recalled += step
            if entries[self._recalled] not in (self._text, self._kept):
                break
        self.input.set_text(entries[self._recalled])

    def _forget_candidates(self) -> None:
        self._candidates: list[str] = []
        self._chosen: int | None = None
        self._start, self._completed = 0, ""

    def action_complete(self, step: int) -> None:
        """Complete as far as all candidates agree, as a shell does; or else go through them."""
        dataset, before = self._navigator.state.dataset, self.input.value[: self.input.cursor_position]

        def offer(completion: tuple[int, list[str]]) -> None:
            self._start, found = completion
            self._candidates = found if len(found) > 1 else []
            typed, shared = before[self._start :], shared_start(found)
            if len(found) == 1 or (len(shared) > len(typed) and shared.lower().startswith(typed.lower())):
                self._complete_with(shared)
            elif found:
                self.action_complete(step)
            else:
                self._navigator.show_status("Nothing in this trace completes that.", DIM)

        if self._candidates:
            self._chosen = (min(step, 0) if self._chosen is None else self._chosen + step) % len(self._candidates)
            self._complete_with(self._candidates[self._chosen])
        else:
            self._completer.start(lambda: completions(dataset, before), offer)

    def _complete_with(self, text: str) -> None:
        self.input.replace(text, self._start, self.input.cursor_position)
        self._completed = self.input.value
        self._navigator.changed()

    def hints(self, width: int) -> Line:
        if not self._candidates:
            keys = [("Tab", "complete"), ("↑", "recall"), ("Enter", "keep"), ("Esc", "cancel")]
            return line(" ", hints(keys, width), (" t= type  n= name  != not  ~ search", DIM))
        pieces = line(" ")
        for index, candidate in list(enumerate(self._candidates))[max((self._chosen or 0) - 1, 0) :][:40]:
            pieces += line((shorten(safe(candidate), width // 3), CURSOR if index == self._chosen else PLAIN), "  ")
        return pieces
