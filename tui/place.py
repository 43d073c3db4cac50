"""Where the user is: one level of the drill-down, with all that going back restores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from proftui.analysis.details import Details, Pairs
from proftui.analysis.lanes import Lanes, Mark
from proftui.analysis.numbers import number
from proftui.analysis.overview import Overview
from proftui.analysis.query import Query
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.table import Table
from proftui.analysis.view import Row, Subject, View
from proftui.analysis.views.memory import Peak, curve, peaks
from proftui.tui import columns
from proftui.tui.folds import Folds

TIMELINE = "timeline"
_BAR_COLUMNS = ("_change", "percent", "allocated_bytes", "utilization", "dur")
_CURVE_POINTS = 600


@dataclass
class MemoryCurve:
    peak: Peak
    heights: list[int]
    start_ns: int
    end_ns: int


class Sheet:
    """A table with all that drawing it needs, prepared off the UI thread."""

    MARGIN = 500
    """More rows than any screen shows past its cursor."""

    def __init__(self, subject: Subject, name: str, request: Request) -> None:
        self.request = request
        self.table: Table = subject.table(name, request)
        self.view: View[Any] = subject.catalogue[name]
        self.columns = columns.candidates(self.table, self.view)
        self.totals = self.table.totals
        self.bar = next((column for column in _BAR_COLUMNS if column in self.table.pool.columns), None)
        self.longest_bar = number(self.table.column(self.bar).max()) if self.bar else 0
        self.overview: Overview | None = subject.overview(request) if name == "summary" else None
        self.folds = Folds(self.table.rows) if name == "tree" else None
        self.memory: MemoryCurve | None = None
        if name == "memory" and subject.profile:
            selection = Selection(subject.profile, request)
            if found := peaks(selection):
                self.memory = MemoryCurve(found[0], *curve(selection, found[0].device, _CURVE_POINTS))

    def __len__(self) -> int:
        return len(self.folds.visible) if self.folds else len(self.table)

    def window(self, start: int, count: int) -> pl.DataFrame:
        if self.folds:
            return self.table.rows[pl.Series(self.folds.visible[start : start + count], dtype=pl.UInt32)]
        return self.table.window(start, count)


@dataclass(frozen=True)
class Card:
    """What a details pane shows."""

    title: str
    texts: Pairs
    figures: Pairs
    details: Details


@dataclass
class Viewport:
    """What a timeline shows."""

    lanes: Lanes
    picked: pl.Series | None
    window: tuple[int, int]
    mark: Mark | None
    top: int = 0

    def lanes_in_sight(self) -> list[int]:
        """Those with an event in the window, and the selected one."""
        cells = self.lanes.cells(range(len(self.lanes.lanes)), self.window, 1, None)
        own = self.mark.lane if self.mark else None
        return [lane for lane, (cell,) in enumerate(cells) if cell.place is not None or lane == own]


@dataclass
class Place:
    subject: Subject
    view: str
    request: Request
    label: str = ""
    """Its breadcrumb, if it was drilled into."""
    typed: str | None = None
    """The query as typed, where that differs from the request's."""
    cursor: int = 0
    top: int = 0
    skipped_columns: int = 0
    shows_flame: bool = False
    flame_root: int | None = None
    """The tree's row that fills the flame graph's width; None for the whole tree."""
    sheet: Sheet | None = field(default=None, repr=False)
    viewport: Viewport | None = field(default=None, repr=False)
    event: Card | None = field(default=None, repr=False)
    """The execution whose kernels are listed."""
    is_ready: bool = field(default=False, init=False)
    """Whether the sheet or the viewport has been worked out. A changed copy is not ready."""

    @property
    def query(self) -> Query:
        return self.request.query

    @property
    def row(self) -> Row | None:
        sheet = self.sheet
        if not sheet or self.view == TIMELINE:
            return None
        return sheet.window(self.cursor, 1).row(0, named=True)

    @property
    def branch(self) -> tuple[Folds, int] | None:
        """In a tree: its folds, and the row under the cursor."""
        return (self.sheet.folds, self.sheet.folds.visible[self.cursor]) if self.sheet and self.sheet.folds else None

    def request_for(self, row: Row | None) -> Request:
        """The request that picks a row's own events."""
        names_events = row and (self.view != "summary" or row["view"] != "gap")
        drill = self.subject.drill(self.view, row) if row and names_events else None
        request = Request(drill.query(self.query) if drill else self.query, self.request.measure)
        return self.subject.footing(self.view, request)

    def is_about_kernels(self, row: Row | None) -> bool:
        if row and self.view in ("thread", "tree", "summary"):
            return bool(row.get("_is_kernel")) or "kernel" in (row.get("kind"), row.get("view"))
        return self.view in ("kernel", "group", "gpu")

    @cached_property
    def tabs(self) -> dict[str, str]:
        """The views by their keys. Those that the trace lacks keep their key, and say why when pressed."""
        fixed = dict(zip("012345", ("summary", "node", "type", "step", "kernel", "group"), strict=True))
        others = [name for name in self.subject.views if name not in fixed.values()]
        return fixed | dict(zip("6789", others, strict=False))
