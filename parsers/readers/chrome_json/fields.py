"""What the event readers are asked for, and what they give back.

An event's signature is its phase, category, name, process, thread and labels. Millions of events share a few
thousand signatures, so each is stored once, and an event holds only its number.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model.polars_utils import rewrite_columns

Event = dict[str, Any]
_CATEGORIES_TOLD = 20
EXACT_FLOATS = 2.0**43  # below this, a float keeps three decimals
SIGNATURE_KEYS = ("ph", "cat", "name", "pid", "tid")


@dataclass(frozen=True)
class Fields:
    """The `args` that a format needs, each as key -> column. Keys that share a column are alternatives."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """Values that repeat along with an event's name. They join SIGNATURE_KEYS in `Events.signatures`."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Values that repeat on their own, such as shapes. They make up `Events.inputs`."""
    numbers: Mapping[str, str] = field(default_factory=dict)
    """Integers that differ from event to event."""
    only: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    """Inputs that matter only where "CAT NAME" matches a pattern. A pattern must not depend on digits."""
    shuffled: bool = False
    """Whether the writer orders the keys of `args` anew for every event."""
    keeps_flows: bool = False
    """Whether to keep flow events. Their `id` then counts as one of their `args`."""
    has_parts: bool = False
    """Whether the file may be several whole traces, one after another."""

    @cached_property
    def number_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.numbers.values()))

    def wants(self, key: str, cat_and_name: str) -> bool:
        return key not in self.only or bool(self.only[key].search(cat_and_name))


@dataclass(frozen=True)
class Events:
    """The events of a Chrome trace, in file order. Flows are left out unless asked for."""

    rows: pl.DataFrame
    """signature, inputs (row numbers in the next two), offset in bytes, ts_ns, dur_ns and the numbers."""
    signatures: pl.DataFrame
    """ph, cat, name, pid, tid and the labels, all as text. Lists and numbers are compact JSON."""
    inputs: pl.DataFrame
    header: dict[str, Any]
    """The keys beside `traceEvents`."""

    def where(self, condition: pl.Expr, **columns: pl.Expr) -> pl.DataFrame:
        """The rows whose signature meets `condition`, with further `columns` worked out from their signatures."""
        wanted = self.signatures.with_columns(_wanted=condition.fill_null(False))["_wanted"]
        rows = self.rows.filter(wanted[self.rows["signature"]]) if wanted.any() else self.rows.clear()
        if not columns:
            return rows
        signatures = self.signatures if len(rows) else self.signatures.clear()
        return rows.hstack(signatures.with_columns(**columns).select(*columns)[rows["signature"]])

    def take(self, condition: pl.Expr, *columns: str) -> pl.DataFrame:
        """As `where`, for only these columns. It empties `rows` as it goes, so that the events are never held twice."""
        wanted = self.signatures.select(condition.fill_null(False)).to_series()[self.rows["signature"]]
        for name in set(self.rows.columns) - set(columns):
            self.rows.drop_in_place(name)
        return rewrite_columns(self.rows, lambda column: column.filter(wanted).rechunk())

    def warn_of_unknown(self, is_unknown: pl.Expr, warnings: ParseWarnings) -> None:
        """Count, by category, the events that are left out because their signature `is_unknown`."""
        for category in self.signatures.filter(is_unknown)["cat"].unique(maintain_order=True)[:_CATEGORIES_TOLD]:
            unread = self.where(is_unknown & pl.col("cat").eq_missing(category))
            warnings.count_events(f"an event of the unknown category {category!r:.60} was left out", unread["offset"])


def cast_time(text: pl.Expr) -> pl.Expr:
    """Microseconds as text to exact nanoseconds; a float would lose them on epoch times."""
    return text.cast(pl.Decimal(38, 3), strict=False).to_physical().cast(pl.Int64, strict=False)


def float_to_ns(microseconds: pl.Expr) -> pl.Expr:
    """This is exact below EXACT_FLOATS, and text becomes a float five times as quickly as it does a decimal."""
    whole = microseconds.floor()
    fraction = ((microseconds - whole) * 1000).round().cast(pl.Int64, strict=False)
    return whole.cast(pl.Int64, strict=False) * 1000 + fraction


def cast_number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def args_of(event: Event) -> Event:
    args = event.get("args")
    return args if type(args) is dict else {}
