"""The first screen: where the time went, and the findings."""

from proftui.analysis.numbers import say_share, say_time
from proftui.analysis.overview import IDLE, OTHER, Breakdown, Overview
from proftui.analysis.view import Row
from proftui.export.display import safe
from proftui.export.display import width as cells
from proftui.tui.canvas import Canvas
from proftui.tui.paint import (
    ACCENT,
    BAD,
    BOLD,
    CURSOR,
    DIM,
    GOOD,
    PLAIN,
    Line,
    apart,
    bar,
    beside,
    chart,
    colour,
    fit,
    length,
    line,
    tone,
    wrap,
)
from proftui.tui.place import Place

_LABEL = 11
_FILLS = "█▓▒"
_READABLE = 130
_ROOMY = 34


class Summary(Canvas):
    def __init__(self) -> None:
        super().__init__("summary")
        self.place: Place | None = None

    def paint(self, width: int, height: int) -> list[Line]:
        place = self.place
        if not place or not (sheet := place.sheet) or not (overview := sheet.overview):
            return []
        rows = list(sheet.table.frame().iter_rows(named=True))
        is_roomy = height >= _ROOMY
        findings = [_finding(row, n == place.cursor, min(width, _READABLE) - 2, is_roomy) for n, row in enumerate(rows)]
        head = (
            [line()] * is_roomy + _split(overview.split, width - 2) + _runs(overview, width - 2, 3 if is_roomy else 1)
        )
        # The rankings take what the findings leave, but never so little that they say nothing.
        top_rows = min(max(height - len(head) - sum(map(len, findings)) - 4, 3), 12)
        tops = [
            ranking(top, (width - 2 - 3 * (len(overview.tops) - 1)) // len(overview.tops), top_rows)
            for top in overview.tops
        ]
        if height - len(head) - top_rows >= 8:
            head += [[]] * bool(head) + beside(tops, width - 2)
        head = [*head, []] if height > 10 else []
        room, first = height - len(head) - 1, 0
        while first < place.cursor and sum(map(len, findings[first : place.cursor + 1])) > room:
            first += 1
        body = [text for finding in findings[first:] for text in finding]
        hidden = sum(sum(map(len, findings[first:n])) >= room for n in range(first, len(findings))) + first
        title = line(("Findings", BOLD), (f"  {len(rows)} in all; ↓ for more" if hidden else "", DIM))
        stakes = line(("at stake" if any(row["stake_us"] for row in rows) else "", DIM))
        return [line(" ", text) for text in (*head, apart(title, stakes, min(width, _READABLE) - 2), *body)]


def _split(split: Breakdown | None, room: int) -> list[Line]:
    if not split:
        return []
    size, drawn, reached = max(room - _LABEL, 1), 0, 0.0
    strip, legends = line((fit(split.title, _LABEL), BOLD)), [line(" " * _LABEL)]
    for place, part in enumerate(split.parts):
        is_rest = part.name in (IDLE, OTHER)
        fill = "░" if is_rest else _FILLS[place % len(_FILLS)]
        style = DIM if is_rest else tone(part.name) if split.title == "GPU time" else colour(place)
        reached += part.percent
        count = round(reached / 100 * size) - drawn
        strip, drawn = strip + line((fill * count, style)), drawn + count
        entry = line((fill, style), f" {fit(part.name, 32).rstrip()} ", (say_share(part.percent, 100), BOLD), "   ")
        if length(legends[-1]) + length(entry) - 3 > room:
            legends.append(line(" " * _LABEL))
        legends[-1] += entry
    return [strip, *legends]


def _runs(overview: Overview, room: int, rows: int) -> list[Line]:
    times = overview.run_times_ns
    if not times:
        return []
    most = max(room - _LABEL - cells(overview.runs) - 2, 8)
    step = -(-len(times) // most)
    peaks = [max(times[start : start + step]) for start in range(0, len(times), step)]
    stretch = min(most // len(peaks), 4 if rows > 1 else 2)
    heights = [height for peak in peaks for height in [peak] * max(stretch - 1, 1) + [0] * (stretch > 1)]
    *upper, base = chart(heights, rows) if len(times) > 1 else [""]
    lines = [line(" " * _LABEL, (text, ACCENT)) for text in upper]
    return [[]] * (rows > 1) + [
        *lines,
        line((fit("Runs", _LABEL), BOLD), (base, ACCENT), " " * bool(base), overview.runs),
    ]


def ranking(top: Breakdown, room: int, rows: int) -> list[Line]:
    parts = top.parts[:rows]
    bar_room = 0 if room < 50 else room // 4
    longest = max((abs(part.time_ns) for part in parts), default=0) or 1
    name_room = min(max(room - 17 - bar_room - bool(bar_room), 4), max([24, *(cells(safe(p.name)) for p in top.parts)]))
    lines = [line((fit(top.title, room), BOLD))]
    for part in parts:
        sign, style = ("+", BAD if part.time_ns > 0 else GOOD) if top.is_change else ("", ACCENT)
        time = sign * (part.time_ns > 0) + say_time(part.time_ns)
        lines.append(
            line(
                fit(part.name, name_room),
                (f"{time:>10}", style if top.is_change else PLAIN),
                (fit(f"{part.percent:{sign}.1f}%", 7, right=True), DIM),
                (" " + bar(abs(part.time_ns) / longest, bar_room), style),
            )
        )
    return lines


def _finding(row: Row, is_selected: bool, room: int, is_roomy: bool) -> list[Line]:
    stake = f"  {say_time(1000 * row['stake_us'])}" if row["stake_us"] else ""
    first, *rest = wrap(row["finding"], room - 2 - len(stake))
    style = CURSOR if is_selected else PLAIN
    lines = [line((fit(("> " if is_selected else "  ") + first, room - len(stake)) + stake, style + BOLD))]
    lines += [line("  ", (text, BOLD)) for text in rest]
    lines += [line("  ", text) for text in wrap(row["evidence"], room - 2)]
    lines += [line("  ", (text, DIM)) for text in wrap(row["advice"], room - 2)] if row["advice"] else []
    return lines + [[]] * is_roomy
