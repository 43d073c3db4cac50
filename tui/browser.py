"""The browser: a stack of places, the panes that show the top one, and the keys' way to their actions."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from proftui.errors import Error
from proftui.tui import bars, keys
from proftui.tui.actions import pointless
from proftui.tui.background import Background
from proftui.tui.body import Body
from proftui.tui.canvas import RowClicked
from proftui.tui.dialogs import Dialog, DialogBox, EntryClicked
from proftui.tui.filtering import Filtering
from proftui.tui.flame import Flame
from proftui.tui.grid import Grid
from proftui.tui.paint import BAD, BOLD, DIM, GOOD, Line, fit, line
from proftui.tui.place import Place
from proftui.tui.session import Session
from proftui.tui.share_actions import ShareActions
from proftui.tui.status import status
from proftui.tui.table_actions import TableActions
from proftui.tui.timeline import Timeline
from proftui.tui.timeline_actions import TimelineActions
from proftui.tui.tree_actions import TreeActions
from proftui.tui.view_actions import ViewActions
from proftui.tui.working_out import warm_up, work_out

T = TypeVar("T")
_SAY_WORKING_SECONDS = 0.3


class Browser(Widget):
    def __init__(self, first: Place, session: Session) -> None:
        super().__init__()
        self.places, self.session = [first], session
        self.tables = Background(self, self._failed)
        self.body, self.filtering, self._dialog = Body(), Filtering(self), DialogBox()
        self._views, self._table, self._tree = ViewActions(self), TableActions(self), TreeActions(self)
        self._sharing = ShareActions(self)
        groups = (self._views, self._table, self._tree, self._sharing, TimelineActions(self))
        self._actions: dict[str, Callable[[int], None]] = {
            key.action: getattr(group, key.action)
            for key in keys.KEYS
            for group in groups
            if hasattr(group, key.action)
        }
        self._message = "", GOOD
        self._waiting_keys: deque[str] = deque()
        self._all_keys_wait = False
        self._fallback = [first]  # the last places that were worked out
        self._bars = [
            bars.Bar("header", self._header, self._header_clicked),
            bars.Bar("tabs", lambda width: bars.tabs(self.place, width), self._tab_clicked),
            bars.Bar("query", self._query_line, lambda _: self._click("/")),
            bars.Bar("status", self._status),
            bars.Bar("hints", self._hints),
        ]

    def compose(self) -> ComposeResult:
        yield from (*self._bars[:3], self.body, *self._bars[3:], self._dialog)

    def on_mount(self) -> None:
        first = self.place
        self._say_notes(first)
        self.redraw()
        Background(self, lambda error: None).start(lambda: warm_up(first), lambda _: None)

    def on_resize(self) -> None:
        self.redraw()

    @property
    def place(self) -> Place:
        return self.places[-1]

    @property
    def is_settled(self) -> bool:
        helpers = (self.body, self.filtering, self._sharing)
        return not (self.tables.busy or self._waiting_keys or any(helper.is_busy for helper in helpers))

    @property
    def says_working(self) -> bool:
        return self.tables.seconds >= _SAY_WORKING_SECONDS

    @property
    def takes_text(self) -> bool:
        return bool(self.filtering.prompt or self._dialog.dialog)

    # Keys

    def press(self, *pressed: str) -> None:
        """Keys that need a table which is not there yet wait for it, in order, so typing ahead is safe."""
        if pressed == ("escape",) and (self.says_working or self.filtering.seconds >= _SAY_WORKING_SECONDS):
            self._waiting_keys.clear()  # it is meant for the wait, and not for what follows
        self._waiting_keys += pressed
        self.take_keys()

    def take_keys(self) -> None:
        while self._waiting_keys:
            key = self._waiting_keys.popleft()
            if not self._take(key):
                self._waiting_keys.appendleft(key)
                break
        self.filtering.catch_up()
        self.redraw()

    def _take(self, key: str) -> bool:
        """False if the key must wait."""
        if dialog := self._dialog.dialog:
            dialog.press(key)
            if self._dialog.dialog is dialog and not dialog.is_open:
                self._dialog.dialog = None
            return True
        if self.filtering.prompt:
            return self.filtering.take(self.filtering.prompt, key)
        if not (found := keys.lookup(key, self.body.contexts(self.place))):
            return not self.tables.busy  # the place that is coming may know this key
        declared, which = found
        if self.tables.busy and declared.action != "back" and (declared.needs_rows or self._all_keys_wait):
            return False
        self._message = "", GOOD
        self._actions[declared.action](which)
        return True

    # Moving between places

    def go(self, place: Place, *, deeper: bool = False, first: Callable[[Place], None] | None = None) -> None:
        """Work `place` out, after `first`, and then show it. Meanwhile the present rows stay on screen."""

        def work() -> Place:
            if first:
                first(coming)
            return work_out(coming)

        coming = replace(place)
        self.wait_for(work, self._arrived)
        self._all_keys_wait = first is not None  # until `first` has run, the place is not yet what it will be
        self.places[len(self.places) - (not deeper) :] = [place]

    def wait_for(self, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """Run `work` off the UI thread. Keys wait for it."""

        def finish(result: T) -> None:
            done(result)
            self.take_keys()

        if self.place.is_ready:
            self._fallback = list(self.places)
        self._all_keys_wait = True
        self.tables.start(work, finish)
        self.set_timer(_SAY_WORKING_SECONDS * 1.1, self._redraw_bars)

    def _arrived(self, place: Place) -> None:
        place.typed, self.places[-1] = self.place.typed, place
        self._say_notes(place)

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

    def leave(self) -> None:
        self.tables.cancel()
        self._waiting_keys.clear()
        self.session.leave()

    def _say_notes(self, place: Place) -> None:
        if place.sheet is not None and place.sheet.table.notes and not self._message[0]:
            self._message = f"Note: {'; '.join(place.sheet.table.notes)}", BOLD

    # Showing

    def say(self, text: str, style: Style = GOOD) -> None:
        """In the status line, until the next action."""
        self._message = text, style
        self.redraw()

    def open(self, dialog: Dialog) -> None:
        self._dialog.dialog = dialog

    def redraw(self) -> None:
        if self.is_mounted:
            if self.place.is_ready:
                self.body.show(self.place)
            self._dialog.place(*self.size)
            self._redraw_bars()

    def _redraw_bars(self) -> None:
        for bar in self._bars:
            bar.redraw()

    def _header(self, width: int) -> Line:
        subject = self.place.subject
        return bars.header(subject.title, subject.facts, len(subject.warnings), width)

    def _query_line(self, width: int) -> Line:
        return bars.query_line(self.place, self.filtering.prompt, width)

    def _status(self, width: int) -> Line:
        if self.says_working:
            return line((" Working… Esc cancels", DIM))
        text, style = self._message
        if text:
            return line((" " + fit(text, width - 2), style))
        return status(self.places if self.place.is_ready else self._fallback, width)

    def _hints(self, width: int) -> Line:
        if self.filtering.prompt:
            return bars.prompt_hints(self.filtering.prompt, width)
        place = self.place if self.place.is_ready else self._fallback[-1]
        is_top = len(self.places) == 1 and not self.body.details_fill_it and not self.session.has_list
        return bars.key_hints(self.body.contexts(place), pointless(place), is_top, width)

    # The mouse

    @property
    def _takes_clicks(self) -> bool:
        """Not behind a dialog, nor on rows that are about to be replaced."""
        return not (self.takes_text or self.tables.busy)

    def _click(self, key: str) -> None:
        if not self.takes_text:
            self.press(key)

    def _header_clicked(self, text: str) -> None:
        if text.startswith(" ! "):
            self._click("!")

    def _tab_clicked(self, text: str) -> None:
        words, place = text.split(), self.place
        if words and self._takes_clicks and (view := place.tabs.get(words[-1], words[-1])) in place.subject.views:
            self._views.switch_to(view)
            self.redraw()

    def on_row_clicked(self, click: RowClicked) -> None:
        if self._takes_clicks and self.place.sheet and click.row < len(self.place.sheet):
            self.place.cursor = click.row
            self.press(*["enter"] * click.twice)

    def on_grid_heading_clicked(self, click: Grid.HeadingClicked) -> None:
        if self._takes_clicks:
            self._table.sort_on(click.column)

    def on_flame_block_clicked(self, click: Flame.BlockClicked) -> None:
        if self._takes_clicks:
            self._tree.to_branch(click.row)
            self.redraw()

    def on_timeline_event_clicked(self, click: Timeline.EventClicked) -> None:
        if self._takes_clicks:
            click.viewport.mark = click.mark
            self.body.strip.redraw()
            self.redraw()

    def on_entry_clicked(self, click: EntryClicked) -> None:
        click.stop()
        self.press("enter")

    def on_mouse_scroll_down(self, _: events.MouseScrollDown) -> None:
        self._scroll("down")

    def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        self._scroll("up")

    def _scroll(self, key: str) -> None:
        if not self.filtering.prompt:
            self.press(key)
