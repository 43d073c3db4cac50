"""What a view is. The app, the command line, the exports, comparisons and jobs know a view only by this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.query import Clause, Query, Request, Selection
from proftui.analysis.tables.column import Column

Row = Mapping[str, Any]
BY_MEASURE = "measure"
"""In `View.screen` and `View.order`, stands for the column of the measure that was asked for."""
MEASURE_COLUMNS = {"self": "self_us", "total": "total_us", "device": "device_us"}
IS_KERNEL = "_is_kernel"
"""A private column that marks the rows of device work, in a view that has other rows too."""


class Display(Enum):
    """Which of the app's panes shows a view."""

    TABLE = auto()
    SUMMARY = auto()
    TREE = auto()
    MEMORY = auto()
    SOURCE = auto()
    ALIVE = auto()
    TIMELINE = auto()


class Rows(Enum):
    """The events that a view's rows stand for. This decides their details, and what their percentages divide by."""

    SPANS = auto()
    WORK = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Drill:
    """Where Enter on a row leads. Its clauses also select the row's events, for the details and the timeline."""

    view: str | None
    """None where there is nothing below the row."""
    clauses: Query | Clause | None
    label: str
    keeps: tuple[str, ...] | None = None
    """The keys of the present query that carry over, if not all. `rank` always does."""
    measure: str | None = None
    rank: int | None = None
    """A rank of a job, to open as a trace of its own."""
    focus: str | None = None
    """The name of the row that gets the cursor."""
    selects_events: bool = True
    """False if the clauses mean something else outside `view`."""

    def query(self, present: Query) -> Query:
        return (present if self.keeps is None else present.only(*self.keeps, "rank")) & self.clauses


@dataclass(frozen=True)
class View:
    name: str
    description: str
    columns: Sequence[Column] = ()
    """In their public order, with those that a job or a comparison adds. A new column goes last."""
    screen: tuple[str, ...] = ()
    """The columns that matter most on a screen, in that order. The others follow."""
    order: str | None = BY_MEASURE
    """The column to sort by, or None to keep the rows' own order."""
    measures: Mapping[str, str] = field(default_factory=dict)
    """The column for each measure, if the view depends on one."""
    rows_are: Rows = Rows.OTHER
    display: Display = Display.TABLE
    bar: str | None = "percent"
    """The column that is drawn as a bar."""
    row_noun: str | None = None
    """What to count the rows as, if each is one thing."""
    focus: str | None = None
    """A column whose first value gets the cursor after a drill-down."""
    when_empty: str = "This trace has no such rows."
    essential: int = 4
    """How many columns of `screen`, of those that say something, come before the bar and the name's full width."""

    predicts: bool = False
    """Whether it answers a request's `what_if`."""
    has_events: bool = False
    """Whether each row stands for events, though `rows_are` does not say which. What-if needs that."""
    describe_total: Callable[[pl.DataFrame, Request], str | None] | None = None
    """Says what the rows add up to, where the usual calls and time would not."""

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def resolve(self, column: str, measure: str | None) -> str:
        """Replace BY_MEASURE with its column."""
        return self.measures[measure or "self"] if column == BY_MEASURE else column

    def by_importance(self, measure: str | None) -> list[str]:
        others = (column.name for column in self.columns if not column.details_only)
        return list(dict.fromkeys((*(self.resolve(name, measure) for name in self.screen), *others)))


class OverRanks(Enum):
    """How a job combines its ranks' rows of a view."""

    SUM = auto()
    MEAN = auto()  # the ranks share one clock. Only comparisons do this; a table is of one rank
    NEVER = auto()


class Additive(NamedTuple):
    """Makes a view's rows sums of events, so that a job can add them up and a comparison can pair them."""

    keys: tuple[str, ...]
    """The columns that say which row is which. With none, only the total is compared."""
    events: Callable[[Selection, Sequence[str]], tuple[pl.DataFrame, pl.DataFrame]]
    """For some of the keys, gives the selected events as `metrics.events.Events`."""
    select: Callable[[Row], Query | Clause | None] = lambda row: None
    """Selects a row's events by its keys alone, as a job and a comparison must."""
    below: str = "rank"
    """The view that Enter leads to in a job."""
    finer_keys: tuple[str, ...] = ()
    """Further keys, which a job keeps apart and a comparison does not."""
    is_portable: bool = True
    """Whether the keys mean the same under another profiler or vendor."""
    over_ranks: OverRanks = OverRanks.SUM
    other_groupings: tuple[tuple[str, ...], ...] = ((),)
    """The other sets of keys that a comparison's summary goes by. A job works them all out in one reading."""
    relabel: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    """Mends the labels of rows that came from several traces."""


@dataclass(frozen=True, kw_only=True)
class TraceView(View):
    """A view that is computed from one trace's events."""

    build: Callable[[Selection], pl.DataFrame]
    """Gives the rows. Columns that begin with an underscore are private: they are never exported."""
    unavailable: Callable[[Profile], str | None] = lambda profile: None
    """Says why a trace cannot give this view, and the remedy."""
    drill: Callable[[Profile, Row], Drill | None] = lambda profile, row: None
    warnings: Callable[[Selection], Sequence[str]] = lambda selection: ()
    """Says what may mislead in these very figures."""
    note: Callable[[Selection], str | None] = lambda selection: None
    """Says how to read the table, or to fill its empty columns."""
    additive: Additive | None = None
    variant: "Callable[[Profile], TraceView | None]" = lambda profile: None
    """Gives the view of the same name that stands in for this one in some traces."""
