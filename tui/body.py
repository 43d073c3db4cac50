"""The panes between the bars: which of them show, and keeping the side panes in step with the cursor."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from proftui.tui import keys, steering
from proftui.tui.background import Background
from proftui.tui.details import DetailsPane, card_of_event, card_of_row
from proftui.tui.flame import Flame
from proftui.tui.grid import Grid
from proftui.tui.memory_plot import MemoryPlot
from proftui.tui.place import TIMELINE, Card, Place, Viewport
from proftui.tui.summary import Summary
from proftui.tui.timeline import Timeline

_WIDE, _TALL = 150, 40
_FOLLOW_DELAY = 0.12  # while an arrow key is held, the side panes wait


class Body(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.summary, self.plot, self.grid, self.flame = Summary(), MemoryPlot(), Grid(), Flame()
        self.event, self.details = DetailsPane("event"), DetailsPane("details")
        self.timeline, self.strip = Timeline("timeline"), Timeline("strip")
        self._main = Vertical(self.summary, self.plot, self.grid, self.event, self.flame, self.timeline, id="main")
        self._details_toggled = False
        self._followed: tuple[object, ...] = ()
        self._followers = Background(self, lambda error: None)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._main, self.details, id="upper")
        yield self.strip

    @property
    def is_busy(self) -> bool:
        return self._followers.busy

    @property
    def _is_wide(self) -> bool:
        return self.app.size.width >= _WIDE

    @property
    def details_fill_it(self) -> bool:
        return self._details_toggled and not self._is_wide

    def toggle_details(self) -> None:
        self._details_toggled = not self._details_toggled

    def reveal_details(self) -> bool:
        """Whether they were hidden."""
        were_hidden = self._details_toggled == self._is_wide
        self._details_toggled = not self._is_wide
        return were_hidden

    def close_full_details(self) -> None:
        self._details_toggled &= self._is_wide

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
        sheet, view = place.sheet, place.view
        self.summary.place = self.grid.place = self.flame.place = place
        self.plot.curve, self.event.card = sheet.memory if sheet is not None else None, place.event
        self.timeline.viewport = place.viewport
        is_flame = view == "tree" and place.shows_flame
        is_table = view not in ("summary", TIMELINE) and not is_flame
        profile, height = place.subject.profile, self.app.size.height - 5
        shown = {
            self._main: not self.details_fill_it,
            self.summary: view == "summary",
            self.plot: view == "memory" and self.plot.curve is not None and height >= 12,
            self.grid: is_table,
            self.event: is_table and place.event is not None,
            self.flame: is_flame,
            self.timeline: view == TIMELINE,
            self.details: self.details_fill_it or (self._is_wide and not self._details_toggled and view != "summary"),
            self.strip: (is_table or view == "summary")
            and height >= _TALL
            and not self.details_fill_it
            and bool(profile and profile.is_timed),
        }
        for pane, is_shown in shown.items():
            pane.display = is_shown
        self.details.set_class(not self.details_fill_it, "beside")
        self.grid.styles.height = (
            min(len(sheet) + 2, height // 2) if self.event.display and sheet is not None else "1fr"
        )
        self._follow(place)
        for canvas in (
            self.summary,
            self.plot,
            self.grid,
            self.event,
            self.flame,
            self.timeline,
            self.details,
            self.strip,
        ):
            canvas.redraw()

    def _follow(self, place: Place) -> None:
        wants_card, wants_strip, row = self.details.display, self.strip.display, place.row
        mark = place.viewport and place.viewport.mark
        state = (place.sheet, place.view, row, mark, wants_card, wants_strip)
        if state == self._followed:
            return
        is_move = self._followed[:2] == state[:2] and self._followed[4:] == state[4:]
        self._followed, profile = state, place.subject.profile
        if not is_move:
            self.details.card = None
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
            self.details.card, self.details.top = found, 0
            self.details.redraw()
            if wants_strip and profile:
                self._followers.start(lambda: steering.aim_at_row(profile, place, row), aimed)

        def aimed(viewport: Viewport) -> None:
            self.strip.viewport = viewport
            self.strip.redraw()

        self._followers.start(card, carded, 0 if self.details_fill_it else _FOLLOW_DELAY)
