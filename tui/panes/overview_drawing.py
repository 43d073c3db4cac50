"""Draws the parts of an overview: the verdict, the bar, the rankings and the runs."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.style import Style

from proftui.analysis.tables.overview import OTHER, Breakdown, Lengths, Overview, Share
from proftui.formatting import format_percent, safe, width
from proftui.tui.styles import ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WORK
from proftui.tui.widgets.drawing import Line, bar, chart, clip, fit, flow, line, titled_rule, wrap
from proftui.tui.widgets.names import fit_names

_LABEL = 10
_FILLS = "█▓▒"
_LONGEST_PART = 32
_LEAST_NAMED = 1  # percent
_FIGURES = 17
_GAP = 3
_LONGEST_NAME = 60
_SHORTEST_BAR = 8
_AMPLE = 60


def verdict(overview: Overview, room: int) -> list[Line]:
    figures = [line((fit(figure, room).rstrip(), BOLD)) for figure in overview.verdict]
    caveat = wrap(overview.caveat, room) if overview.caveat else []
    return [*flow(figures, line((" · ", DIM)), room), *(line((text, DIM)) for text in caveat)]


def _style_of(part: Share) -> Style:
    if part.kind:
        return WORK[part.kind]
    return DIM if part.name == OTHER else ACCENT


def split(whole: Breakdown | None, room: int) -> list[Line]:
    """Draw one bar of all the parts, and its legend. Neighbours differ in their fill too."""
    if not whole:
        return []
    strip = line(f"{whole.title} ")
    size = max(room - len(whole.title) - 1, 1)
    legend = []
    drawn = 0
    reached = 0.0
    for index, part in enumerate(whole.largest_first):
        fill = _FILLS[index % len(_FILLS)]
        reached += part.percent
        count = round(reached / 100 * size) - drawn
        drawn += count
        strip += line((fill * count, _style_of(part)))
        name = fit(part.name, _LONGEST_PART).rstrip()
        if part.percent >= _LEAST_NAMED:
            legend.append(line((fill, _style_of(part)), f" {name} ", (format_percent(part.percent, 100), BOLD)))
    return [strip, *flow(legend, line("  "), room)]


def runs(overview: Overview, room: int, chart_rows: int) -> list[Line]:
    """Draw the runs' lengths as a chart, and the further lines about them."""
    lines = []
    for lengths in overview.lengths:
        if not any(figure.startswith(lengths.words) for figure in overview.verdict):
            lines += _run_chart(lengths, overview.longest_run_ns, room, chart_rows)
    for title, text in overview.remarks:
        for number, part in enumerate(wrap(text, room - _LABEL)):
            lines.append(line((fit("" if number else title, _LABEL), DIM), part))
    return lines


def _run_chart(lengths: Lengths, longest_ns: int, room: int, rows: int) -> list[Line]:
    most = max(room - _LABEL - width(lengths.words) - 2, 8)
    peaks = lengths.columns(most)
    stretch = min(most // len(peaks), 4 if rows > 1 else 2)
    heights = []
    for peak in peaks:
        heights += [peak] * (stretch - 1) + [0] if stretch > 1 else [peak]
    *upper, base = chart(heights, rows, longest_ns) if len(peaks) > 1 else [""]
    lines = [line(" " * _LABEL, (text, ACCENT)) for text in upper]
    return [*lines, line((fit(lengths.title, _LABEL), DIM), (f"{base} " if base else "", ACCENT), lengths.words)]


def rankings(tops: Sequence[Breakdown], room: int, rows: int) -> list[Line]:
    """Draw the rankings side by side. On a narrow screen the later ones, whose names are short, give way."""
    tops = [top for top in tops if top.parts]
    if not tops:
        return []
    room -= _GAP * (len(tops) - 1)
    rooms = [room // len(tops)] * len(tops)
    if rooms[0] < _AMPLE:
        for index, top in enumerate(tops[1:], 1):
            longest = max(width(safe(part.name)) for part in top.parts[:rows])
            rooms[index] = min(rooms[index], max(longest + _FIGURES, len(top.title) + 6))
    rooms[0] = room - sum(rooms[1:])
    columns = [_ranking(top, own, rows) for top, own in zip(tops, rooms, strict=True)]
    return [
        line(*(clip(text, own + _GAP) for text, own in zip(texts, rooms, strict=True)))
        for texts in zip_longest(*columns, fillvalue=line())
    ]


def _ranking(top: Breakdown, room: int, rows: int) -> list[Line]:
    parts = top.parts[:rows]
    largest = max(abs(part.size) for part in parts) or 1
    longest_name = max(12, *(width(safe(part.name)) for part in parts))
    name_room = max(min(longest_name, _LONGEST_NAME, room - _FIGURES), 4)
    bar_room = room - name_room - _FIGURES - 1
    if bar_room < _SHORTEST_BAR:
        name_room = max(room - _FIGURES, 4)
        bar_room = 0
    lines = [titled_rule(top.title, room)]
    for part, name in zip(parts, fit_names([part.name for part in parts], name_room), strict=True):
        style = _style_of(part)
        if top.is_change:
            style = BAD if part.size > 0 else GOOD
        lines.append(
            line(
                name,
                (f"{top.written(part):>10}", style if top.is_change else PLAIN),
                (fit(top.written_share(part), 7, right=True), DIM),
                (" " + bar(abs(part.size) / largest, bar_room), style),
            )
        )
    return lines
