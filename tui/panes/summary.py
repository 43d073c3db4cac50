"""The first screen: the verdict, the best things to change, and then where the time went."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from textual.binding import BindingType

from proftui.analysis.tables import Display, Drill, Row
from proftui.analysis.views.alive import ALIVE
from proftui.analysis.views.lines import LINE
from proftui.analysis.views.summary import CONTEXT, count_leading, findings_title, stake_verb
from proftui.formatting import format_duration, format_percent, pluralize, safe
from proftui.tui.panes import overview_drawing as draw
from proftui.tui.panes.pane import Pane
from proftui.tui.panes.table import TablePane
from proftui.tui.panes.table_model import TableModel
from proftui.tui.state import Model
from proftui.tui.styles import ACCENT, BOLD, CURSOR, DIM, PLAIN
from proftui.tui.widgets.bindings import bind
from proftui.tui.widgets.drawing import Line, fit, line, titled_rule, wrap

_READABLE = 130
_FEWEST_RANKED = 5
_MOST_RANKED = 12
_ROOMY = 34
_INDENT = 4


class Layout(NamedTuple):
    """How much a finding says."""

    is_spaced: bool = False
    with_evidence: int = 0
    """How many of the findings give their evidence. The details have it for all."""
    advice_lines: int | None = None


_LAYOUTS = (
    Layout(is_spaced=True, with_evidence=1000),
    Layout(is_spaced=True, with_evidence=1),
    Layout(is_spaced=True),
    Layout(with_evidence=1),
    Layout(),
    Layout(advice_lines=2),
    Layout(advice_lines=1),
)
"""The first one in which the leading findings fit on the screen is used."""

PageLine = tuple[int | None, Line]
"""A line, and the number of the finding that it belongs to."""


class SummaryModel(TableModel):
    def complete(self, previous: Any) -> None:
        self.overview = self.source.overview(self.state.request)
        self.rows = self.table.frame().to_dicts()
        self.leading = count_leading(self.rows)
        self.is_at_end = False
        """Whether the page is scrolled past the last finding."""


class SummaryPreview(Model):
    """Stands in for a long trace's summary, so that its tables need not wait for the critical path."""

    is_whole = False


class PreviewPane(Pane[SummaryPreview]):
    DISPLAY = Display.SUMMARY
    MODEL = SummaryPreview
    HAS_DETAILS = HAS_MINI_TIMELINE = False

    def accepts(self, model: Model) -> bool:
        return isinstance(model, SummaryPreview)

    def paint(self, width: int, height: int) -> list[Line]:
        return [[], line(("  Following the critical path. The tables are ready: press their keys.", DIM))]


