"""The first screen: where the time went, and the findings."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, ClassVar

from textual.binding import BindingType

from proftui.analysis.tables import Display, Drill, Row
from proftui.analysis.views.alive import ALIVE
from proftui.analysis.views.lines import LINE
from proftui.analysis.views.overview import IDLE, OTHER, UNEXPLAINED, Breakdown, Overview
from proftui.analysis.views.summary import CONTEXT
from proftui.formatting import format_duration, format_percent, safe
from proftui.formatting import width as cells
from proftui.tui.panes.pane import Pane
from proftui.tui.panes.table import TablePane
from proftui.tui.panes.table_model import TableModel
from proftui.tui.state import Model
from proftui.tui.styles import ACCENT, BAD, BOLD, CURSOR, DIM, GOOD, PLAIN, color_for, nth_color
from proftui.tui.widgets.bindings import bind
from proftui.tui.widgets.drawing import Line, bar, chart, clip, fit, left_right, length, line, wrap
from proftui.tui.widgets.names import fit_names

_LABEL = 11
_FILLS = "█▓▒"
_READABLE = 130
_ROOMY = 34
_FEWEST_RANKED, _MOST_RANKED = 3, 12
_HEADINGS = 4  # two titles, and a blank line above each
_FIGURES, _GAP = 17, 3
_LONGEST_NAME, _SHORTEST_BAR, _AMPLE = 60, 8, 70


class SummaryModel(TableModel):
    def complete(self, previous: Any) -> None:
        self.overview = self.source.overview(self.state.request)


class SummaryPreview(Model):
    """Stands in for a long trace's summary, so that its tables need not wait for the critical path."""

    is_whole = False


class PreviewPane(Pane[SummaryPreview]):
    DISPLAY, MODEL, HAS_DETAILS, HAS_MINI_TIMELINE = Display.SUMMARY, SummaryPreview, False, False

    def accepts(self, model: Model) -> bool:
        return isinstance(model, SummaryPreview)

    def paint(self, width: int, height: int) -> list[Line]:
        return [[], line(("  Following the critical path. The tables are ready: press their keys.", DIM))]


class SummaryPane(TablePane[SummaryModel]):
    DISPLAY, MODEL, HAS_DETAILS = Display.SUMMARY, SummaryModel, False
    HELP_TITLE = "In the summary"
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind({"x": "evidence"}, "x", "the rows behind a finding, where Enter opens its source line", "rows", rank=1)
    ]

    def action_drill(self) -> None:
        row = self.model.selected
        if row and row["source"] and row["view"] != ALIVE.name and LINE.name in self.model.state.available_views:
            self.follow(Drill(LINE.name, None, row["source"], measure="total", focus=row["source"]))
        else:
            super().action_drill()

    def action_evidence(self) -> None:
        super().action_drill()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("sort_by", "scroll_columns")

    def unhinted(self) -> set[str]:
        has_what_if = self.model.profile and self.model.state.dataset.run_count
        unhinted = {"sort_by", "toggle_details", "take_as_runs"}
        if not has_what_if:
            unhinted.add("what_if")
        if not (self.model.selected or {}).get("source"):
            unhinted.add("evidence")
        return unhinted

    def paint(self, width: int, height: int) -> list[Line]:
        cursor = self.model.cursor
        rows = self.model.table.frame().to_dicts()
        is_roomy = height >= _ROOMY
        spacer: list[Line] = [[]] if is_roomy else []
        text_room = min(width, _READABLE) - 2
        headlines = [_headline(row, number == cursor, text_room) for number, row in enumerate(rows)]
        reasons = [_reasons(row, text_room) + spacer for row in rows]
        head = spacer + _head(self.model.overview, width - 2, is_roomy)

        # The rankings take what the findings leave, but never so little that they say nothing.
        spare = height - len(head) - sum(map(len, headlines)) - _HEADINGS
        is_tight = spare - sum(map(len, reasons)) < _FEWEST_RANKED
        longest = max(map(len, reasons), default=0)
        spare -= longest if is_tight else sum(map(len, reasons))
        tops = [top for top in self.model.overview.rankings if top.parts]
        if tops and height - len(head) >= _FEWEST_RANKED + 8:
            if head:
                head.append([])
            head += _rankings(tops, width - 2, min(max(spare, _FEWEST_RANKED), _MOST_RANKED))
        head = [*head, []] if height > 10 else []

        if is_tight:
            # Every headline still shows, and only the selected finding gives its reasons. They always take
            # the same room, so that a cursor move does not repaint the findings below.
            reasons = [(own + [[]] * longest)[:longest] if n == cursor else [] for n, own in enumerate(reasons)]
        findings = [headline + own for headline, own in zip(headlines, reasons, strict=True)]
        return [line(" ", text) for text in head + self._findings(findings, rows, cursor, len(head), text_room)]

    def _findings(
        self, findings: list[list[Line]], rows: Sequence[Row], cursor: int, top: int, width: int
    ) -> list[Line]:
        """Draw the findings under their title in line `top`, scrolled to the cursor."""
        room = max(self.size.height - top - 1, 0)
        first = 0
        while first < cursor and sum(map(len, findings[first : cursor + 1])) > room:
            first += 1
        body = [(number, text) for number in range(first, len(rows)) for text in findings[number]][:room]
        self._finding_at = {y: number for y, (number, _) in enumerate(body, top + 1)}
        has_more = len(set(self._finding_at.values())) < len(rows)
        title = line(("Findings", BOLD), (f"  {len(rows)} in all; ↑ ↓ for more" if has_more else "", DIM))
        heading = "costs" if self.model.state.dataset.has_baseline else "could save"
        stakes = line((heading if any(row["stake_us"] for row in rows) else "", DIM))
        return [left_right(title, stakes, width), *(text for _, text in body)]

    def click_at(self, x: int, y: int, twice: bool) -> None:
        if y in self._finding_at:
            self.click_row(self._finding_at[y], twice)


