"""All that a place needs before it can be shown. Runs off the UI thread."""

from dataclasses import replace

from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.tui import steering
from proftui.tui.details import card_of_span
from proftui.tui.place import TIMELINE, Place, Sheet


def face_the_point(place: Place) -> None:
    """After a drill-down, show what it was for."""
    sheet = place.sheet = Sheet(place.subject, place.view, place.request)
    if place.view == "rank":
        place.cursor = sheet.table.frame()["note"].is_not_null().arg_max() or 0
    # Operators that launched nothing, as after a fallback to the CPU, would all read 0 by device time.
    is_by_default = place.request.measure is None and sheet.table.request.measure == "device"
    if is_by_default and sheet and sheet.view.uses_measure and sheet.totals.get("device_us") == 0:
        place.request = replace(place.request, measure="self")


def work_out(place: Place) -> Place:
    profile = place.subject.profile
    place.event = None
    if place.view == TIMELINE and profile:
        viewport = place.viewport or steering.aim(profile, place.request, of_kernels=False)
        place.viewport = replace(viewport, picked=viewport.lanes.picked(Selection(profile, place.request)))
    else:
        if place.sheet is None or place.sheet.table.view != place.view or place.sheet.request != place.request:
            place.sheet = Sheet(place.subject, place.view, place.request)
        place.cursor = max(min(place.cursor, len(place.sheet) - 1), 0)
        if not place.sheet.table.is_ready(place.cursor + Sheet.MARGIN):
            place.sheet.table.order()
        named = [clause.ranges[0] for clause in place.query.clauses("id") if not clause.excludes]
        if place.view == "kernel" and profile and named and 0 <= named[0][0] == named[0][1] < len(profile.spans):
            place.event = card_of_span(profile, named[0][0], with_kernels=False)
    _ = place.subject.facts, place.subject.warnings, place.tabs  # the bars must find these ready
    place.is_ready = True
    return place


def warm_up(place: Place) -> None:
    """While the first screen is read, do the costly part of the views that usually come next."""
    if place.subject.profile:
        for view in ("node", "step"):
            if view in place.subject.views:
                place.subject.table(view, Request(measure=place.request.measure))
