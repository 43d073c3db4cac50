"""Allocated memory over time, above the memory view."""

from proftui.analysis.numbers import say_bytes, say_time
from proftui.tui.canvas import Canvas
from proftui.tui.paint import ACCENT, BOLD, DIM, Line, apart, chart, fit, length, line
from proftui.tui.place import MemoryCurve

_AXIS = 10


class MemoryPlot(Canvas):
    def __init__(self) -> None:
        super().__init__("memory")
        self.curve: MemoryCurve | None = None

    def paint(self, width: int, height: int) -> list[Line]:
        if not (curve := self.curve) or (room := width - _AXIS - 2) < 1:
            return []
        peak, count = curve.peak, len(curve.heights)
        title = line((f" Peak {say_bytes(peak.bytes)}", BOLD), f" on {peak.device} at {say_time(peak.start_ns)}")
        if peak.stack:
            title += line(", in ", (fit(" > ".join(peak.stack), max(width - length(title) - 6, 1)), ACCENT))
        starts = (column * count // room for column in range(room))
        heights = [max(curve.heights[start : start + -(-count // room)]) for start in starts]
        rows = chart(heights, max(height - 3, 1))
        labels = {len(rows) - 1: "0", 0: say_bytes(peak.bytes)}
        plot = [
            line((fit(labels.get(y, ""), _AXIS, right=True) + " ", DIM), (row, ACCENT)) for y, row in enumerate(rows)
        ]
        axis = apart(
            line((" " * (_AXIS + 1) + say_time(curve.start_ns), DIM)),
            line((say_time(curve.end_ns), DIM)),
            width - 1,
        )
        return [title, *plot, axis]