def _head(overview: Overview, room: int, is_roomy: bool) -> list[Line]:
    """Draw the bar, the runs, and the further lines about them."""
    lines = _split(overview.split, room) + _runs(overview, room, 3 if is_roomy else 1)
    for title, text in overview.remarks:
        for number, part in enumerate(wrap(text, room - _LABEL)):
            lines.append(line((fit("" if number else title, _LABEL), BOLD), part))
    return lines


def _split(split: Breakdown | None, room: int) -> list[Line]:
    if not split:
        return []
    size, drawn, reached = max(room - _LABEL, 1), 0, 0.0
    strip, legends = line((fit(split.title, _LABEL), BOLD)), [line(" " * _LABEL)]
    for index, part in enumerate(split.parts):
        is_rest = part.name in (IDLE, OTHER, UNEXPLAINED)
        fill = "░" if is_rest else _FILLS[index % len(_FILLS)]
        style = DIM if is_rest else color_for(part.name) if split.is_of_work else nth_color(index)
        reached += part.percent
        count = round(reached / 100 * size) - drawn
        strip, drawn = strip + line((fill * count, style)), drawn + count
        share = format_percent(part.percent, 100)
        entry = line((fill, style), f" {fit(part.name, 32).rstrip()} ", (share, BOLD), "   ")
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
    heights = []
    for peak in peaks:
        heights += [peak] * (stretch - 1) + [0] if stretch > 1 else [peak]
    *upper, base = chart(heights, rows) if len(times) > 1 else [""]
    lines = [line(" " * _LABEL, (text, ACCENT)) for text in upper]
    lines.append(line((fit("Runs", _LABEL), BOLD), (f"{base} " if base else "", ACCENT), overview.runs))
    return [line(), *lines] if rows > 1 else lines


def _rankings(tops: Sequence[Breakdown], room: int, rows: int) -> list[Line]:
    """Draw the rankings side by side. On a narrow screen the later ones, whose names are short, give way."""
    room -= _GAP * (len(tops) - 1)
    rooms = [room // len(tops)] * len(tops)
    if rooms[0] < _AMPLE:
        for index, top in enumerate(tops[1:], 1):
            longest = max((cells(safe(part.name)) for part in top.parts[:rows]), default=0)
            rooms[index] = min(rooms[index], max(longest + _FIGURES, len(top.title)))
        rooms[0] = room - sum(rooms[1:])
    columns = [_ranking(top, own, rows) for top, own in zip(tops, rooms, strict=True)]
    return [
        line(*(clip(text, own + _GAP) for text, own in zip(texts, rooms, strict=True)))
        for texts in zip_longest(*columns, fillvalue=line())
    ]


def _ranking(top: Breakdown, room: int, rows: int) -> list[Line]:
    parts = top.parts[:rows]
    longest = max((abs(part.size) for part in parts), default=0) or 1
    name_room = max(min(max([12, *(cells(safe(part.name)) for part in parts)]), _LONGEST_NAME, room - _FIGURES), 4)
    bar_room = min(room - name_room - _FIGURES - 1, room // 3)
    bar_room = bar_room if bar_room >= _SHORTEST_BAR else 0
    lines = [line((fit(top.title, room), BOLD))]
    for part, name in zip(parts, fit_names([part.name for part in parts], name_room), strict=True):
        sign, style = ("+", BAD if part.size > 0 else GOOD) if top.is_change else ("", ACCENT)
        lines.append(
            line(
                name,
                (f"{top.written(part):>10}", style if top.is_change else PLAIN),
                (fit(_share(part.percent, sign), 7, right=True), DIM),
                (" " + bar(abs(part.size) / longest, bar_room), style),
            )
        )
    return lines


def _share(percent: float, sign: str) -> str:
    """In at most six cells, for any change that has a meaning."""
    forms = f"{percent:{sign}.1f}%", f"{percent:{sign}.0f}%", f"{percent / 100:{sign}.0f}x"
    return next((form for form in forms if len(form) <= 6), forms[-1])


def _headline(row: Row, is_selected: bool, room: int) -> list[Line]:
    """Draw a finding's sentence, with its stake. A line of context is not bold."""
    stake = ""
    if row["stake_us"] == 0:
        stake = "  none yet"
    elif row["stake_us"]:
        share = "" if row["stake_percent"] is None else f" {format_percent(row['stake_percent'], 100):>4}"
        stake = f"  {format_duration(1000 * row['stake_us'])}{share}"
    style = PLAIN if row["kind"] == CONTEXT else BOLD
    first, *rest = wrap(row["finding"], room - 2 - len(stake))
    text = fit(("> " if is_selected else "  ") + first, room - len(stake)) + stake
    return [line((text, CURSOR + style if is_selected else style)), *(line(("  " + more, style)) for more in rest)]


def _reasons(row: Row, room: int) -> list[Line]:
    """Draw what stands below a finding's sentence: the evidence, where it is in the code, and the change to make."""
    paragraphs = ((row["evidence"], DIM), (row["source"], ACCENT), (row["advice"], PLAIN))
    return [line(("    " + part, style)) for text, style in paragraphs if text for part in wrap(text, room - 4)]
