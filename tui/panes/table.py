"""The table. It draws only its visible rows: Textual's DataTable takes 14 s to show the first of 100,000."""

from dataclasses import replace
from itertools import accumulate
from typing import Any, ClassVar, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import BindingType
from textual.message import Message

from proftui.analysis.query import Request
from proftui.analysis.query.keys import SCOPE_KEYS
from proftui.analysis.tables import Display, Drill, Look, Row, Rows
from proftui.analysis.views.operators import NODE, TYPE
from proftui.analysis.views.runs import RUN
from proftui.analysis.views.what_if import next_factor, takes_what_if, what_if_of
from proftui.export.shown_columns import ShownColumn, cell_text, in_reading_order, sorted_by
from proftui.parsers.model import Kind
from proftui.tui.navigator import Navigator
from proftui.tui.panes.column_layout import GAP, lay_out
from proftui.tui.panes.pane import Pane
from proftui.tui.panes.table_model import MARGIN, TableModel
from proftui.tui.state import Model, ViewState
from proftui.tui.styles import ACCENT, BAD, BOLD, CURSOR, DIM, GOOD, KEY, PLAIN, WORK
from proftui.tui.widgets.bindings import bind, pair
from proftui.tui.widgets.drawing import Line, bar, fit, line, wrap
from proftui.tui.widgets.names import fit_name, fit_names
from proftui.work_kinds import kind_of_group

M = TypeVar("M", bound=TableModel)
_STATUS_STYLES = {
    **dict.fromkeys(("slower", "larger", "new"), BAD),
    **dict.fromkeys(("faster", "smaller", "gone"), GOOD),
    **dict.fromkeys(("same", "uncertain"), DIM),
}


