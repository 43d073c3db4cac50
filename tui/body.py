"""The panes between the bars: which of them show, and keeping the side panes in step with the cursor."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from proftui.errors import Error
from proftui.tui import keys, steering
from proftui.tui.background import Background
from proftui.tui.details import DetailsPane, card_of_event, card_of_row
from proftui.tui.flame import Flame
from proftui.tui.grid import Grid
from proftui.tui.memory_plot import MemoryPlot
from proftui.tui.place import TIMELINE, Card, Place, Viewport
from proftui.tui.summary import Summary
from proftui.tui.timeline import Timeline

_WIDE, _TALL, _BARS = 150, 40, 5
_SHORTEST_CARD = 7
_FOLLOW_DELAY = 0.12  # while an arrow key is held, the side panes wait


class Body(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.summary, self.plot, self.grid, self.flame = Summary(), MemoryPlot(), Grid(), Flame()
        self.event, self.details = DetailsPane("event"), DetailsPane("details")
        self.timeline, self.strip = Timeline("timeline"), Timeline("strip")
        self._main = Vertical(self.summary, self.plot, self.grid, self.flame, self.timeline, self.event, id="main")
        self.details_fill_it, self.wants_side_panes = False, True
        self._followed: tuple[object, ...] = ()
        self._followers = Background(self, self._not_followed)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._main, self.details, id="upper")
        yield self.strip

    @property
    def is_busy(self) -> bool:
        return self._followers.busy

    def contexts(self, place: Place) -> list[str]:
        """The sections of keys that apply."""
        if self.details_fill_it:
            return [keys.DETAILS, keys.ANYWHERE]
        if place.view == TIMELINE:
            return [keys.TIMELINE, keys.ANYWHERE]
        own = [keys.FLAME] * place.shows_flame + [keys.TREE] if place.view == "tree" else []
        return [*own, keys.TABLE, keys.ANYWHERE]

    def show(self, place: Place) -> None:
        """Show `place`, which must be worked out."""
        sheet = place.sheet
        self.summary.place = self.grid.place = self.flame.place = place
        self.plot.curve = sheet.memory if sheet is not None else None
        self.timeline.viewport = place.viewport
        if place.view != TIMELINE and self.event.card is not place.event:
            self.event.card, self.event.top = place.event, 0
        self._arrange(place)
        self._follow(place)
        for canvas in (self.summary, self.plot, self.grid, self.event, self.flame, self.timeline, self.details):
            canvas.redraw()

    def _arrange(self, place: Place) -> None:
        view, profile = place.view, place.subject.profile
        width, height = self.app.size.width, self.app.size.height - _BARS
        is_flame = view == "tree" and place.shows_flame
        is_table = view not in ("summary", TIMELINE) and not is_flame
        has_sides = self.wants_side_panes and not self.details_fill_it
        has_strip = has_sides and height >= _TALL and bool(profile and profile.is_timed)
        has_details = self.details_fill_it or (has_sides and width >= _WIDE and view != "summary")
        # A timeline of few lanes leaves room below it for the selected event.
        lane_rows = len(place.viewport.lanes.lanes) + 1 if view == TIMELINE and place.viewport else height
        has_event_below = not has_details and height - lane_rows >= _SHORTEST_CARD
        shown = {
            self._main: not self.details_fill_it,
            self.summary: view == "summary",
            self.plot: view == "memory" and self.plot.curve is not None and height >= 12,
            self.grid: is_table,
            self.event: has_event_below or (is_table and place.event is not None),
            self.flame: is_flame,
            self.timeline: view == TIMELINE,
            self.details: has_details,
            self.strip: has_strip and (is_table or view == "summary"),
        }
        for pane, is_shown in shown.items():
            pane.display = is_shown
        self.details.set_class(not self.details_fill_it, "beside")
        self.timeline.styles.height = lane_rows if has_event_below else "1fr"
        self.grid.styles.height = min(len(place.sheet or ()) + 3, height // 2) if self.event.display else "1fr"

    def _not_followed(self, error: Error) -> None:
        self.details.card, self.details.absence = None, str(error)
        self.details.redraw()

    def _follow(self, place: Place) -> None:
        pane = self.event if place.view == TIMELINE and self.event.display else self.details
        wants_card, wants_strip, row = pane.display, self.strip.display, place.row
        mark = place.viewport and place.viewport.mark
        state = (place.sheet, place.view, row, mark, pane, wants_card, wants_strip)
        if state == self._followed:
            return
        is_move = self._followed[:2] == state[:2] and self._followed[4:] == state[4:]
        self._followed, profile = state, place.subject.profile
        if not is_move:
            pane.card, pane.absence = None, ""
        if not wants_card and not wants_strip:
            self._followers.cancel()
            return

        def card() -> Card | None:
            if not wants_card:
                return None
            if place.view == TIMELINE:
                return card_of_event(place)
            return card_of_row(place, row) if row else None

        def carded(found: Card | None) -> None:
            pane.card, pane.absence, pane.top = found, "Nothing is selected.", 0
            pane.redraw()
            if wants_strip and profile:
                self._followers.start(lambda: steering.aim_at_row(profile, place, row), aimed)

        def aimed(viewport: Viewport) -> None:
            self.strip.viewport = viewport
            self.strip.redraw()

        self._followers.start(card, carded, 0 if self.details_fill_it else _FOLLOW_DELAY)
