"""Keys that open the timeline and move in it."""

from collections.abc import Callable

from proftui.analysis.lanes import Mark
from proftui.analysis.request import Request
from proftui.tui import steering
from proftui.tui.actions import Actions
from proftui.tui.keys import direction
from proftui.tui.paint import BAD, DIM
from proftui.tui.place import TIMELINE, Place, Viewport


class TimelineActions(Actions):
    def timeline(self, _: int) -> None:
        place, profile, row = self.place, self.place.subject.profile, self.place.row
        if not profile:
            self.browser.say("The timeline is of one rank: open one from the rank view (6).", BAD)
        elif not profile.is_timed:
            self.browser.say(f"No timeline: {profile.lacking('times', 'this file has totals, not times')}", BAD)
        else:

            def aim(new: Place) -> None:
                new.viewport = steering.aim_at_row(profile, place, row)

            self.browser.go(Place(place.subject, TIMELINE, place.request_for(row), TIMELINE), deeper=True, first=aim)

    @property
    def _viewport(self) -> Viewport:
        assert self.place.viewport is not None, "timeline keys wait until it is worked out"
        return self.place.viewport

    def zoom(self, key: int) -> None:
        steering.zoom(self._viewport, 2.0 ** direction(key))

    def pan(self, key: int) -> None:
        steering.pan(self._viewport, direction(key))

    def fit(self, key: int) -> None:
        steering.fit(self._viewport, everything=key == 1)

    def steer_strip(self, key: int) -> None:
        strip = self.browser.body.strip
        if not (strip.display and strip.viewport):
            return
        if key < 2:
            steering.zoom(strip.viewport, 2.0 ** direction(key))
        elif key < 4:
            steering.pan(strip.viewport, direction(key))
        else:
            steering.fit(strip.viewport, everything=key == 5)
        strip.redraw()

    def neighbour(self, key: int) -> None:
        steering.neighbour(self._viewport, direction(key))

    def change_lane(self, key: int) -> None:
        steering.change_lane(self._viewport, direction(key))

    def next_match(self, key: int) -> None:
        lanes, picked, mark = self._viewport.lanes, self._viewport.picked, self._viewport.mark
        if picked is None or not mark:
            self.neighbour(key)
        else:
            self._seek(lambda: lanes.following(mark, picked, direction(key)), "No more events that the query picks.")

    def follow_link(self, _: int) -> None:
        lanes, mark = self._viewport.lanes, self._viewport.mark
        self._seek(lambda: lanes.linked(mark) if mark else None, "No kernel or launch is linked to this event.")

    def _seek(self, search: Callable[[], Mark | None], failure: str) -> None:
        """A search reads every event, so it runs off the UI thread."""

        def found(mark: Mark | None) -> None:
            if mark:
                steering.select(self._viewport, mark)
            else:
                self.browser.say(failure, DIM)

        self.browser.wait_for(search, found)

    def scope_to_window(self, _: int) -> None:
        start, end = self._viewport.window
        places, window = self.browser.places, f"time={start / 1000:.3f}us..{end / 1000:.3f}us"
        below = places[-2] if len(places) > 1 else self.place
        view = "type" if below.view in (TIMELINE, "summary") else below.view
        request = Request(below.query.without("time", "id") & window, below.request.measure)
        self.browser.go(Place(self.place.subject, view, request, "window"))
