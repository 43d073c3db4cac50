"""The details of the row or event under the cursor."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import BindingType

from proftui.analysis.core import Profile
from proftui.analysis.query import Query, Request, equals
from proftui.analysis.views.details import Histogram, Pairs, of_operators
from proftui.formatting import brief_shapes, brief_types, format_duration, safe
from proftui.formatting import width as cells
from proftui.tui.state import DetailsModel
from proftui.tui.styles import ACCENT, BOLD, DIM, KEY
from proftui.tui.widgets.bindings import bind, pair
from proftui.tui.widgets.drawing import Line, chart, fit, left_right, line, side_by_side, wrap
from proftui.tui.widgets.line_widget import LineWidget

_LONGEST_VALUE = 2000
_LABEL_ROOM = 18
_READABLE = 120


def describe_span(profile: Profile, span: int, with_kernels: bool = True) -> DetailsModel:
    event = profile.spans.row(span, named=True)
    op = profile.ops.row(event["op"], named=True)
    details = of_operators(profile, Request(Query.of(equals("id", span))))
    inputs = (("Shapes", brief_shapes(op["shapes"])), ("Types", brief_types(op["dtypes"])))
    texts = [(label, text) for label, text in inputs if text]
    figures = event_times(event["start_ns"], event["dur_ns"])
    return DetailsModel(op["name"], texts, figures, details if with_kernels else replace(details, related=None))


def event_times(start_ns: int | None, dur_ns: int | None) -> Pairs:
    start = [] if start_ns is None else [("Start", f"{start_ns / 1000:,.3f} us")]
    return start + ([] if dur_ns is None else [("Duration", format_duration(dur_ns))])


class DetailsPane(LineWidget, can_focus=True):
    HELP_TITLE = "In the details"
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind(pair("up,k", "down,j", "step"), "↑ ↓", "scroll (k, j)", "scroll"),
        *bind(pair("pageup", "pagedown", "page"), "PgUp PgDn", "scroll a page"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.show(None)

    def show(self, model: DetailsModel | None, absence: str = "") -> None:
        """Show `model` from its top; or, without one, say `absence`."""
        self.model, self.absence, self.top = model, absence, 0

    def action_step(self, direction: int) -> None:
        self.top += 3 * direction

    def action_page(self, direction: int) -> None:
        self.top += max(self.size.height - 2, 1) * direction

    def paint(self, width: int, height: int) -> list[Line]:
        room = max(min(width - 2, _READABLE), 8)
        lines = _lines(self.model, room) if self.model else [line((text, DIM)) for text in wrap(self.absence, room)]
        self.top = max(min(self.top, len(lines) - height), 0)
        shown = lines[self.top : self.top + height]
        if len(lines) > self.top + height:
            shown[-1] = line((f"↓ {len(lines) - self.top - height + 1} more lines: J and K scroll", DIM))
        return [line(" ", text) for text in shown]


def _lines(model: DetailsModel, room: int) -> list[Line]:
    details, title = model.details, wrap(model.title, room)
    # A C++ name can fill the pane, so its end waits below the figures.
    lines = [line((text, KEY)) for text in (title if len(title) <= 3 else [*title[:2], "… (in full below)"])]
    count = max(min(room // 26, 3), 1)
    each = -(-len(model.figures) // count)
    starts = range(0, len(model.figures), each or 1)
    groups = [_pairs(model.figures[start : start + each], room // count - 2) for start in starts]
    if groups:
        lines += [[], *side_by_side(groups, room, 2)]
    if facts := [*model.texts, *details.facts]:
        lines += [[], *_pairs(facts, room)]
    if details.related and details.related.parts:
        lines += [[], line((details.related.title, BOLD))]
        for part in details.related.parts[:5]:
            first, *rest = wrap(part.name, room - 11)
            lines += [
                left_right(line(first), line(f" {format_duration(part.size)}"), room),
                *(line("  ", text) for text in rest[:3]),
            ]
    if details.histogram:
        lines += [[], *_histogram(details.histogram, room)]
    if len(title) > 3:
        lines += [[], line(("Full name", BOLD)), *map(line, title)]
    if details.arguments:
        lines += [[], line((details.arguments_of, BOLD)), *_pairs(details.arguments, room)]
    return lines


def _pairs(pairs: Pairs, room: int) -> list[Line]:
    label_room = min(max((cells(safe(label)) for label, _ in pairs), default=0), max(_LABEL_ROOM, room // 3), room // 2)
    lines = []
    for label, value in pairs:
        cut = value if len(value) <= _LONGEST_VALUE else value[:_LONGEST_VALUE] + "…"
        for index, text in enumerate(wrap(cut, room - label_room - 1)):
            lines.append(line((fit("" if index else label, label_room) + " ", DIM), text))
    return lines


def _histogram(histogram: Histogram, room: int) -> list[Line]:
    stretch = max(min(room // len(histogram.counts), 3), 1)
    rows = chart((count for count in histogram.counts for _ in range(stretch)), 3)
    ends = line((format_duration(histogram.shortest_ns), DIM)), line((format_duration(histogram.longest_ns), DIM))
    return [
        line(("Durations", BOLD), (" (log scale)", DIM)),
        *(line((row, ACCENT)) for row in rows),
        left_right(*ends, len(rows[0])),
    ]
