"""What a column is: its heading, its unit, its look, and how it adds up."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any

import polars as pl


class Unit(Enum):
    PLAIN = auto()  # text, a count or a ratio
    ID = auto()  # a number that names something, and so has no thousands separator
    SUM_US = auto()  # microseconds, which the screen shows as milliseconds
    EVENT_US = auto()  # one event's microseconds, which the screen shows as such
    START_US = auto()  # a moment in the trace
    CLOCK_US = auto()  # a timestamp as the file has it
    BYTES = auto()


class Section(IntEnum):
    """Where a column stands on the screen, from left to right."""

    LABEL = auto()
    SUM = auto()
    DETAIL = auto()
    RESULT = auto()


class Look(Enum):
    PLAIN = auto()
    QUIET = auto()
    ALERT = auto()
    GROUP = auto()  # in the colour of the kernel group that it names
    CHANGE = auto()  # signed, and in the colour of its row's status


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    heading: str = ""
    unit: Unit = Unit.PLAIN
    section: Section = Section.SUM
    additive: bool = False
    """Whether its rows add up, to a total line."""
    over_ranks: pl.Expr | None = None
    """Aggregates the ranks' rows into a job's. Without it, sums and additive columns add up, and others are null."""
    look: Look = Look.PLAIN
    decimals: int = 1
    """On the screen, for a plain number."""
    is_rate: bool = False
    """Whether a small value gets more decimals, so that two digits show."""
    brief: Callable[[Any], str] | None = None
    """Writes a value for a narrow cell."""
    plain: Callable[[str], str] | None = None
    """Writes a text without its noise, wherever people read it. Files keep it as it is."""
    glossary: Mapping[str, str] = field(default_factory=dict)
    """Longer words for some values, for the details."""
    label: str | None = None
    """A private column that the screen shows in its stead, where that has a value."""
    repeats: str | None = None
    """Another column. The screen leaves this one out where that one comes first and is equal."""
    hide_if_constant: bool = False
    details_only: bool = False
    """Whether to keep it out of the screen's table, and show it only in the details and the exports."""

    @property
    def title(self) -> str:
        return self.heading or self.name.removesuffix("_us").removesuffix("_bytes").replace("_", " ").capitalize()

    @property
    def is_time(self) -> bool:
        return self.unit in (Unit.SUM_US, Unit.EVENT_US, Unit.START_US, Unit.CLOCK_US)

    @property
    def file_decimals(self) -> int:
        return 3 if self.is_time else 2

    def decimals_for(self, value: float, usual: int) -> int:
        return max(usual, 1 - math.floor(math.log10(value))) if self.is_rate and 0 < value < math.inf else usual

    @property
    def grouping(self) -> str:
        """The thousands separator."""
        return "" if self.unit in (Unit.ID, Unit.CLOCK_US) else ","


def time_column(name: str, heading: str = "", **more: Any) -> Column:
    """Declare a sum of times, in microseconds."""
    return Column(name, heading, Unit.SUM_US, **more)


def label_column(name: str, heading: str = "", unit: Unit = Unit.PLAIN, **more: Any) -> Column:
    """Declare a column that says what a row is."""
    return Column(name, heading, unit, Section.LABEL, **more)
