"""The details of the row or event under the cursor."""

from dataclasses import replace

from proftui.analysis import details as analysis
from proftui.analysis.details import Details, Histogram, Pairs
from proftui.analysis.numbers import say_time
from proftui.analysis.profile import Profile
from proftui.analysis.query import Query
from proftui.analysis.request import Request
from proftui.analysis.view import Row
from proftui.export.display import safe
from proftui.export.display import width as cells
from proftui.tui.canvas import Canvas
from proftui.tui.columns import heading, spelled_out
from proftui.tui.paint import ACCENT, BOLD, DIM, KEY, Line, apart, beside, chart, fit, line, wrap
from proftui.tui.place import Card, Place

_LONGEST_VALUE = 2000
_LABEL_ROOM = 18
_READABLE = 120


def card_of_row(place: Place, row: Row) -> Card:
    profile, details = place.subject.profile, Details()
    if profile and row.get("status") != "gone":
        if place.is_about_kernels(row):
            details = analysis.of_kernels(profile, place.request_for(row))
        elif place.view in ("type", "node", "step", "provider", "thread"):
            details = analysis.of_operators(profile, place.request_for(row))
    assert place.sheet is not None
    first = "name" if "name" in row else place.sheet.columns[0].name
    shown = {name: value for name, value in row.items() if value is not None and not name.startswith("_")}
    title = shown.pop(first, "")
    title = title if isinstance(title, str) else f"{first} {title}"
    pairs = [(isinstance(v, str), (heading(name), spelled_out(name, v))) for name, v in shown.items() if v != title]
    return Card(
        title,
        [pair for is_text, pair in pairs if is_text],
        [pair for is_text, pair in pairs if not is_text],
        details,
    )


def card_of_event(place: Place) -> Card | None:
    if not (viewport := place.viewport) or not (mark := viewport.mark):
        return None
    profile, table = viewport.lanes.profile, viewport.lanes.lanes[mark.lane].table
    figures = _times(mark.start_ns, mark.end_ns - mark.start_ns)
    if table == "work":
        name = profile.kernels["name"][profile.work["kernel"][mark.row]]
        return Card(name, [("Group", mark.tone or "")], figures, analysis.of_kernels(profile, Request(), mark.row))
    return card_of_span(profile, mark.row) if table == "span" else Card(mark.name, [], figures, Details())


def card_of_span(profile: Profile, span: int, with_kernels: bool = True) -> Card:
    event = profile.spans.row(span, named=True)
    op = profile.ops.row(event["op"], named=True)
    details = analysis.of_operators(profile, Request(Query() & f"id={span}"))
    texts = [(label, op[column]) for label, column in (("Shapes", "shapes"), ("Types", "dtypes")) if op[column]]
    figures = _times(event["start_ns"], event["dur_ns"])
    return Card(op["name"], texts, figures, details if with_kernels else replace(details, related=None))


def _times(start_ns: int | None, dur_ns: int | None) -> Pairs:
    start = [] if start_ns is None else [("Start", f"{start_ns / 1000:,.3f} us")]
    return start + ([] if dur_ns is None else [("Duration", say_time(dur_ns))])


class DetailsPane(Canvas):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.card: Card | None = None
        self.absence = ""
        """What to say in place of a card."""
        self.top = 0

    def paint(self, width: int, height: int) -> list[Line]:
        room = max(min(width - 2, _READABLE), 8)
        lines = _lines(self.card, room) if self.card else [line((text, DIM)) for text in wrap(self.absence, room)]
        self.top = max(min(self.top, len(lines) - height), 0)
        shown = lines[self.top : self.top + height]
        if len(lines) > self.top + height:
            shown[-1] = line((f"↓ {len(lines) - self.top - height + 1} more lines: J and K scroll", DIM))
        return [line(" ", text) for text in shown]


def _lines(card: Card, room: int) -> list[Line]:
    details, title = card.details, wrap(card.title, room)
    # A C++ name can fill the pane, so its end waits below the figures.
    lines = [line((text, KEY)) for text in (title if len(title) <= 3 else [*title[:2], "… (in full below)"])]
    if details.related and details.related.parts:
        lines += [[], line((details.related.title, BOLD))]
        for part in details.related.parts[:5]:
            first, *rest = wrap(part.name, room - 11)
            lines += [
                apart(line(first), line(f" {say_time(part.time_ns)}"), room),
                *(line("  ", text) for text in rest[:3]),
            ]
    count = max(min(room // 26, 3), 1)
    each = -(-len(card.figures) // count)
    groups = [
        _pairs(card.figures[start : start + each], room // count - 2)
        for start in range(0, len(card.figures), each or 1)
    ]
    lines += [[], *_pairs([*card.texts, *details.facts], room)]
    if groups:
        lines += [[]] * bool(lines[-1]) + beside(groups, room, 2)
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
        for place, text in enumerate(wrap(cut, room - label_room - 1)):
            lines.append(line((fit("" if place else label, label_room) + " ", DIM), text))
    return lines


def _histogram(histogram: Histogram, room: int) -> list[Line]:
    stretch = max(min(room // len(histogram.counts), 3), 1)
    rows = chart((count for count in histogram.counts for _ in range(stretch)), 3)
    ends = line((say_time(histogram.shortest_ns), DIM)), line((say_time(histogram.longest_ns), DIM))
    return [
        line(("Durations", BOLD), (" (log scale)", DIM)),
        *(line((row, ACCENT)) for row in rows),
        apart(*ends, len(rows[0])),
    ]
