"""Which device and which moment a query asks about."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from proftui.analysis.memory.ledger import Ledger
from proftui.analysis.query import Query
from proftui.errors import UsageError
from proftui.formatting import format_duration

PEAK = "peak"
FAILURE = "failure"
END = "end"


class Moment(NamedTuple):
    ledger: Ledger
    number: int

    @property
    def live_bytes(self) -> int:
        return self.ledger.live_bytes(self.number)

    @property
    def reserved_bytes(self) -> int | None:
        reserved: int | None = self.ledger.levels["reserved"][self.number]
        return reserved

    def alive(self) -> pl.DataFrame:
        return self.ledger.alive(self.number)

    def __str__(self) -> str:
        """Write "the peak", "the failure", or the time."""
        ledger = self.ledger
        if any(failure.moment == self.number for failure in ledger.failures):
            return "the failure"
        if self.number in (ledger.peak, ledger.end):
            return "the peak" if self.number == ledger.peak else "the end"
        time_ns = ledger.levels["time_ns"][self.number]
        return f"event {self.number:,}" if time_ns is None else format_duration(time_ns)


def on_devices(ledgers: Sequence[Ledger], query: Query) -> list[Ledger]:
    def is_named(ledger: Ledger) -> bool:
        number = -1 if ledger.number is None else ledger.number
        return all(clause.holds(number) for clause in query.clauses("dev"))

    return list(filter(is_named, ledgers))


def chosen_ledger(ledgers: Sequence[Ledger], query: Query) -> Ledger | None:
    """Of the devices that the query allows, take one that failed, or else the accelerator with the highest peak."""

    def interest(ledger: Ledger) -> tuple[bool, bool, int]:
        return bool(ledger.failures), ledger.number is not None, ledger.live_bytes(ledger.peak)

    return max(on_devices(ledgers, query), key=interest, default=None)


def chosen_moment(ledger: Ledger, query: Query, in_scope: pl.Series | None = None) -> Moment | None:
    """Apply `at=`. Without it, the moment is the peak of those that are in scope, if any is."""
    clauses = query.clauses("at")
    if any(clause.excludes or clause.operator != "=" or len(clause.values) > 1 for clause in clauses):
        raise UsageError(f"at names one moment: {PEAK}, {FAILURE}, {END}, or an event's number")
    word = clauses[-1].values[0].text if clauses else PEAK
    if word == PEAK and in_scope is not None:
        return Moment(ledger, ledger.levels["live"].set(~in_scope, None).arg_max() or 0) if in_scope.any() else None
    if word == FAILURE and not ledger.failures:
        raise UsageError(f"at={FAILURE}: no allocation failed on {ledger.device}; try at={PEAK}")
    if word == FAILURE:
        return Moment(ledger, ledger.failures[-1].moment)
    if word in (PEAK, END):
        return Moment(ledger, ledger.peak if word == PEAK else ledger.end)
    return Moment(ledger, min(max(clauses[-1].ranges[0][0], 0), ledger.end))
