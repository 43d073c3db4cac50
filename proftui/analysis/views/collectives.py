"""Communication by collective, process group and size."""

from collections.abc import Sequence

import polars as pl

from proftui.analysis.core import Profile, us
from proftui.analysis.core.collectives import has_collectives
from proftui.analysis.metrics.collectives import BUS_BYTES, selected_collectives, with_exposure
from proftui.analysis.metrics.events import Events, factorize_keys
from proftui.analysis.query import Query, Selection, equals
from proftui.analysis.tables import (
    IS_KERNEL,
    Additive,
    Column,
    Drill,
    Row,
    Rows,
    Section,
    TraceView,
    Unit,
    label_column,
    time_column,
)
from proftui.analysis.views import columns as c
from proftui.formatting import format_bytes

KEYS = ("collective", "process_group", "ranks", "bytes")
WAIT = time_column("wait_us", additive=True)
"""A job fills this in, from the calls that it pairs across its ranks."""
_RATE = (pl.col("_bus_bytes").sum() / pl.col("_bus_ns").sum()).fill_nan(None)


def _collectives(selection: Selection) -> pl.DataFrame:
    calls = with_exposure(selection.profile, selected_collectives(selection))
    calls = calls.with_columns(_bus_bytes=BUS_BYTES, _bus_ns=pl.when(BUS_BYTES.is_not_null()).then("dur_ns"))
    rows = calls.group_by(KEYS).agg(
        pl.sum("_bus_bytes", "_bus_ns"),
        pl.col("work").is_not_null().any().alias(IS_KERNEL),
        count=pl.col("calls").cast(pl.Int64).sum(),
        total_us=us(pl.sum("dur_ns")),
        exposed_us=pl.when(pl.count("exposed_ns") > 0).then(us(pl.sum("exposed_ns"))),
        bus_gb_per_s=_RATE,
        best_gb_per_s=(pl.col("_bus_bytes") / pl.col("_bus_ns")).max(),
    )
    return rows.sort(KEYS)


def _events(selection: Selection, keys: Sequence[str]) -> Events:
    calls = selected_collectives(selection)
    key, distinct = factorize_keys(calls, keys)
    return Events(calls.select("run", "calls", key=key, value_ns="dur_ns"), distinct)


def _select(row: Row) -> Query:
    keys = {"collective": "collective", "pg": "process_group", "bytes": "bytes"}
    return Query.of(*(equals(key, row[column]) for key, column in keys.items() if row[column] is not None))


def _lacks_collectives(profile: Profile) -> str | None:
    return None if has_collectives(profile) else "this trace has no communication between ranks"


def _warnings(selection: Selection) -> list[str]:
    lacks_sizes = selected_collectives(selection)["bytes"].has_nulls()
    if lacks_sizes and selection.profile.trace.source.has_changed():
        return ["the file has changed since it was read, so sizes may be missing; open it again"]
    return []


def _rate_column(name: str, heading: str, over_ranks: pl.Expr) -> Column:
    return Column(name, heading, section=Section.DETAIL, is_rate=True, over_ranks=over_ranks)


COLLECTIVE = TraceView(
    "collective",
    "communication by kind, group and size",
    (
        *(label_column("collective"), label_column("process_group", "Group"), label_column("ranks")),
        *(label_column("bytes", "Size", brief=format_bytes), c.COUNT, c.TOTAL),
        time_column("exposed_us", additive=True),
        _rate_column("bus_gb_per_s", "GB/s", _RATE),
        _rate_column("best_gb_per_s", "Best", pl.max("best_gb_per_s")),
        WAIT,
        Column("late_rank", "Late", Unit.ID),
        *c.CHANGE,
    ),
    screen=("collective", "total_us", "bytes", "wait_us", "late_rank", "process_group", "bus_gb_per_s", "count"),
    essential=7,
    order="total_us",
    bar="total_us",
    rows_are=Rows.SPANS,
    build=_collectives,
    unavailable=_lacks_collectives,
    drill=lambda _, row: Drill("step", _select(row), row["collective"]),
    warnings=_warnings,
    additive=Additive(KEYS, _events, _select),
)