class TablePane(Pane[M]):
    HELP_TITLE, DISPLAY = "In a table", Display.TABLE
    MODEL: ClassVar[type[Model]] = TableModel
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind({"enter": "drill"}, "Enter", "drill down", "open", rank=0),
        *bind(pair("up,k", "down,j", "move"), "↑ ↓", "move (k, j)"),
        *bind(pair("pageup", "pagedown", "page"), "PgUp PgDn", "move a page"),
        *bind({"ctrl+u": "page(-0.5)", "ctrl+d": "page(0.5)"}, "Ctrl+U D", "move half a page"),
        *bind(pair("g,home", "G,end", "jump"), "g G", "first row; last row"),
        *bind(pair("left,h", "right,l", "scroll_columns"), "← →", "show the columns that do not fit (h, l)"),
        *bind(pair("<", ">", "sort_by"), "< >", "sort by the previous, next column", "sort", rank=5),
        *bind({"r": "reverse"}, "r", "reverse the order"),
        *bind({"W": "what_if"}, "W", "what if this row were twice as fast; again for more", "what if", rank=4),
        *bind({"R": "take_as_runs"}, "R", "take this row's ranges as the runs", "as runs", rank=6),
    ]
    first_line = 0
    """The line of the headings."""
    lines_below = 0
    """The lines under the rows that a subclass draws in."""

    def __init__(self, navigator: Navigator) -> None:
        super().__init__(navigator)
        self._drawn: tuple[object, list[Line]] = (None, [])

    def height_needed(self, available: int) -> int | None:
        return min(self.model.length + 3, available // 2) if self.model.context else None

    def status(self) -> tuple[str, str]:
        position = f"row {self.model.cursor + 1:,}/{self.model.length:,}"
        return self.figures(), position if self.model.length else ""

    def figures(self) -> str:
        return self.model.total_line

    def unhinted(self) -> set[str]:
        row, marks_runs = self.model.selected or {}, self.model.state.dataset.run_count
        is_range = row.get("kind") == Kind.ANNOTATION and not marks_runs
        has_what_if = (
            row
            and marks_runs
            and self.model.profile
            and (takes_what_if(self.model.view) or self.model.state.request.what_if)
        )
        return (
            (set() if row else {"drill"})
            | (set() if has_what_if else {"what_if"})
            | (set() if is_range else {"take_as_runs"})
        )

    # Drawing

    @property
    def _page(self) -> int:
        return max(self.size.height - self.first_line - self.lines_below - 1, 1)

    @property
    def _sorted_by(self) -> str | None:
        return sorted_by(self.model.table, self.model.state.request.sort)

    def layout_columns(self, least_name: int = 0) -> tuple[list[ShownColumn], int]:
        model, width = self.model, self.size.width or self.app.size.width
        return lay_out(model.columns, width, model.view, model.skipped_columns, least_name)

    def paint(self, width: int, height: int) -> list[Line]:
        model = self.model
        if not model.top <= model.cursor < model.top + self._page:
            model.top = model.cursor - self._page // 2  # over a slow link, scrolling costs ten times as much as a move
        model.top = max(min(model.top, model.length - self._page), 0)
        # A move of the cursor changes two lines, so the others are kept.
        if (key := (model, model.length, model.top, model.skipped_columns, width, self._page)) != self._drawn[0]:
            self._drawn = key, self._lines()
        lines, y = list(self._drawn[1]), model.cursor - model.top + 1
        if model.length:
            lines[y] = line((">" + "".join(segment.text for segment in lines[y][1:-1]), CURSOR), lines[y][-1:])
        return lines

    def _lines(self) -> list[Line]:
        model, (shown, bar_width) = self.model, self.layout_columns()
        rows = model.table.labelled(model.window(model.top, self._page)).to_dicts()
        self.fit_first_column(rows, shown[0])
        lines = [self._headings(shown), *(self._row(row, shown, bar_width) for row in rows)]
        return (
            lines
            if rows
            else [*lines, [], *(line((f"  {text}", DIM)) for text in _why_empty(model, self.size.width - 4))]
        )

    def fit_first_column(self, rows: list[dict[str, Any]], first: ShownColumn) -> None:
        if not first.is_number and not first.column.brief:
            for row, text in zip(rows, fit_names([row[first.name] or "" for row in rows], first.width), strict=True):
                row[first.name] = text

    def _headings(self, shown: list[ShownColumn]) -> Line:
        table, pieces = self.model.table, line(" ")
        for column in shown:
            is_sorted = column.name == self._sorted_by
            descending = table.descending if table.sort else column.is_number != table.request.reverse
            arrow = "" if not is_sorted else "▼" if descending else "▲"
            title = arrow + column.heading if column.is_number else column.heading + arrow
            pieces += line((fit(title, column.width, right=column.is_number), KEY if is_sorted else BOLD), " " * GAP)
        return pieces

    def _row(self, row: Row, shown: list[ShownColumn], bar_width: int) -> Line:
        pieces, model = line(), self.model
        for column in shown:
            text = "" if row[column.name] is None else cell_text(column.column, row[column.name])
            if column.column.brief and len(text) > column.width:  # as in shapes, the start matters most
                text = text[: column.width - 1] + "…"
            text = fit(text, column.width, right=True) if column.is_number else fit_name(text, column.width)
            gap = " " * (1 if column is shown[-1] else GAP)
            pieces += line((text + gap, self.style_of(column, row, column is shown[0])))
        share = (row[model.view.bar] or 0) / model.longest_bar if model.view.bar and model.longest_bar else 0
        bar_style = _STATUS_STYLES.get(row.get("status", ""), ACCENT)
        return line(" ", list(Segment.simplify(pieces)), (bar(share, bar_width), bar_style))

    def style_of(self, column: ShownColumn, row: Row, is_first: bool) -> Style:
        look, value = column.column.look, row[column.name]
        if look is Look.CHANGE:
            return _STATUS_STYLES[row["status"]]
        if look in (Look.GROUP, Look.ALERT):
            return WORK[kind_of_group(value)] if look is Look.GROUP else BAD
        return DIM if (look is Look.QUIET and not is_first) or (column.is_number and value == 0) else PLAIN

    # The mouse

    def on_click(self, event: events.Click) -> None:
        if self.navigator.takes_clicks:
            self.click_at(event.x, event.y - self.first_line, twice=event.chain > 1)
            self.navigator.changed()

    def click_at(self, x: int, y: int, twice: bool) -> None:
        if 0 < y <= self._page:
            self.click_row(self.model.top + y - 1, twice)
        elif y == 0:
            shown = self.layout_columns()[0]
            edges = accumulate(column.width + GAP for column in shown)
            self._sort_on(next((column.name for column, edge in zip(shown, edges, strict=True) if x <= edge), None))

    def click_row(self, row: int, twice: bool) -> None:
        if row < self.model.length:
            self.model.cursor = row
            if twice:
                self.action_drill()

    # Keys

    def action_move(self, rows: int) -> None:
        model = self.model
        cursor = max(min(model.cursor + rows, model.length - 1), 0)
        if model.table.is_ready(cursor + MARGIN):
            model.cursor = cursor
        else:  # only the head is sorted so far
            self.navigator.wait_for(model.table.order, lambda _: self.action_move(rows))

    def action_page(self, pages: float) -> None:
        rows = max(int(self._page * abs(pages)), 1) * (1 if pages > 0 else -1)
        if self.model.table.is_ready(self.model.cursor + rows + MARGIN):
            self.model.top += rows
        self.action_move(rows)

    def action_jump(self, direction: int) -> None:
        self.action_move(direction * self.model.length)

    def action_scroll_columns(self, step: int) -> None:
        model = self.model
        if step < 0 or model.columns[-1].name not in {column.name for column in self.layout_columns()[0]}:
            model.skipped_columns = max(min(model.skipped_columns + step, len(model.columns) - 3), 0)

    def action_sort_by(self, step: int) -> None:
        """Go through the columns that do not fit too: the one that is sorted by always shows."""
        names, present = [column.name for column in in_reading_order(self.model.columns)], self._sorted_by
        self._sort_on(names[(names.index(present) + step) % len(names) if present in names else 0])

    def _sort_on(self, column: str | None) -> None:
        state = self.model.state
        if column == self._sorted_by:
            self.action_reverse()
        elif column:
            self.navigator.go(replace(state, request=replace(state.request, sort=column, reverse=False)))

    def action_reverse(self) -> None:
        state = self.model.state
        self.navigator.go(replace(state, request=replace(state.request, reverse=not state.request.reverse)))

    def action_drill(self) -> None:
        if row := self.model.selected:
            self.follow(self.model.source.drill(self.model.state.view.name, row))

    def follow(self, drill: Drill | None) -> None:
        state = self.model.state
        if drill and drill.view in state.available_views:
            self.navigator.push(lambda: self._prepare_below(state, drill))
        else:
            self.post_message(self.NothingBelow())

    def action_what_if(self) -> None:
        model = self.model
        state = model.state
        row = model.selected
        if factor := state.request.what_if:
            self.navigator.go(replace(state, request=replace(state.request, what_if=next_factor(factor))))
        elif RUN.name not in state.dataset.views or not row or not takes_what_if(model.view):
            self.navigator.show_status("W takes a row of operators, kernels or layers.", DIM)
        elif reason := state.dataset.unavailable_reason(RUN.name, state.query):
            self.navigator.show_status(f"No what-if: {reason}", BAD)
        else:
            self.navigator.push(lambda: self._prepare_what_if(model, row))

    def _prepare_what_if(self, model: TableModel, row: Row) -> Model:
        events, is_work = model.events_of(row)
        request = what_if_of(row, model.source.resolved(events), is_work)
        return self.navigator.prepare(ViewState(model.state.dataset, RUN, request, "what if"))

    def action_take_as_runs(self) -> None:
        state, row = self.model.state, self.model.selected or {}
        is_host = self.model.view.rows_are is Rows.SPANS or self.model.view.display is Display.TREE
        if not is_host or not (name := row.get("_full_name") or row.get("name") or row.get("op_type")):
            self.navigator.show_status("R takes the row of an annotation or operator: press 2 for those.", DIM)
            return

        def prepare() -> Model:
            dataset = state.dataset.with_runs(name)
            view = dataset.views[TYPE.name if dataset.unavailable_reason(RUN.name) else RUN.name]
            return self.navigator.prepare(
                ViewState(dataset, view, dataset.opening_request(Request()), f"runs of {name}")
            )

        self.navigator.push(prepare)

    class NothingBelow(Message):
        """Enter was pressed on a row that leads to no other view."""

    def _prepare_below(self, state: ViewState, drill: Drill) -> Model:
        dataset, name = state.dataset, drill.view or ""
        request = Request(drill.query(state.query), drill.measure or state.request.measure)
        if drill.rank is not None:
            dataset, request = dataset.open_rank(drill.rank), Request(state.query.without("rank"))
            name = NODE.name if request.query.without(*SCOPE_KEYS) else name
        model = self.navigator.prepare(below := ViewState(dataset, dataset.views[name], request, drill.label))
        assert isinstance(model, TableModel)
        if drill.focus:
            model.point_at(drill.focus)
        elif focus := model.view.focus:
            model.cursor = model.table.frame()[focus].is_not_null().arg_max() or 0
        # Operators that launched nothing, as after a fallback to the CPU, would all read 0 by device time.
        is_by_default = request.measure is None and model.table.request.measure == "device"
        if is_by_default and model.length and model.view.measures and model.totals.get("device_us") == 0:
            return self.navigator.prepare(replace(below, request=replace(request, measure="self")))
        return model


def _why_empty(model: TableModel, room: int) -> list[str]:
    if not model.why_empty:
        return [model.view.when_empty]
    return ["Nothing matches the query. Press / to change it, or Esc to leave it.", *wrap(model.why_empty, room)]
