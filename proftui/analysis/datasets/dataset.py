"""What every dataset offers, and what a trace and a job offer so that they can be compared."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from proftui.analysis.core import Options, Profile
from proftui.analysis.findings.finding import Finding
from proftui.analysis.kernels.groups import CustomRule
from proftui.analysis.metrics.means import Means
from proftui.analysis.metrics.tracks import RankLanes
from proftui.analysis.query import MEASURES, WARM, Query, Request, compare, equals
from proftui.analysis.query.keys import Key
from proftui.analysis.tables import Display, Drill, Row, Table, View
from proftui.analysis.views.overview import Overview
from proftui.analysis.views.runs import RUN
from proftui.errors import InputError, UsageError

EVERYTHING = Query()


class Dataset(ABC):
    """What is being looked at: one trace, the ranks of a job, or a comparison of two of those."""

    title: str
    facts: list[str]
    """What this is, in a few words each."""
    paths: tuple[str, ...]
    arguments: list[str]
    """What opens it on the command line."""
    options: Options
    views: Mapping[str, View]
    """Every view of this kind of dataset, whether or not this one can give it."""
    measures: tuple[str, ...]
    """The default first."""
    run_count: int
    has_baseline = False
    profile: Profile | None = None
    """The trace whose events are in memory, if any."""

    @property
    @abstractmethod
    def warnings(self) -> list[str]: ...

    @property
    @abstractmethod
    def has_warm_up(self) -> bool: ...

    @abstractmethod
    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        """Say why a view cannot be given under this query, and the remedy."""

    @abstractmethod
    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        """Compute an available view's rows, unsorted, and what a reader must know of them."""

    @abstractmethod
    def drill(self, name: str, row: Row) -> Drill | None: ...

    @abstractmethod
    def overview(self, request: Request) -> Overview: ...

    @abstractmethod
    def values(self, key: Key) -> pl.Series:
        """List the values that a query key takes here."""

    def part_for(self, name: str, query: Query) -> "Dataset":
        """Find the dataset that gives a view under this query: this one, or one of its ranks."""
        return self

    def open_rank(self, rank: int) -> "Dataset":
        return self

    def timeline_across_ranks(self, query: Query) -> RankLanes | None:
        """Give a lane for each rank in one run, if this is a job and the query names no single rank."""
        return None

    @abstractmethod
    def with_runs(self, choice: str) -> "Dataset":
        """Take the ranges of this name as the runs."""

    def effective_request(self, name: str, request: Request) -> Request:
        """Add the filters that a view applies by itself, such as a comparison's `run=warm`."""
        return request

    def opening_request(self, request: Request) -> Request:
        """Return the request that the app opens with: it leaves warm-up out, unless the query names runs."""
        if self.has_warm_up and not request.query.clauses("run"):
            return request.narrowed(equals("run", WARM))
        return request

    def describe_total(self, table: Table) -> str | None:
        """Say what a table's rows add up to, where that takes more than the table itself."""
        return None

    def warm_up_share(self, table: Table) -> float | None:
        """Return the share of a table's time that is warm-up, if its rows add up and any of them is."""
        view, request = table.view, table.request
        times = [
            name for name in view.by_importance(request.measure) if name in table.totals and view.column(name).is_time
        ]
        if not self.has_warm_up or not times or not table.totals[times[0]]:
            return None
        only_warm_up = Query.of(~equals("run", WARM), compare("run", ">=", 0))
        warm_up = self.table(view.name, Request(request.query & only_warm_up, request.measure))
        return warm_up.totals.get(times[0], 0) / table.totals[times[0]] or None

    @abstractmethod
    def used_group_rules(self) -> set[CustomRule]:
        """Find the rules of the groups file that give some kernel or operator its group."""

    def notes_on_groups(self) -> list[str]:
        """Remark on each rule of the groups file that decides nothing here."""
        rules = self.options.groups.custom
        used = self.used_group_rules() if rules else set()
        return [
            f"the rule for group {rule.group} matches nothing that an earlier rule leaves: {rule.pattern}"
            for rule in rules
            if rule not in used
        ]

    def available_views(self, query: Query = EVERYTHING) -> list[str]:
        return [name for name in self.views if not self.unavailable_reason(name, query)]

    def table(self, name: str, request: Request) -> Table:
        if name not in self.views:
            raise UsageError(f"no view {name!r} here; choose from {', '.join(self.available_views())}")
        if (part := self.part_for(name, request.query)) is not self:
            return part.table(name, request)
        if reason := self.unavailable_reason(name, request.query):
            raise InputError(f"{self.title}: no {name} view: {reason}")
        view, request = self.views[name], self.resolved(request)
        if request.what_if is not None and not (isinstance(request.what_if, int | float) and request.what_if > 0):
            raise UsageError("--what-if takes how many times as fast: a positive number, or inf")
        if request.what_if and name != RUN.name:
            raise UsageError("--what-if predicts the runs' times; use it with the run view")
        rows, notes = self.rows(name, request)
        columns = [column.name for column in view.columns if column.name in rows.columns]
        if request.sort and request.sort not in columns:
            raise UsageError(f"the {name} view has no column {request.sort!r}; choose from {', '.join(columns)}")
        sort = request.sort or (view.order and view.resolve(view.order, request.measure))
        if view.display is Display.TREE:  # it sorts each branch's children itself
            sort = None
        elif sort is None and request.reverse:
            rows = rows.reverse()
        descending = sort is not None and rows[sort].dtype.is_numeric() != request.reverse
        return Table(view, request, rows, sort, descending, tuple(notes))

    def resolved(self, request: Request) -> Request:
        """Give the request a measure that this dataset has."""
        if request.measure is None:
            return replace(request, measure=self.measures[0])
        if request.measure not in MEASURES:
            raise UsageError(f"no measure {request.measure!r}; choose from {', '.join(MEASURES)}")
        if request.measure not in self.measures:
            cause = "no device time to measure"
            raise InputError(f"{self.title}: {self.profile.lacking('work', cause) if self.profile else cause}")
        return request


@dataclass(frozen=True)
class Traits:
    """What a comparison must know of each side."""

    iterations: int
    partial_runs: tuple[int, ...]
    """The runs that are empty, or that began before the recording did."""
    has_warm_up: bool
    has_shapes: bool
    """Whether shapes are part of what a node is."""
    origin: tuple[str, bool]
    has_work: bool
    is_timed: bool
    length_ns: int
    is_cut_short: bool
    lacks_kernels: bool
    """Whether many launches have no kernel, so that device time is too low."""
    lacks_launches: bool
    """Whether no kernel has a launch, so that operators have no device time."""
    lacks_nodes: bool
    """Whether some runs replayed a graph, and have no nodes."""
    times_only_launches: bool
    """Whether operators return before their work is done, so that their host time is not their cost."""
    ranks: int = 1


class Recording(Dataset):
    """A trace or a job."""

    name: str
    """Its path, as given."""

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @abstractmethod
    def with_runs(self, choice: str) -> "Recording": ...

    @abstractmethod
    def means(self, name: str, keys: Sequence[str], request: Request, per_run: bool) -> Means:
        """Average an additive view's events by its keys, or by one of its other groupings."""

    def stragglers(self, request: Request) -> list[Finding]:
        """Give the finding that names a job's stragglers, if it has any."""
        return []

    def is_copy_of(self, other: "Recording") -> bool:
        return self.paths == other.paths
