"""The timeline: a lane per stream, and per thread and depth."""

from itertools import groupby

from textual import events
from textual.message import Message

from proftui.analysis.lanes import Cell, Mark
from proftui.tui.canvas import Canvas
from proftui.tui.paint import CURSOR, DIM, KEY, PLAIN, SELECTED, Line, block_label, fit, line, tone
from proftui.tui.place import Viewport

_SHADES = "│░▒▓█"
_TICK_ROOM = 16


class Timeline(Canvas):
    class EventClicked(Message):
        def __init__(self, viewport: Viewport, mark: Mark) -> None:
            super().__init__()
            self.viewport, self.mark = viewport, mark

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.viewport: Viewport | None = None
        self._label_room = 0
        self._shown: list[int] = []

    def paint(self, width: int, height: int) -> list[Line]:
        if not (viewport := self.viewport) or height < 2:
            return []
        lanes, mark, rows = viewport.lanes.lanes, viewport.mark, height - 1
        self._label_room = label_room = min(max((len(lane.label) for lane in lanes), default=0), width // 5) + 2
        if (columns := width - label_room - 1) < 1:
            return []
        busy = viewport.lanes_in_sight()
        if mark and not viewport.top <= (own_row := busy.index(mark.lane)) < viewport.top + rows:
            viewport.top = own_row - rows // 2
        viewport.top = max(min(viewport.top, len(busy) - rows), 0)
        self._shown = shown = busy[viewport.top : viewport.top + rows]
        more = "↑" * (viewport.top > 0) + "↓" * (viewport.top + rows < len(busy))
        lines = [line((fit(f" {more}", label_room) + _ruler(viewport.window, columns), DIM))]
        if not shown:
            return [*lines, [], line(("  No event in this window. F shows the whole trace.", DIM))]
        above = None
        for number, cells in zip(
            shown, viewport.lanes.cells(shown, viewport.window, columns, viewport.picked), strict=True
        ):
            own, label = mark if mark and mark.lane == number else None, lanes[number].label
            title = (">" if own else " ") + fit("" if label == above and not own else label, label_room - 2) + " "
            lines.append(line((title, KEY if own else DIM), _lane(_with_mark(cells, own, viewport.window), own)))
            above = label
        return lines

    def on_click(self, event: events.Click) -> None:
        viewport, columns = self.viewport, self.size.width - self._label_room - 1
        if viewport and columns > 0 and 0 < event.y <= len(self._shown):
            start, end = viewport.window
            time = start + int((end - start) * (event.x - self._label_room + 0.5) / columns)
            mark = viewport.lanes.nearest(self._shown[event.y - 1], time)
            self.post_message(self.EventClicked(viewport, mark))


def _with_mark(cells: list[Cell], mark: Mark | None, window: tuple[int, int]) -> list[Cell]:
    """The selected event always shows, however short."""
    if mark and not any(cell.place == mark.place for cell in cells):
        column = (mark.start_ns - window[0]) * len(cells) // (window[1] - window[0])
        if 0 <= column < len(cells):
            cells[column] = Cell(mark.place, mark.name, mark.tone, 1, True)
    return cells


def _lane(cells: list[Cell], mark: Mark | None) -> Line:
    pieces: Line = []
    for place, run in groupby(cells, key=lambda cell: cell.place):
        same = list(run)
        size, cell = len(same), same[len(same) // 2]
        label, colour = block_label(cell.name or "", size - 1), tone(cell.tone)
        if place is None:
            pieces += line(" " * size)
        elif mark and place == mark.place:
            pieces += line((">" + label, SELECTED))
        elif not cell.is_picked:
            filler = "─" * (len(label) - len(label.rstrip()))
            pieces += line(("·" if size == 1 else "▏" + label.rstrip() + filler, colour + DIM))
        elif size == 1:
            pieces += line((_SHADES[round(cell.filled * (len(_SHADES) - 1))], colour))
        else:
            pieces += line(("▏" + label, colour + CURSOR + (PLAIN if cell.tone else DIM)))
    return pieces


def _ruler(window: tuple[int, int], columns: int) -> str:
    """Ticks at round times, with as many decimals as tell them apart."""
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
