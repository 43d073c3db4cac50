"""A table with all that drawing it needs, and the cursor in it."""

from typing import Any

import polars as pl

from proftui.analysis.core import number
from proftui.analysis.datasets.query_remarks import remark_on
from proftui.analysis.query import Request
from proftui.analysis.query.keys import Level, keys_of
from proftui.analysis.tables import IS_KERNEL, Row, Rows, Table
from proftui.analysis.views.details import Details, of_kernels, of_operators
from proftui.export.shown_columns import candidates, spelled_out
from proftui.tui.panes.details import describe_span
from proftui.tui.state import DetailsModel, Model, ViewState

MARGIN = 500
"""More rows than any screen shows past its cursor."""


class TableModel(Model):
    def __init__(self, state: ViewState, previous: "TableModel | None" = None) -> None:
        super().__init__(state)
        is_same = previous is not None and previous.state.request == state.request
        self.table: Table = (
            previous.table if previous is not None and is_same else self.source.table(state.view.name, state.request)
        )
        self.view = self.table.view
        self.warnings = self.table.warnings
        self.totals = self.table.totals
        self.columns = candidates(self.table)
        self.longest_bar = number(self.table.column(self.view.bar).max()) if self.view.bar else 0
        self.total_line = self.source.describe_total(self.table)
        self.cursor = self.top = 0
        self.why_empty = None if len(self.table) else remark_on(self.source, state.query, is_empty=True)
        self.skipped_columns: int = 0 if previous is None else previous.skipped_columns
        self.complete(previous)
        if previous is not None and _but_for_runs(previous.state.request) == _but_for_runs(state.request):
            self.cursor, self.top = max(min(previous.cursor, self.length - 1), 0), previous.top
            if not self.table.is_ready(self.cursor + MARGIN):
                self.table.order()

    def complete(self, previous: Any) -> None:
        """Prepare what is shown beside the rows: here, the one execution whose kernels they are."""
        named = [clause.ranges[0] for clause in self.state.query.clauses("id") if not clause.excludes]
        if (
            self.view.rows_are is Rows.WORK
            and self.profile
            and named
            and 0 <= named[0][0] == named[0][1] < len(self.profile.spans)
        ):
            self.context = describe_span(self.profile, named[0][0], with_kernels=False)

    def point_at(self, name: str) -> None:
        """Put the cursor on the first row of this name, if it is near the top."""
        rows = self.window(0, MARGIN)
        names = rows["name" if "name" in rows.columns else self.view.screen[0]].cast(pl.String)
        self.cursor = (names == name).arg_max() or 0

    @property
    def length(self) -> int:
        return len(self.table)

    def window(self, start: int, count: int) -> pl.DataFrame:
        return self.table.window(start, count)

    @property
    def selected(self) -> Row | None:
        return self.window(self.cursor, 1).row(0, named=True) if self.length else None

    def events_of(self, selected: Row | None) -> tuple[Request, bool]:
        query, drill = self.state.query, selected and self.source.drill(self.view.name, selected)
        request = Request(drill.query(query) if drill and drill.selects_events else query, self.state.request.measure)
        is_work = self.view.rows_are is Rows.WORK or bool(selected and selected.get(IS_KERNEL))
        return self.source.effective_request(self.view.name, request), is_work

    def describe(self, selected: Row | None) -> DetailsModel | None:
        if selected is None:
            return None
        (request, is_work), details = self.events_of(selected), Details()
        if self.profile and selected.get("status") != "gone" and (is_work or self.view.rows_are is Rows.SPANS):
            details = (of_kernels if is_work else of_operators)(self.profile, request)
        first = "name" if "name" in selected else self.columns[0].name
        title = value if isinstance(value := selected[first], str) else "" if value is None else f"{first} {value}"
        described = DetailsModel(title, details=details)
        for column in map(self.view.column, self.table.columns):
            if column.name != first and (value := selected[column.name]) not in (None, title):
                pairs = described.texts if isinstance(value, str) else described.figures
                if text := spelled_out(column, value):
                    pairs.append((column.title, text))
        return described


def _but_for_runs(request: Request) -> Request:
    """Stepping through the runs keeps the cursor, so that one row can be followed."""
    return request.with_query(request.query.without(*keys_of(Level.RUN)))
