"""Keys that change a table's query, measure or order, or move its cursor."""

from dataclasses import replace

from proftui.analysis.query import WARM
from proftui.analysis.request import Request
from proftui.tui.actions import Actions
from proftui.tui.columns import in_reading_order
from proftui.tui.keys import direction
from proftui.tui.paint import BAD, DIM
from proftui.tui.place import TIMELINE, Sheet


class TableActions(Actions):
    def edit_query(self, _: int) -> None:
        self.browser.body.details_fill_it = False
        self.browser.filtering.open()

    def _reorder(self, request: Request) -> None:
        if self.place.view != TIMELINE:
            self.browser.go(replace(self.place, request=request, cursor=0, top=0))

    def next_measure(self, _: int) -> None:
        place, request, measures = self.place, self.place.request, self.place.subject.measures
        if place.view == TIMELINE or not place.subject.catalogue[place.view].uses_measure:
            self.browser.say(f"The {place.view} view has only one measure.", DIM)
            return
        following = measures[(measures.index(request.measure or measures[0]) + 1) % len(measures)]
        self._reorder(replace(request, measure=following, sort=None, reverse=False))

    def sort_by(self, key: int) -> None:
        """Through the columns that do not fit too: the one that is sorted by always shows."""
        place = self.place
        if place.sheet is not None and place.view != "summary":
            names = [column.name for column in in_reading_order(place.sheet.columns)]
            present = self.browser.body.grid.sorted_by(place)
            self.sort_on(names[(names.index(present) + direction(key)) % len(names) if present in names else 0])

    def sort_on(self, column: str) -> None:
        request = self.place.request
        again = column == self.browser.body.grid.sorted_by(self.place)
        self._reorder(
            replace(request, reverse=not request.reverse) if again else replace(request, sort=column, reverse=False)
        )

    def reverse(self, _: int) -> None:
        self._reorder(replace(self.place.request, reverse=not self.place.request.reverse))

    def step_run(self, key: int) -> None:
        """Round a ring: all runs, each run, and all but the warm-up, which is thus one `[` from all."""
        place = self.place
        if not (count := place.subject.run_count):
            reason = place.subject.lacks("run") if place.subject.profile else "no rank marks runs"
            self.browser.say(f"No runs to step through: {reason}", BAD)
            return
        ring = ["", *(f"run={run}" for run in range(count)), *[f"run={WARM}"] * (count > 1)]
        present = str(place.query.only("run"))
        scope = ring[((ring.index(present) if present in ring else 0) + direction(key)) % len(ring)]
        request = place.request.with_query(place.query.without("run") & scope)
        self.browser.go(replace(place, request=request, typed=None, viewport=None))
        profile = place.subject.profile
        if scope == f"run={WARM}" and profile and not profile.has_warm_up:
            self.browser.say("No run stands out as warm-up, so this keeps them all.", DIM)

    def _move_to(self, cursor: int) -> None:
        place = self.place
        if place.sheet:
            place.cursor = max(min(cursor, len(place.sheet) - 1), 0)
            if not place.sheet.table.is_ready(place.cursor + Sheet.MARGIN):  # only the head is sorted so far
                self.browser.go(replace(place))
                place.cursor = place.top

    def move(self, key: int) -> None:
        self._move_to(self.place.cursor + direction(key))

    def page(self, key: int, fraction: int = 1) -> None:
        step = direction(key) * max(self.browser.body.grid.page // fraction, 1)
        self.place.top += step
        self._move_to(self.place.cursor + step)

    def half_page(self, key: int) -> None:
        self.page(key, 2)

    def jump(self, key: int) -> None:
        self._move_to(0 if direction(key) < 0 else 1 << 62)

    def scroll_columns(self, key: int) -> None:
        place = self.place
        if place.sheet is not None and place.view != "summary":
            shown = {column.name for column in self.browser.body.grid.columns_of(place)}
            if direction(key) < 0 or place.sheet.columns[-1].name not in shown:
                place.skipped_columns = max(
                    min(place.skipped_columns + direction(key), len(place.sheet.columns) - 3), 0
                )
