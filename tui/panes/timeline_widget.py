"""Draws a viewport: a track for each stream, and for each thread and depth."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from textual import events

from proftui.analysis.metrics.tracks import Cell, Slice
from proftui.tui.panes.viewport import Viewport
from proftui.tui.styles import BOLD, CURSOR, DIM, KEY, SELECTED, color_for
from proftui.tui.widgets.drawing import Line, fit, line
from proftui.tui.widgets.line_widget import LineWidget
from proftui.tui.widgets.names import block_label

_HEIGHTS = "▁▁▂▃▄▅▆▇█"
_TICK_ROOM, _FULL = 16, 0.75


class TimelineWidget(LineWidget):
    viewport: Viewport | None = None
    _label_room = 0
    _shown: Sequence[int] = ()

    def paint(self, width: int, height: int) -> list[Line]:
        if not (viewport := self.viewport) or height < 2:
            return []
        tracks, event, rows = viewport.timeline.tracks, viewport.event, height - 1
        self._label_room = label_room = min(max((len(track.label) for track in tracks), default=0), width // 5) + 2
        if (columns := width - label_room - 1) < 1:
            return []
        busy = viewport.tracks_in_sight()
        if event and not viewport.top <= (own_row := busy.index(event.track)) < viewport.top + rows:
            viewport.top = own_row - rows // 2
        viewport.top = max(min(viewport.top, len(busy) - rows), 0)
        self._shown = shown = busy[viewport.top : viewport.top + rows]
        more = "↑" if viewport.top > 0 else ""
        if viewport.top + rows < len(busy):
            more += "↓"
        lines = [line((fit(f" {more}", label_room) + _ruler(viewport.window, columns), DIM))]
        if not shown:
            return [*lines, [], line(("  No event in this window. F shows the whole trace.", DIM))]
        above = None
        for number, cells in zip(
            shown, viewport.timeline.cells(shown, viewport.window, columns, viewport.matches), strict=True
        ):
            own, label = event if event and event.track == number else None, tracks[number].label
            title = (">" if own else " ") + fit("" if label == above and not own else label, label_room - 2) + " "
            track = _track(_with_event(cells, own, viewport.window), own, viewport.matches is not None)
            lines.append(line((title, KEY if own else DIM), track))
            above = label
        return lines

    def action_steer(self, move: Literal["zoom", "pan", "fit"], how: int) -> None:
        if self.display and self.viewport:
            getattr(self.viewport, move)(how)

    def on_click(self, click: events.Click) -> None:
        viewport, columns = self.viewport, self.size.width - self._label_room - 1
        if viewport and columns > 0 and 0 < click.y <= len(self._shown):
            start, end = viewport.window
            time = start + int((end - start) * (click.x - self._label_room + 0.5) / columns)
            viewport.event = viewport.timeline.nearest(self._shown[click.y - 1], time)
            self.redraw()


def _with_event(cells: list[Cell], event: Slice | None, window: tuple[int, int]) -> list[Cell]:
    """Give the selected event a cell, however short it is."""
    if event and not any(cell.id == event.id for cell in cells):
        column = (event.start_ns - window[0]) * len(cells) // (window[1] - window[0])
        if 0 <= column < len(cells):
            cells[column] = Cell(event.id, event.name, event.color_key, 1, True)
    return cells


def _track(cells: list[Cell], event: Slice | None, has_query: bool) -> Line:
    """An event that fills several cells is a labelled block. Any other cell is as tall as it is busy."""
    pieces: Line = []
    for shown, run in groupby(cells, key=lambda cell: cell.id):
        same = list(run)
        size, cell = len(same), same[len(same) // 2]
        label, style = block_label(cell.name or "", size - 1), color_for(cell.color_key)
        if has_query:
            style = style + BOLD if cell.is_match else DIM
        elif not cell.color_key:
            style = DIM
        if shown is None:
            pieces += line(" " * size)
        elif event and shown == event.id:
            pieces += line((">" + label, SELECTED))
        elif size == 1 or not any(each.filled > _FULL for each in same):
            pieces += line(("".join(_HEIGHTS[round(8 * each.filled)] for each in same), style))
        else:
            pieces += line(("▏" + label, style + CURSOR))
    return pieces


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