class SummaryPane(TablePane[SummaryModel]):
    """One page, which scrolls to the selected finding."""

    HELP_TITLE = "In the summary"
    DISPLAY = Display.SUMMARY
    MODEL = SummaryModel
    HAS_DETAILS = HAS_MINI_TIMELINE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind({"x": "evidence"}, "x", "the rows behind a finding, where Enter opens its source line", "rows", rank=1)
    ]
    _shown: Sequence[PageLine] = ()
    _has_more = True

    def action_drill(self) -> None:
        row = self.model.selected
        if row and row["source"] and row["view"] != ALIVE.name and LINE.name in self.model.state.available_views:
            label = row["source"].partition(" in ")[0].rpartition("/")[2]
            self.follow(Drill(LINE.name, None, label, measure="total", focus=row["source"]))
        else:
            super().action_drill()

    def action_move(self, rows: int) -> None:
        model = self.model
        was_at_end = model.is_at_end
        model.is_at_end = model.cursor + rows >= model.length
        if not (was_at_end and rows == -1 and model.cursor < model.leading):
            super().action_move(rows)

    def action_evidence(self) -> None:
        super().action_drill()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("sort_by", "scroll_columns")

    def unhinted(self) -> set[str]:
        unhinted = {"sort_by", "take_as_runs"}
        if not (self.model.profile and self.model.state.dataset.run_count):
            unhinted.add("what_if")
        if not (self.model.selected or {}).get("source"):
            unhinted.add("evidence")
        return unhinted

    def status(self) -> tuple[str, str]:
        findings = sum(row["kind"] != CONTEXT for row in self.model.rows)
        more = ", ↓ for more" if self._has_more else ""
        return pluralize(findings, "finding") if findings else "", super().status()[1] + more

    def paint(self, width: int, height: int) -> list[Line]:
        page = self._page_for(min(width - 2, _READABLE), height)
        own = [y for y, (number, _) in enumerate(page) if number == self.model.cursor] or [0]
        top = len(page) - height if self.model.is_at_end else min(own[-1] + 1 - height, own[0])
        top = max(top, 0)
        if self._has_more != (top + height < len(page)):
            self._has_more = not self._has_more
            self.call_later(self.navigator.changed)  # the frame says whether there is more
        self._shown = page[top : top + height]
        if len(self._shown) == height > 1 and not self._shown[-2][1] and self._shown[-1][0] is None:
            self._shown = self._shown[:-1]  # a title with nothing below it
        return [line(" ", text) for _, text in self._shown]

    def _page_for(self, room: int, height: int) -> list[PageLine]:
        model = self.model
        for layout in _LAYOUTS:
            page = list(self._first_screen(room, layout))
            if len(page) <= height:
                break
        others = list(self._findings("Also", range(model.leading, model.length), room, _LAYOUTS[0]))
        runs = _section("Over the runs", draw.runs(model.overview, room, 3 if height >= _ROOMY else 1), room)
        # The rankings take what the rest leaves, but never so little that they say nothing.
        spare = height - len(page) - len(runs) - len(others) - 3
        rankings = draw.rankings(model.overview.rankings, room, min(max(spare, _FEWEST_RANKED), _MOST_RANKED))
        middle = [[], *rankings, *runs] if rankings else runs
        return [*page, *((None, text) for text in middle), *([(None, line())] if others else []), *others]

    def _first_screen(self, room: int, layout: Layout) -> Iterator[PageLine]:
        model = self.model
        for part in (draw.verdict(model.overview, room), draw.split(model.overview.split, room)):
            yield from ((None, text) for text in part)
            if part and layout.is_spaced:
                yield None, []
        title = findings_title(model.state.dataset.has_baseline)
        yield from self._findings(title, range(model.leading), room, layout)

    def _findings(self, title: str, numbers: range, room: int, layout: Layout) -> Iterator[PageLine]:
        rows = self.model.rows
        if not numbers:
            return
        stakes = stake_verb(self.model.state.dataset.has_baseline)
        has_stakes = any(rows[number]["stake_us"] for number in numbers)
        yield None, titled_rule(title, room, stakes if has_stakes else "")
        for number in numbers:
            if layout.is_spaced and number != numbers[0]:
                yield None, []
            lines = _headline(rows[number], number == self.model.cursor, room)
            lines += _reasons(rows[number], room, layout, has_evidence=number < layout.with_evidence)
            yield from ((number, text) for text in lines)

    def click_at(self, x: int, y: int, twice: bool) -> None:
        if y < len(self._shown) and (number := self._shown[y][0]) is not None:
            self.click_row(number, twice)


def _section(title: str, lines: list[Line], room: int) -> list[Line]:
    return [[], titled_rule(title, room), *lines] if lines else []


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


def _reasons(row: Row, room: int, layout: Layout, has_evidence: bool) -> list[Line]:
    """Draw what stands below a finding's sentence: the change to make, where it goes, and the evidence."""
    room -= _INDENT
    advice = wrap(row["advice"], room) if row["advice"] else []
    if layout.advice_lines and len(advice) > layout.advice_lines:
        advice = advice[: layout.advice_lines]
        advice[-1] = advice[-1][: room - 2] + " …"
    lines = [line(text) for text in advice]
    if row["source"]:
        lines.append(line((_end_of(row["source"], room), ACCENT)))
    # A finding with no advice has only its evidence to give.
    if row["evidence"] and (has_evidence or not advice):
        lines += [line((text, DIM)) for text in wrap(row["evidence"], room)]
    return [line(" " * _INDENT, text) for text in lines]


def _end_of(source: str, room: int) -> str:
    """Fit a source line by dropping its outer folders."""
    source = safe(source)
    while len(source) > room and "/" in source.removeprefix("…/"):
        source = "…/" + source.removeprefix("…/").partition("/")[2]
    return fit(source, room).rstrip()
