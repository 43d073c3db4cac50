"""What a timeline shows at first, and how keys move it."""

from proftui.analysis.lanes import Lanes, Mark
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.view import Row
from proftui.analysis.views.runs import runs_in_scope
from proftui.tui.place import Place, Viewport

_NARROWEST_NS = 200
_CONTEXT = 40  # how much of its surroundings an event is first shown with


def lanes_of(profile: Profile) -> Lanes:
    return profile.memo.once("lanes", lambda: Lanes(profile))


def aim_at_row(profile: Profile, place: Place, row: Row | None) -> Viewport:
    return aim(profile, place.request_for(row), place.is_about_kernels(row))


def aim(profile: Profile, request: Request, of_kernels: bool) -> Viewport:
    """At the longest selected event, within its run; or at all of a scope."""
    lanes, selection = lanes_of(profile), Selection(profile, request)
    picked = lanes.picked(selection)
    viewport = Viewport(lanes, picked, (0, lanes.end_ns), lanes.longest(picked, "work" if of_kernels else "span"))
    if (mark := viewport.mark) is None or picked is None:
        return viewport
    runs = runs_in_scope(selection)
    if selection.scope is selection:
        times = [span for clause in request.query.clauses("time") if not clause.excludes for span in clause.ranges]
        show(viewport, *(times[-1] if times else lanes.extent(picked)), margin=0.1)
        return viewport
    start, end = 0, lanes.end_ns
    around = runs.filter((runs["start_ns"] <= mark.start_ns) & (runs["start_ns"] + runs["dur_ns"] >= mark.start_ns))
    if len(around):
        start, end = around["start_ns"][0], max(around["start_ns"][0] + around["dur_ns"][0], mark.end_ns)
    reach = max(mark.end_ns - mark.start_ns, _NARROWEST_NS) * _CONTEXT // 2
    show(viewport, max(start, mark.start_ns - reach), min(end, mark.end_ns + reach), margin=0.02)
    return viewport


def show(viewport: Viewport, start: int, end: int, margin: float = 0) -> None:
    whole = max(viewport.lanes.end_ns, _NARROWEST_NS)
    start, end = max(start, -whole), min(end, 2 * whole)
    size = min(max(round((end - start) * (1 + 2 * margin)), _NARROWEST_NS), whole)
    start = min(max((start + end - size) // 2, 0), whole - size)
    viewport.window = start, start + size


def zoom(viewport: Viewport, factor: float) -> None:
    """About the selected event if it is in sight, so that it stays there."""
    (start, end), mark = viewport.window, viewport.mark
    pivot = (start + end) // 2
    if mark and mark.start_ns <= end and mark.end_ns >= start:
        pivot = (max(mark.start_ns, start) + min(mark.end_ns, end)) // 2
    show(viewport, pivot - round((pivot - start) * factor), pivot + round((end - pivot) * factor))


def pan(viewport: Viewport, step: int) -> None:
    start, end = viewport.window
    shift = step * (end - start) // 4
    show(viewport, start + shift, end + shift)


def fit(viewport: Viewport, everything: bool) -> None:
    if everything or not viewport.mark:
        show(viewport, 0, viewport.lanes.end_ns)
    else:
        show(viewport, viewport.mark.start_ns, viewport.mark.end_ns, margin=0.25)


def select(viewport: Viewport, mark: Mark) -> None:
    viewport.mark, (start, end) = mark, viewport.window
    if mark.end_ns < start or mark.start_ns >= end:
        left = mark.start_ns - (end - start) // 3
        show(viewport, left, left + end - start)


def _time_in_sight(viewport: Viewport, mark: Mark) -> int:
    start, end = viewport.window
    low, high = max(mark.start_ns, start), min(mark.end_ns, end)
    return (low + high) // 2 if low <= high else (start + end) // 2


def neighbour(viewport: Viewport, step: int) -> None:
    if mark := viewport.mark:
        lane, (start, end) = viewport.lanes.lanes[mark.lane], viewport.window
        nearest = viewport.lanes.nearest(mark.lane, (start + end) // 2)
        if (mark.end_ns < start or mark.start_ns > end) and nearest != mark:  # panned away: go on from here
            select(viewport, nearest)
        elif lane.first <= mark.place + step < lane.stop:
            select(viewport, viewport.lanes.mark(mark.place + step))


def change_lane(viewport: Viewport, step: int) -> None:
    lanes, mark = viewport.lanes_in_sight(), viewport.mark
    place = lanes.index(mark.lane) + step if mark else 0
    if 0 <= place < len(lanes):
        time = _time_in_sight(viewport, mark) if mark else sum(viewport.window) // 2
        viewport.mark = viewport.lanes.nearest(lanes[place], time)
