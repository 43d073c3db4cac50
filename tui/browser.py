"""The browser: a stack of places, the panes that show the top one, and the keys' way to their actions."""

from collections.abc import Callable
from dataclasses import replace

from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from proftui.analysis.matching import checked
from proftui.analysis.typing_aid import completions, loosened
from proftui.errors import Error, QueryError
from proftui.tui import bars, keys
from proftui.tui.actions import Actions
from proftui.tui.background import Background
from proftui.tui.body import Body
from proftui.tui.dialogs import Dialog, DialogBox
from proftui.tui.grid import Grid
from proftui.tui.paint import BAD, BOLD, DIM, GOOD, Line, fit, line
from proftui.tui.place import TIMELINE, Place
from proftui.tui.query_bar import QueryPrompt
from proftui.tui.session import Session
from proftui.tui.timeline import Timeline
from proftui.tui.working_out import work_out

_PATIENCE_SECONDS = 0.5
_SAY_WORKING_SECONDS = 0.15


class Browser(Widget):
    def __init__(self, first: Place, session: Session) -> None:
        super().__init__()
        self.places, self.session = [first], session
        self.prompt: QueryPrompt | None = None
        self.tables = Background(self, self._failed)
        self.body = Body()
        self._actions = Actions(self)
        self._dialog = DialogBox()
        self._message: tuple[str, Style] | None = None
        self._waiting_keys: list[str] = []
        self._before_prompt, self._fallback = first, [first]
        self._bars = [
            bars.Bar("header", self._header, lambda text: self._click("!" * text.startswith(" ! "))),
            bars.Bar("tabs", lambda width: bars.tabs(self.place, width), self._tab_clicked),
            bars.Bar(
                "query",
                lambda width: bars.query_line(self.place, self.prompt, width),
                lambda _: self._click("/"),
            ),
            bars.Bar("status", self._status),
            bars.Bar("hints", self._hints),
        ]

    def compose(self) -> ComposeResult:
        yield from (*self._bars[:3], self.body, *self._bars[3:], self._dialog)

    def on_mount(self) -> None:
        self._say_notes(self.place)
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    @property
    def place(self) -> Place:
        return self.places[-1]

    @property
    def is_settled(self) -> bool:
        return not (self.tables.busy or self.body.is_busy or self._actions.is_busy or self._waiting_keys)

    @property
    def takes_text(self) -> bool:
        return bool(self.prompt or self._dialog.dialog)

    # Keys

    def press(self, key: str) -> None:
        """Keys that need a table which is not there yet wait for it, in order, so typing ahead is safe."""
        if self._waiting_keys and key in ("q", "escape", "backspace") and self.tables.seconds > _PATIENCE_SECONDS:
            self._waiting_keys.clear()
        self._waiting_keys.append(key)
        self._take_keys()

    def _take_keys(self) -> None:
        while self._waiting_keys and self._take(self._waiting_keys[0]):
            del self._waiting_keys[:1]
        self.redraw()

    def _take(self, key: str) -> bool:
        if dialog := self._dialog.dialog:
            dialog.press(key)
            if self._dialog.dialog is dialog and not dialog.is_open:
                self._dialog.dialog = None
        elif self.prompt:
            self._type(self.prompt, key)
        elif found := keys.lookup(key, self.body.contexts(self.place)):
            if self.tables.busy and found[0].needs_rows:
                return False
            self._message = None
            getattr(self._actions, found[0].action)(found[1])
        elif self.tables.busy:
            return False  # the place that is coming may know this key
        return True

    # Moving between places

    def go(self, place: Place, *, deeper: bool = False, first: Callable[[Place], None] | None = None) -> None:
        """Work `place` out, after `first`, and then show it. Meanwhile the present rows stay on screen."""
        if self.place.is_ready:
            self._fallback = list(self.places)
        self.places[len(self.places) - (not deeper) :] = [place]

        def work() -> Place:
            ready = replace(place)
            if first:
                first(ready)
            return work_out(ready)

        self.tables.start(work, self._arrived)
        self.set_timer(_SAY_WORKING_SECONDS, self.redraw)

    def _arrived(self, place: Place) -> None:
        place.typed, self.places[-1] = self.place.typed, place
        self._say_notes(place)
        self._take_keys()

    def _failed(self, error: Error) -> None:
        self.abandon()
        self._waiting_keys.clear()
        self.say(str(error).removeprefix(f"{self.place.subject.title}: "), BAD)

    def back(self) -> None:
        self.tables.cancel()
        self.places.pop()
        if not self.place.is_ready:
            self.go(self.place)

    def abandon(self) -> None:
        self.tables.cancel()
        self.places[:] = self._fallback

    def _say_notes(self, place: Place) -> None:
        if place.sheet is not None and place.sheet.table.notes and not self._message:
            self._message = f"Note: {'; '.join(place.sheet.table.notes)}", BOLD

    # The query bar

    def edit_query(self) -> None:
        place = self._before_prompt = self.place
        text = str(place.query) if place.typed is None else place.typed
        self.prompt = QueryPrompt(text, self.session.history, lambda typed: completions(place.subject, typed))

    def _type(self, prompt: QueryPrompt, key: str) -> None:
        before = prompt.editor.text
        if key == "escape" or (key == "backspace" and not before and not prompt.original):
            self.prompt, self._message = None, None
            if self.place is not self._before_prompt:
                self.go(replace(self._before_prompt))
        elif key == "enter":
            if self._filter(prompt.editor.text):
                prompt.remember()
                self.prompt = None
        else:
            prompt.press(key)
            if prompt.editor.text != before:
                self._filter(prompt.editor.text)

    def _filter(self, text: str) -> bool:
        try:
            query, searches = loosened(self.place.subject, checked(text), self.place.view)
        except QueryError as error:
            self._message = f"At {error.position + 1}: {error.problem}", BAD
            return False
        self._message = (
            (f"Nothing has exactly that name, so searching for {' '.join(searches)}", DIM) if searches else None
        )
        if str(query) != str(self.place.query):
            self.go(replace(self.place, request=self.place.request.with_query(query), cursor=0, top=0))
        self.place.typed = text
        return True

    # Showing

    def say(self, text: str, style: Style = GOOD) -> None:
        self._message = text, style
        self.redraw()

    def open(self, dialog: Dialog) -> None:
        self._dialog.dialog = dialog

    def redraw(self) -> None:
        if self.is_mounted:
            if self.place.is_ready:
                self.body.show(self.place)
            self._dialog.place(*self.size)
            for bar in self._bars:
                bar.redraw()

    def _header(self, width: int) -> Line:
        subject = self.place.subject
        return bars.header(subject.title, subject.facts, len(subject.warnings), width)

    def _status(self, width: int) -> Line:
        if self.tables.seconds >= _SAY_WORKING_SECONDS * 0.9:
            return line((" Working… another view, a new query or Esc cancels", DIM))
        if self._message:
            return line((" " + fit(self._message[0], width - 2), self._message[1]))
        return bars.status(self.places if self.place.is_ready else self._fallback, width)

    def _hints(self, width: int) -> Line:
        if self.prompt:
            return bars.prompt_hints(self.prompt, width)
        is_top = len(self.places) == 1 and not self.body.details_fill_it and not self.session.has_list
        return bars.key_hints(self.body.contexts(self.place), self._actions.unavailable(), is_top, width)

    def _click(self, key: str) -> None:
        if key and not self.takes_text:
            self.press(key)

    def _tab_clicked(self, text: str) -> None:
        word = text.split()[-1] if text.strip() else ""
        names = [name for key, name in self.place.tabs.items() if word == key] or [
            v for v in self.place.subject.views if word and v.startswith(word)
        ]
        if names and not self.prompt:
            self._actions.switch_to(names[0])
            self.redraw()

    def on_grid_row_clicked(self, click: Grid.RowClicked) -> None:
        if self.place.is_ready and self.place.sheet and click.row < len(self.place.sheet):
            self.place.cursor = click.row
            self.redraw()
            if click.twice:
                self.press("enter")

    def on_grid_heading_clicked(self, click: Grid.HeadingClicked) -> None:
        self._actions.sort_on(click.column)

    def on_timeline_event_clicked(self, click: Timeline.EventClicked) -> None:
        if self.place.view == TIMELINE and self.place.viewport:
            self.place.viewport.mark = click.mark
            self.redraw()

    def on_mouse_scroll_down(self, _: events.MouseScrollDown) -> None:
        self._scroll("down")

    def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        self._scroll("up")

    def _scroll(self, key: str) -> None:
        if not self.prompt:
            self.press(key)
