"""Draws a viewport: a lane for each stream, and for each thread and depth, above a legend."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from textual import events

from proftui.analysis.metrics.tracks import Cell, Slice
from proftui.formatting import format_duration
from proftui.tui.panes.viewport import Viewport
from proftui.tui.styles import BOLD, CURSOR, DIM, KEY, SELECTED, WORK
from proftui.tui.widgets.drawing import HEIGHTS, Line, fit, legend, line
from proftui.tui.widgets.line_widget import LineWidget
from proftui.tui.widgets.names import block_label

_TICK_ROOM = 16
_FULL = 0.75
_FEWEST_DEPTHS = 2
TALL_LANE = 2
_BUSY_STREAM = 0.1  # of the busiest stream's time in the window
_SHORTEST_WITH_LEGEND = 4


class TimelineWidget(LineWidget):
    viewport: Viewport | None = None
    _label_room = 0
    _track_at: Sequence[int] = ()
    """The track in each line below the ruler."""

    def paint(self, width: int, height: int) -> list[Line]:
        viewport = self.viewport
        if not viewport or height < 2:
            return []
        tracks = viewport.timeline.tracks
        self._label_room = min(max((len(track.label) for track in tracks), default=0), width // 5) + 2
        columns = width - self._label_room - 1
        if columns < 1:
            return []
        has_legend = height >= _SHORTEST_WITH_LEGEND
        heights, more = _visible_lanes(viewport, height - 1 - has_legend)
        self._track_at = [track for track, rows in heights.items() for _ in range(rows)]
        lines = [line((fit(f" {more}", self._label_room) + _ruler(viewport.window, columns), DIM))]
        if not heights:
            return [*lines, [], line(("  No event in this window. F shows the whole trace.", DIM))]

        lanes = viewport.timeline.cells(list(heights), viewport.window, columns, viewport.matches)
        above = None
        for (track, rows), cells in zip(heights.items(), lanes, strict=True):
            label = tracks[track].label
            lines += self._lane(viewport, track, cells, rows, is_labelled=label != above)
            above = label
        if has_legend:
            kinds = {cell.kind for cells in lanes for cell in cells if cell.kind}
            lines.append(line(" ", legend(kinds)))
        return lines

    def _lane(self, viewport: Viewport, track: int, cells: list[Cell], rows: int, is_labelled: bool) -> list[Line]:
        own = viewport.event if viewport.event and viewport.event.track == track else None
        label = viewport.timeline.tracks[track].label if is_labelled or own else ""
        title = (">" if own else " ") + fit(label, self._label_room - 2) + " "
        cells = _with_event(cells, own, viewport.window)
        return [
            line(
                ("".ljust(self._label_room) if row else title, KEY if own else DIM),
                _row_of_lane(cells, own, viewport.matches is not None, row, rows),
            )
            for row in range(rows)
        ]

    def action_steer(self, move: Literal["zoom", "pan", "fit"], how: int) -> None:
        if self.display and self.viewport:
            getattr(self.viewport, move)(how)

    def on_click(self, click: events.Click) -> None:
        viewport = self.viewport
        columns = self.size.width - self._label_room - 1
        place = click.get_content_offset(self)
        if viewport and place and columns > 0 and 0 < place.y <= len(self._track_at):
            start, end = viewport.window
            time = start + int((end - start) * (place.x - self._label_room + 0.5) / columns)
            viewport.event = viewport.timeline.nearest(self._track_at[place.y - 1], time)
            self.redraw()


def _lane_heights(viewport: Viewport) -> dict[int, int]:
    """Give each track in sight its number of lines. The busy streams get more than one."""
    busy = viewport.tracks_in_sight()
    on_device = {track: share for track, share in busy.items() if viewport.timeline.tracks[track].source == "work"}
    least = _BUSY_STREAM * max(on_device.values(), default=0)
    return {track: TALL_LANE if on_device.get(track, -1) >= least else 1 for track in busy}


def _visible_lanes(viewport: Viewport, rows: int) -> tuple[dict[int, int], str]:
    """Choose the lanes that fit, and the arrows that say where there are more.

    The deepest calls give way first, so that the host never pushes the device off the screen.
    """
    tracks = viewport.timeline.tracks
    selected = viewport.event.track if viewport.event else None
    heights = _lane_heights(viewport)
    taller = {track: own + (own > 1) for track, own in heights.items()}
    if sum(taller.values()) <= rows:
        heights = taller
    count = len(heights)
    for track in sorted(heights, key=lambda track: (tracks[track].depth, track), reverse=True):
        if sum(heights.values()) > rows and tracks[track].depth >= _FEWEST_DEPTHS and track != selected:
            del heights[track]
    is_folded = len(heights) < count
    if sum(heights.values()) > 2 * rows:  # there are many streams
        heights = dict.fromkeys(heights, 1)

    by_line = [track for track, own in heights.items() for _ in range(own)]
    if selected is not None and selected not in by_line[viewport.top : viewport.top + rows]:
        viewport.top = by_line.index(selected) - rows // 2
    viewport.top = max(min(viewport.top, len(by_line) - rows), 0)
    more = "↑" if viewport.top > 0 else ""
    if is_folded or viewport.top + rows < len(by_line):
        more += "↓"
    return Counter(by_line[viewport.top : viewport.top + rows]), more


def _with_event(cells: list[Cell], event: Slice | None, window: tuple[int, int]) -> list[Cell]:
    """Give the selected event a cell, however short it is."""
    if event and not any(cell.id == event.id for cell in cells):
        column = (event.start_ns - window[0]) * len(cells) // (window[1] - window[0])
        if 0 <= column < len(cells):
            cells[column] = Cell(event.id, event.name, event.kind, event.end_ns - event.start_ns, 1, True)
    return cells


def _row_of_lane(cells: list[Cell], event: Slice | None, has_query: bool, row: int, rows: int) -> Line:
    """Draw an event that fills several cells as a labelled block. Any other cell is as tall as it is busy."""
    pieces: Line = []
    for shown, run in groupby(cells, key=lambda cell: cell.id):
        same = list(run)
        size = len(same)
        cell = same[size // 2]
        if shown is None or cell.kind is None:
            pieces += line(" " * size)
            continue
        style = WORK[cell.kind]
        if has_query:
            style += BOLD if cell.is_match else DIM
        texts = (cell.name or "", format_duration(cell.dur_ns or 0), "")
        label = block_label(texts[row], size - 1)
        if event and shown == event.id:
            pieces += line(((" " if row else ">") + label, SELECTED))
        elif size == 1 or not any(each.filled > _FULL for each in same):
            pieces += line(("".join(_height(each.filled, row, rows) for each in same), style))
        else:
            pieces += line(("▏" + label, style + CURSOR))
    return pieces


def _height(filled: float, row: int, rows: int) -> str:
    """Draw the part of a column that lies in one row, counted from the top. Any work shows."""
    eighths = max(round(8 * rows * filled), 1) - 8 * (rows - 1 - row)
    return HEIGHTS[min(max(eighths, 0), 8)]


def _ruler(window: tuple[int, int], columns: int) -> str:
    """Draw ticks at round times, with as many decimals as tell them apart."""
    start, end = window
    least = max((end - start) * _TICK_ROOM // columns, 1)
    step = next(size for power in range(20) for digit in (1, 2, 5) if (size := digit * 10**power) >= least)
    unit, scale = next((u, s) for u, s in (("s", 10**9), ("ms", 10**6), ("us", 10**3), ("ns", 1)) if end >= s)
    decimals = max(len(str(scale)) - len(str(step)), 0)
    text = ""
    for time in range(-(-start // step) * step, end, step):
        column, label = (time - start) * columns // (end - start), f"┬{time / scale:.{decimals}f} {unit} "
        if len(text) <= column <= columns - len(label):
            text = text.ljust(column, "─") + label
    return text.ljust(columns, "─")
