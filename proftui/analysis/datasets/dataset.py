"""What every dataset offers. It needs no runs and no times; `recording.py` adds those."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.core import Options, Profile
from proftui.analysis.query import Query, Request
from proftui.analysis.query.keys import Key
from proftui.analysis.tables import Display, Drill, Row, Table, View
from proftui.analysis.tables.overview import Overview
from proftui.analysis.views.totals import describe_sums
from proftui.errors import InputError, UsageError

if TYPE_CHECKING:
    from proftui.analysis.memory.moments import Moment
    from proftui.analysis.metrics.tracks import RankLanes

EVERYTHING = Query()


class Dataset(ABC):
    """What is being looked at. It turns the name of a view into a table."""

    title: str
    facts: list[str]
    """What this is, in a few words each."""
    paths: tuple[str, ...]
    arguments: list[str]
    """What opens it on the command line."""
    options: Options
    views: Mapping[str, View]
    """Every view of this kind of dataset, whether or not this one can give it."""
    measures: tuple[str, ...] = ()
    """The default first."""
    run_count = 0
    has_baseline = False
    main_table = "type"
    """The view to give where figures are asked for, and no view is named."""
    profile: Profile | None = None
    """The trace whose events are in memory, if any."""

    # What a dataset must give

    @property
    @abstractmethod
    def warnings(self) -> list[str]: ...

    @abstractmethod
    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        """Say why a view cannot be given under this query, and the remedy."""

    @abstractmethod
    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        """Compute an available view's rows, unsorted, and the warnings about them."""

    @abstractmethod
    def drill(self, name: str, row: Row) -> Drill | None:
        """Say where Enter on a row leads."""

    @abstractmethod
    def overview(self, request: Request) -> Overview:
        """Give the figures that stand above the findings."""

    @abstractmethod
    def values(self, key: Key) -> pl.Series:
        """List the values that a query key takes here."""

    # What it may change

    def resolved(self, request: Request) -> Request:
        """Check a request, and fill in its defaults."""
        return request

    def opening_request(self, request: Request) -> Request:
        """Return the request that the app opens with."""
        return request

    def reviewed(self, request: Request) -> Request:
        """Narrow a request to the runs that the summary speaks of."""
        return request

    def effective_request(self, name: str, request: Request) -> Request:
        """Add the filters that a view applies by itself, such as a comparison's `run=warm`."""
        return request

    def notes_on_options(self) -> list[str]:
        """Remark on options that have no effect here."""
        return []

    def note(self, table: Table) -> str | None:
        """Say how to read a table, or to fill its empty columns."""
        return None

    def describe_total(self, table: Table) -> str:
        """Say what a table's rows add up to."""
        describe = table.view.describe_total
        own_words = describe(table.rows, table.request) if describe else None
        return own_words or describe_sums(table)

    def warm_up_share(self, table: Table) -> float | None:
        """Return the share of a table's time that is warm-up, if its rows add up and any of them is."""
        return None

    def part_for(self, name: str, query: Query) -> "Dataset":
        """Find the dataset that gives a view under this query: this one, or one of its ranks."""
        return self

    def moment(self, query: Query) -> "Moment | None":
        """Find the device and the moment that the views of live memory show."""
        return None

    def source_folders(self) -> list[str]:
        """List the folders that the paths of the user's source files may start from."""
        recorded = self.profile and self.profile.trace.metadata.recorded
        root = [recorded.root] if recorded and recorded.root else []
        return [*root, os.curdir, os.path.dirname(self.paths[0])]

    def open_rank(self, rank: int) -> "Dataset":
        return self

    def timeline_across_ranks(self, query: Query) -> "RankLanes | None":
        """Give a lane for each rank in one run, if this is a job and the query names no single rank."""
        return None

    def with_runs(self, choice: str) -> "Dataset":
        """Take the ranges of this name as the runs."""
        raise UsageError(f"{self.title} has no events that could be runs")

    # What follows from those

    def available_views(self, query: Query = EVERYTHING) -> list[str]:
        return [name for name in self.views if not self.unavailable_reason(name, query)]

    def table(self, name: str, request: Request) -> Table:
        if name not in self.views:
            raise UsageError(f"no view {name!r} here; choose from {', '.join(self.available_views())}")
        if (part := self.part_for(name, request.query)) is not self:
            return part.table(name, request)
        if reason := self.unavailable_reason(name, request.query):
            raise InputError(f"{self.title}: no {name} view: {reason}")
        view = self.views[name]
        request = self.resolved(request)
        if request.what_if and not view.predicts:
            raise UsageError("--what-if predicts the runs' times; use it with the run view")
        rows, warnings = self.rows(name, request)
        columns = [column.name for column in view.columns if column.name in rows.columns]
        if request.sort and request.sort not in columns:
            raise UsageError(f"the {name} view has no column {request.sort!r}; choose from {', '.join(columns)}")
        sort = request.sort or (view.order and view.resolve(view.order, request.measure))
        if view.display is Display.TREE:  # it sorts each branch's children itself
            sort = None
        elif sort is None and request.reverse:
            rows = rows.reverse()
        descending = sort is not None and rows[sort].dtype.is_numeric() != request.reverse
        return Table(view, request, rows, sort, descending, tuple(warnings))
