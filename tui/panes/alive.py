"""What is alive in memory at one moment, below a chart on which keys choose that moment."""

from typing import Any, ClassVar

from textual.binding import BindingType

from proftui.analysis.memory.chart import MemoryChart, memory_chart
from proftui.analysis.memory.moments import FAILURE
from proftui.analysis.query import equals
from proftui.analysis.tables import Display
from proftui.formatting import format_bytes, format_duration
from proftui.tui.panes.source import SourceModel, SourcePane
from proftui.tui.styles import ACCENT, BAD, BOLD, DIM, FRAME, KEY
from proftui.tui.widgets.bindings import bind, pair
from proftui.tui.widgets.drawing import Line, chart, left_right, line

_AXIS = 10
_SHORTEST_WITH_CHART = 12
_TALLEST_CHART = 14
_LARGE_STEP = 8


class AliveModel(SourceModel):
    def complete(self, previous: Any) -> None:
        super().complete(previous)
        self.moment = self.source.moment(self.table.request.query)
        self._charts: dict[int, MemoryChart] = {}

    def chart(self, columns: int) -> MemoryChart | None:
        if self.moment and columns not in self._charts:
            self._charts[columns] = memory_chart(self.moment, columns)
        return self._charts.get(columns)


class AlivePane(SourcePane[AliveModel]):
    HELP_TITLE = "Under the chart of memory"
    DISPLAY = Display.ALIVE
    MODEL = AliveModel
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind(pair("comma", "full_stop", "move_moment"), ", .", "an earlier, a later moment", "moment", rank=1),
        *bind({"{": f"move_moment(-{_LARGE_STEP})", "}": f"move_moment({_LARGE_STEP})"}, "{ }", "in larger steps"),
        *bind({"P": "go_to_peak"}, "P", "the peak; again for the failure", "peak", rank=1),
    ]

    @property
    def _chart(self) -> MemoryChart | None:
        return self.model.chart(max(self.size.width - _AXIS - 2, 1))

    def paint(self, width: int, height: int) -> list[Line]:
        drawn = self._chart if height >= _SHORTEST_WITH_CHART else None
        lines = self._draw(drawn, width, min(height // 2, _TALLEST_CHART)) if drawn else []
        self.first_line = len(lines)
        return lines + super().paint(width, height)

    def _draw(self, drawn: MemoryChart, width: int, height: int) -> list[Line]:
        moment = self.model.moment
        assert moment is not None
        title = line((f" {format_bytes(moment.live_bytes)} alive", BOLD), f" on {moment.ledger.device} at {moment}")
        legend = line(("█", ACCENT), " alive  ", ("░", FRAME), " reserved " if any(drawn.reserved) else "")
        if moment.ledger.end == 0:
            return [title, []]
        highest = max(*drawn.live, *drawn.reserved)
        rows = height - 3
        live, reserved = (chart(values, rows, highest) for values in (drawn.live, drawn.reserved))
        lines = [left_right(title, legend if any(drawn.reserved) else [], width)]
        for row in range(rows):
            label = format_bytes(highest) if row == 0 else "0" if row == rows - 1 else ""
            cells = (
                (own, KEY if column == drawn.present else ACCENT)
                if own != " "
                else (" " if held == " " else "░", FRAME)
                for column, (own, held) in enumerate(zip(live[row], reserved[row], strict=True))
            )
            lines.append(line((f"{label:>{_AXIS}} ", DIM), *cells))
        return [*lines, _marks(drawn), _axis(drawn, width)]

    def action_move_moment(self, step: int) -> None:
        """Go to the next column that has another moment."""
        if not (drawn := self._chart) or not self.model.moment:
            return
        present = self.model.moment.number
        ahead = drawn.moments[drawn.present + step :] if step > 0 else drawn.moments[: max(drawn.present + step + 1, 0)]
        others = (each for each in (ahead if step > 0 else reversed(ahead)) if each != present)
        self._go_to(next(others, self.model.moment.ledger.end if step > 0 else 0))

    def action_go_to_peak(self) -> None:
        moment = self.model.moment
        is_at_peak = not self.model.state.query.clauses("at")
        self._go_to(FAILURE if moment and moment.ledger.failures and is_at_peak else None)

    def _go_to(self, at: int | str | None) -> None:
        state = self.model.state
        self.navigator.go(state.with_query(state.query.without("at") & (None if at is None else equals("at", at))))


def _marks(drawn: MemoryChart) -> Line:
    """Draw the axis, with the peak, each failure and the present moment."""
    cells = [("─", FRAME)] * len(drawn.live)
    cells[drawn.peak] = ("P", BOLD)
    for column in drawn.failures:
        cells[column] = ("X", BAD)
    if drawn.present not in (drawn.peak, *drawn.failures):
        cells[drawn.present] = ("▲", KEY)
    return line(" " * (_AXIS + 1), *cells)


def _axis(drawn: MemoryChart, width: int) -> Line:
    legend = "P peak, X failure" if drawn.failures else "P peak"
    length = "by event" if drawn.length_ns is None else format_duration(drawn.length_ns)
    return left_right(line(" " * (_AXIS + 1), (legend, DIM)), line((length, DIM)), width - 1)
