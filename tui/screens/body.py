"""The space between the bars: the pane that shows the view, and the side panes that follow its cursor."""

from typing import Any, ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from proftui.errors import Error
from proftui.tui.navigator import Navigator
from proftui.tui.panes.details import DetailsPane
from proftui.tui.panes.pane import Pane
from proftui.tui.panes.registry import PANES
from proftui.tui.panes.timeline_widget import TimelineWidget
from proftui.tui.panes.viewport import Viewport
from proftui.tui.state import DetailsModel, Model
from proftui.tui.widgets.bindings import bind, pair
from proftui.tui.worker import LatestOnlyWorker

_WIDE, _TALL, _BARS = 150, 40, 5
_FOLLOW_DELAY = 0.12  # while an arrow key is held, the side panes wait


class Body(Vertical):
    HELP_TITLE = "Side panes"
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind({"i": "toggle_details"}, "i", "details, on the whole screen", "info", rank=4),
        *bind(pair("K", "J", "scroll_details"), "J K", "scroll the details beside or below a table"),
        *bind({"I": "toggle_side_panes"}, "I", "hide or show a large screen's side panes"),
        *bind({"w": "steer('zoom', -1)", "s": "steer('zoom', 1)"}, "w s", "zoom the timeline below a table"),
        *bind({"a": "steer('pan', -1)", "d": "steer('pan', 1)"}, "a d", "pan it"),
        *bind({"f": "steer('fit', False)", "F": "steer('fit', True)"}, "f F", "fit its selection; fit all"),
    ]
    pane: Pane[Any]

    def __init__(self, navigator: Navigator) -> None:
        super().__init__()
        self._panes, self.mini_timeline = [pane(navigator) for pane in PANES], TimelineWidget("mini-timeline")
        self.details, self._below = DetailsPane("details"), DetailsPane("below")
        self._main, self._navigator = Vertical(*self._panes, self._below, id="main"), navigator
        self._below.border_title = " Details "
        self.mini_timeline.border_title = " In the timeline "
        self.details_maximized, self._wants_side_panes = False, True
        self._followed: tuple[object, ...] = ()
        self.details_worker = LatestOnlyWorker(self, self._not_followed)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._main, self.details, id="upper")
        yield self.mini_timeline

    def show(self, model: Model) -> None:
        self.pane = next(pane for pane in reversed(self._panes) if pane.accepts(model))
        self.pane.show(model)
        self._arrange(model)
        self._follow(model)
        for widget in (self.pane, self.details, self._below):
            widget.redraw()

    def _arrange(self, model: Model) -> None:
        pane, width, height = self.pane, self.app.size.width, self.app.size.height - _BARS
        has_sides = self._wants_side_panes and not self.details_maximized
        is_timed = bool(model.profile and model.profile.is_timed)
        self._main.display = not self.details_maximized
        self.details.display = self.details_maximized or (has_sides and width >= _WIDE and pane.HAS_DETAILS)
        self.details.set_class(not self.details_maximized, "beside")
        self.mini_timeline.display = has_sides and height >= _TALL and is_timed and pane.HAS_MINI_TIMELINE
        needed = pane.height_needed(height) if model.context or not self.details.display else None
        self._below.display, pane.styles.height = needed is not None, needed or "1fr"
        for other in self._panes:
            other.display = other is pane

    def _not_followed(self, error: Error) -> None:
        self.details.show(None, str(error))
        self.details.redraw()

    def _follow(self, model: Model) -> None:
        """Bring the details and the mini timeline up to the cursor, off the UI thread."""
        if model.context and self._below.model is not model.context:
            self._below.show(model.context)
        pane = self._below if self._below.display and not model.context else self.details
        wants_details, wants_timeline, profile = pane.display, self.mini_timeline.display, model.profile
        selected = model.selected if wants_details or wants_timeline else None
        state, before = (model, pane, wants_details, wants_timeline, selected), self._followed
        if state == before:
            return
        self._followed = state
        if state[:-1] != before[:-1]:  # after a mere move, the old details stay until the new are ready
            pane.show(None)

        def described(details: DetailsModel | None) -> None:
            pane.show(details, "Nothing is selected.")
            pane.redraw()
            if wants_timeline and profile:
                self.details_worker.start(lambda: Viewport.around(profile, *model.events_of(selected)), aimed)

        def aimed(viewport: Viewport) -> None:
            self.mini_timeline.viewport = viewport
            self.mini_timeline.redraw()

        self.details_worker.cancel()
        if wants_details or wants_timeline:
            delay = 0 if self.details_maximized else _FOLLOW_DELAY
            self.details_worker.start(lambda: model.describe(selected) if wants_details else None, described, delay)

    def on_table_pane_nothing_below(self) -> None:
        self.details_maximized = True
        self._navigator.changed()

    def action_toggle_details(self) -> None:
        self.details_maximized = not self.details_maximized

    def action_toggle_side_panes(self) -> None:
        self._wants_side_panes = not self._wants_side_panes

    def action_scroll_details(self, direction: int) -> None:
        self.details.action_step(direction)
        self._below.action_step(direction)

    def action_steer(self, move: Literal["zoom", "pan", "fit"], how: int) -> None:
        self.mini_timeline.action_steer(move, how)
        self.mini_timeline.redraw()
