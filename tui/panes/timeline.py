"""The timeline as a view of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from textual import events
from textual.binding import BindingType

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.metrics.timeline import timeline_of
from proftui.analysis.metrics.tracks import Slice
from proftui.analysis.query import Query, Request, Selection, during, equals
from proftui.analysis.query.keys import SCOPE_KEYS
from proftui.analysis.tables import Display, View
from proftui.analysis.views.details import of_kernels
from proftui.analysis.views.operators import TYPE
from proftui.analysis.views.registry import TIMELINE_NAME
from proftui.errors import InputError
from proftui.formatting import format_duration, safe, shorten
from proftui.tui.panes.details import describe_span, event_times
from proftui.tui.panes.pane import Pane
from proftui.tui.panes.timeline_widget import TALL_LANE, TimelineWidget
from proftui.tui.panes.viewport import Viewport
from proftui.tui.state import DetailsModel, Model, ViewState
from proftui.tui.styles import DIM
from proftui.tui.widgets.bindings import bind, pair

TIMELINE = View(TIMELINE_NAME, "events over time", display=Display.TIMELINE)
_SHORTEST_DETAILS = 7


class TimelineModel(Model):
    def __init__(
        self, state: ViewState, previous: "TimelineModel | None" = None, of_work: bool = False, rank: int | None = None
    ) -> None:
        self.ranks = state.dataset.timeline_across_ranks(state.query)
        super().__init__(state)
        if self.ranks:
            self.viewport: Viewport = Viewport(self.ranks, None, (0, self.ranks.end_ns), self.ranks.longest_of(rank))
            return
        profile = self.profile
        assert profile, "a job gives any other timeline through one of its ranks"
        if not profile.is_timed:
            raise InputError(f"No timeline: {profile.lacking('times', 'this file has totals, not times')}")
        if previous and previous.profile is profile and previous.state.query.only("run") == state.query.only("run"):
            matches = timeline_of(profile).matching(Selection(profile, state.request))
            self.viewport = replace(previous.viewport, matches=matches)
        else:
            self.viewport = Viewport.around(profile, state.request, of_work)

    @cached_property
    def most_lines(self) -> int:
        """The height that all its lanes need at any zoom, with the ruler and the legend."""
        return sum(TALL_LANE if track.source == "work" else 1 for track in self.viewport.timeline.tracks) + 2

    def _source(self, state: ViewState) -> Dataset:
        return state.dataset if self.ranks else super()._source(state)

    @property
    def selected(self) -> Slice | None:
        return self.viewport.event

    def describe(self, selected: Slice | None) -> DetailsModel | None:
        if selected is None:
            return None
        profile, source = self.profile, self.viewport.timeline.tracks[selected.track].source
        figures = event_times(selected.start_ns, selected.end_ns - selected.start_ns)
        if self.ranks or not profile:
            times = self.ranks.times_of(selected.track) if self.ranks else {}
            whole = ", ".join(f"{name} {format_duration(time)}" for name, time in times.items())
            return DetailsModel(f"rank {selected.row}: {selected.name}", [("In all", whole)], figures)
        if source == "work":
            name, group = profile.kernels.select("name", "group").row(profile.work["kernel"][selected.row])
            details = of_kernels(profile, Request(), selected.row)
            return DetailsModel(name, [("Group", group)], figures, details)
        return describe_span(profile, selected.row) if source == "span" else DetailsModel(selected.name, [], figures)


class TimelinePane(Pane[TimelineModel], TimelineWidget):
    HELP_TITLE, DISPLAY, MODEL, HAS_MINI_TIMELINE = "In the timeline", Display.TIMELINE, TimelineModel, False
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind({"w,+": "steer('zoom', -1)", "s,-": "steer('zoom', 1)"}, "w s", "zoom in; zoom out", "zoom"),
        *bind({"a": "steer('pan', -1)", "d": "steer('pan', 1)"}, "a d", "pan", "pan"),
        *bind({"f": "steer('fit', False)", "F": "steer('fit', True)"}, "f F", "fit the selection; fit all", "fit"),
        *bind(pair("comma,left,h", ".,right,l", "neighbour"), ", .", "previous, next event in the track (← →)"),
        *bind(pair("up,k", "down,j", "change_track"), "↑ ↓", "the track above; below"),
        *bind(pair("N", "n", "next_match"), "n N", "next, previous event that the query picks", "next"),
        *bind(
            {"enter": "follow_link"}, "Enter", "from a kernel to its launch, and back; in a job, open the rank", "link"
        ),
        *bind({"P": "toggle_path"}, "P", "highlight the critical path, and back", "path"),
        *bind({"z": "scope_to_window"}, "z", "make this window the tables' scope", "scope"),
    ]

    def show(self, model: TimelineModel) -> None:
        self.model, self.viewport = model, model.viewport

    def height_needed(self, available: int) -> int | None:
        rows = self.model.most_lines
        return rows if available - rows >= _SHORTEST_DETAILS else None

    def status(self) -> tuple[str, str]:
        if not (event := self.model.selected):
            return "", ""
        duration = format_duration(event.end_ns - event.start_ns)
        run = f"run {ranks.run} " if (ranks := self.model.ranks) and ranks.run is not None else ""
        return f"{shorten(safe(event.name), 30)}  {duration} at {event.start_ns / 1e6:,.3f} ms", run

    def unhinted(self) -> set[str]:
        if not (profile := self.model.profile):
            return {"export", "toggle_path", "scope_to_window", "next_match"}
        return {"export", *([] if profile.has_work else ["follow_link"])}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("toggle_path", "scope_to_window") or not self.model.ranks

    def on_click(self, click: events.Click) -> None:
        self.call_next(self.navigator.changed)  # once TimelineWidget has selected the event

    def action_neighbour(self, step: int) -> None:
        self.model.viewport.select_neighbour(step)

    def action_change_track(self, step: int) -> None:
        self.model.viewport.change_track(step)

    def action_next_match(self, step: int) -> None:
        viewport, matches = self.model.viewport, self.model.viewport.matches
        if matches is None:
            viewport.select_neighbour(step)
        else:
            following = viewport.timeline.following
            self._seek(lambda event: following(event, matches, step), "No more events that the query picks.")

    def action_follow_link(self) -> None:
        state, ranks, event = self.model.state, self.model.ranks, self.model.selected
        if profile := self.model.profile:
            self._seek(timeline_of(profile).linked, "No kernel or launch is linked to this event.")
        elif ranks and event:
            query = Query.of(equals("rank", event.row), None if ranks.run is None else equals("run", ranks.run))
            below = ViewState(state.dataset, TIMELINE, Request(query), f"rank {event.row}")
            self.navigator.push(lambda: TimelineModel(below, of_work=True))

    def _seek(self, search: Callable[[Slice], Slice | None], failure: str) -> None:
        """Search from the selected event. That reads every event, so it runs off the UI thread."""
        viewport, start = self.model.viewport, self.model.selected
        self.navigator.wait_for(
            lambda: start and search(start),
            lambda found: viewport.select(found) if found else self.navigator.show_status(failure, DIM),
        )

    def action_toggle_path(self) -> None:
        state, on_path = self.model.state, equals("critical", "yes")
        is_shown = on_path in state.query.clauses()
        self.navigator.go(state.with_query(state.query.only(*SCOPE_KEYS) & (None if is_shown else on_path)))

    def action_scope_to_window(self) -> None:
        below = self.navigator.history[-2:][0].state
        is_table = below.view.display not in (Display.TIMELINE, Display.SUMMARY)
        view, window = below.view if is_table else below.dataset.views[TYPE.name], during(*self.model.viewport.window)
        request = Request(below.query.without("time", "id") & window, below.request.measure)
        self.navigator.go(ViewState(below.dataset, view, request, "window"))
