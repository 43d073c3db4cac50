"""What a view is, and what it is a view of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import polars as pl

from proftui.analysis.profile import Profile
from proftui.analysis.query import Query
from proftui.analysis.request import MEASURES, Request
from proftui.analysis.table import Table
from proftui.errors import InputError, UsageError

if TYPE_CHECKING:
    from proftui.analysis.overview import Overview

S = TypeVar("S")
Row = Mapping[str, Any]
BY_MEASURE = "measure"


@dataclass(frozen=True)
class Drill:
    """Where Enter leads."""

    view: str
    clauses: str
    label: str
    keeps: tuple[str, ...] | None = None
    """The keys of the present query that carry over, if not all."""
    measure: str | None = None
    rank: int | None = None
    """A rank of a job, to open as a trace of its own."""

    def query(self, present: Query) -> Query:
        return (present if self.keeps is None else present.only(*self.keeps)) & self.clauses


@dataclass(frozen=True)
class View(Generic[S]):
    name: str
    about: str
    build: Callable[[S, Request], pl.DataFrame]
    screen: tuple[str, ...]
    """The columns worth a screen's room, most important first. BY_MEASURE stands for the measure's."""
    order: str | None = BY_MEASURE
    """The column to sort by, or None to keep the order of `build`."""
    sorts_itself: bool = False
    summed: tuple[str, ...] = ()
    lacks: Callable[[S], str | None] = lambda source: None
    """Why the source cannot give this view, and the remedy."""
    drill: Callable[[S, Row], Drill | None] = lambda source, row: None
    notes: Callable[[S, Request], Sequence[str]] = lambda source, request: ()
    uses_measure: bool = False
    per_event: bool = False
    """Whether a row's times are one event's, which read best in microseconds."""

    def screen_by(self, measure: str | None) -> list[str]:
        return [f"{measure}_us" if name == BY_MEASURE else name for name in self.screen]


class Subject(ABC):
    """What is being looked at: one trace, a pair to compare, or the ranks of a job."""

    title: str
    paths: tuple[str, ...]
    profile: Profile | None = None
    """The trace whose events are in memory, if any."""

    @property
    @abstractmethod
    def catalogue(self) -> Mapping[str, View[Any]]:
        """Every view of this kind of subject, whether or not this one can give it."""

    @property
    @abstractmethod
    def measures(self) -> tuple[str, ...]:
        """The default first."""

    @property
    @abstractmethod
    def warnings(self) -> list[str]: ...

    @property
    @abstractmethod
    def facts(self) -> list[str]:
        """What this is, in a few words each."""

    @property
    @abstractmethod
    def run_count(self) -> int: ...

    @abstractmethod
    def overview(self, request: Request) -> "Overview": ...

    @property
    def arguments(self) -> list[str]:
        """What opens this subject on the command line."""
        return list(self.paths)

    def footing(self, name: str, request: Request) -> Request:
        """What picks the events of `profile` that lie behind a view's figures."""
        return request

    def source_of(self, view: View[Any]) -> Any:
        """What the view's functions are given."""
        return self

    @cached_property
    def views(self) -> list[str]:
        return [name for name in self.catalogue if not self.lacks(name)]

    def lacks(self, name: str) -> str | None:
        view = self.catalogue[name]
        return view.lacks(self.source_of(view))

    def drill(self, name: str, row: Row) -> Drill | None:
        view = self.catalogue[name]
        return view.drill(self.source_of(view), row)

    def table(self, name: str, request: Request) -> Table:
        if name not in self.catalogue:
            raise UsageError(f"no view {name!r} here; choose from {', '.join(self.views)}")
        if reason := self.lacks(name):
            raise InputError(f"{self.title}: no {name} view: {reason}")
        view, request = self.catalogue[name], self.resolved(request)
        source = self.source_of(view)
        rows = view.build(source, request)
        columns = [column for column in rows.columns if not column.startswith("_")]
        if request.sort and request.sort not in columns:
            raise UsageError(f"the {name} view has no column {request.sort!r}; choose from {', '.join(columns)}")
        sort = request.sort or (f"{request.measure}_us" if view.order == BY_MEASURE else view.order)
        if view.sorts_itself:
            sort = None
        elif sort is None and request.reverse:
            rows = rows.reverse()
        descending = sort is not None and rows[sort].dtype.is_numeric() != request.reverse
        return Table(name, request, rows, sort, descending, view.summed, tuple(view.notes(source, request)))

    def resolved(self, request: Request) -> Request:
        """The request with a measure that this subject has."""
        if request.measure is None:
            return replace(request, measure=self.measures[0])
        if request.measure not in MEASURES:
            raise UsageError(f"no measure {request.measure!r}; choose from {', '.join(MEASURES)}")
        if request.measure not in self.measures:
            cause = "no device time to measure"
            raise InputError(f"{self.title}: {self.profile.lacking('work', cause) if self.profile else cause}")
        return request
