"""The window of time that a timeline shows, its selected event, and how keys move both."""

from dataclasses import dataclass

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.findings.review import reviewed_runs
from proftui.analysis.metrics.timeline import timeline_of
from proftui.analysis.metrics.tracks import Slice, Tracks
from proftui.analysis.query import Query, Request, Selection, equals

_NARROWEST_NS = 200
_CONTEXT = 40  # how much of its surroundings an event is first shown with, if it is in no run


@dataclass
class Viewport:
    timeline: Tracks
    matches: pl.Series | None
    """The ids of the events that the query selects. None if it selects all."""
    window: tuple[int, int]
    event: Slice | None
    top: int = 0

    @classmethod
    def around(cls, profile: Profile, request: Request, of_work: bool) -> "Viewport":
        """Select the longest event that the query picks, and show the whole run that it is in."""
        timeline = timeline_of(profile)
        selection = Selection(profile, request)
        matches = timeline.matching(selection)
        usual = Selection(profile, request.with_query(request.query & _usual_run(selection)))
        candidates = timeline.matching(usual)
        if candidates is not None and candidates.is_empty():
            candidates = matches
        event = timeline.longest(candidates, "work" if of_work else "span")
        viewport = cls(timeline, matches, (0, timeline.end_ns), event)
        if event is None:
            return viewport
        run = timeline.run_of(event)
        times = [span for clause in request.query.clauses("time") if not clause.excludes for span in clause.ranges]
        if times and selection.scope is selection:
            start, end = times[-1]
            viewport.set_window(max(start, 0), min(end, timeline.end_ns), margin=0.1)
        elif run is not None:
            start, end = run
            viewport.set_window(min(start, event.start_ns), max(end, event.end_ns), margin=0.01)
        elif matches is not None:
            reach = max(event.end_ns - event.start_ns, _NARROWEST_NS) * _CONTEXT // 2
            viewport.set_window(event.start_ns - reach, event.end_ns + reach)
        return viewport

    def tracks_in_sight(self) -> dict[int, float]:
        """List, from the top, the selected event's track and those with an event in the window, each with how busy."""
        tracks = self.timeline.tracks
        numbers = sorted(range(len(tracks)), key=lambda number: tracks[number].place)
        cells = self.timeline.cells(numbers, self.window, 1, None)
        own = self.event.track if self.event else None
        in_sight = zip(numbers, cells, strict=True)
        return {track: cell.filled for track, (cell,) in in_sight if cell.id is not None or track == own}

    def set_window(self, start: int, end: int, margin: float = 0) -> None:
        whole = max(self.timeline.end_ns, _NARROWEST_NS)
        start, end = max(start, -whole), min(end, 2 * whole)
        size = min(max(round((end - start) * (1 + 2 * margin)), _NARROWEST_NS), whole)
        start = min(max((start + end - size) // 2, 0), whole - size)
        self.window = start, start + size

    @property
    def _pivot(self) -> int:
        """The middle of what shows of the selected event, or else of the window."""
        (start, end), event = self.window, self.event
        if event and event.start_ns <= end and event.end_ns >= start:
            start, end = max(event.start_ns, start), min(event.end_ns, end)
        return (start + end) // 2

    def zoom(self, direction: int) -> None:
        (start, end), pivot, factor = self.window, self._pivot, 2.0**direction
        self.set_window(pivot - round((pivot - start) * factor), pivot + round((end - pivot) * factor))

    def pan(self, direction: int) -> None:
        start, end = self.window
        shift = direction * (end - start) // 4
        self.set_window(start + shift, end + shift)

    def fit(self, everything: bool) -> None:
        if everything or not self.event:
            self.set_window(0, self.timeline.end_ns)
        else:
            self.set_window(self.event.start_ns, self.event.end_ns, margin=0.25)

    def select(self, event: Slice) -> None:
        self.event, (start, end) = event, self.window
        if event.end_ns < start or event.start_ns >= end:
            left = event.start_ns - (end - start) // 3
            self.set_window(left, left + end - start)

    def select_neighbour(self, step: int) -> None:
        if event := self.event:
            track, (start, end) = self.timeline.tracks[event.track], self.window
            nearest = self.timeline.nearest(event.track, (start + end) // 2)
            if (event.end_ns < start or event.start_ns > end) and nearest != event:  # panned away: go on from here
                self.select(nearest)
            elif track.first <= event.id + step < track.stop:
                self.select(self.timeline.slice_at(event.id + step))

    def change_track(self, step: int) -> None:
        tracks = list(self.tracks_in_sight())
        if 0 <= (index := tracks.index(self.event.track) + step if self.event else 0) < len(tracks):
            self.event = self.timeline.nearest(tracks[index], self._pivot)


def _usual_run(selection: Selection) -> Query:
    """Narrow a selection to the runs that are no warm-up; and, if it picks no events, to the one of median length."""
    usual = reviewed_runs(selection)
    runs = selection.of(selection.query & usual).runs
    if selection.scope is not selection or runs.is_empty():
        return usual
    return Query.of(equals("run", runs.sort("wall_ns")["run"][(len(runs) - 1) // 2]))
