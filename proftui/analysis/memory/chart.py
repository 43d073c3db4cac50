"""Live and reserved bytes through a history, in as many columns as a chart has."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.memory.moments import Moment


class MemoryChart(NamedTuple):
    live: list[int]
    reserved: list[int]
    """The most in each column. Reserved bytes are 0 where they are unknown."""
    moments: list[int]
    """Each column's moment with the most alive."""
    peak: int
    failures: list[int]
    present: int
    """These three are columns."""
    length_ns: int | None
    """The time from edge to edge. Where the file has no times, columns have equally many events."""


def memory_chart(moment: Moment, columns: int) -> MemoryChart:
    ledger = moment.ledger
    levels = ledger.levels.with_row_index("moment")
    times = levels["time_ns"]
    is_timed = not times.has_nulls() and times[-1] > times[0]
    places = times.cum_max() - times[0] if is_timed else levels["moment"].cast(pl.Int64)
    column = (places / (places[-1] + 1) * columns).cast(pl.Int64).clip(0, columns - 1).alias("column")
    figures = pl.col("live", "reserved", "moment")
    highest = levels.group_by(column).agg(
        pl.max("live", "reserved"),
        pl.col("moment").get(pl.col("live").arg_max()),
        figures.last().name.prefix("last_"),
    )
    # A column with no event keeps the state in which the one before it ended.
    every = pl.select(column=pl.int_range(columns)).join(highest, "column", "left", maintain_order="left")
    filled = every.select(
        pl.coalesce(name, pl.col(f"last_{name}").forward_fill(), 0) for name in ("live", "reserved", "moment")
    )
    return MemoryChart(
        live=filled["live"].to_list(),
        reserved=filled["reserved"].to_list(),
        moments=filled["moment"].to_list(),
        peak=column[ledger.peak],
        failures=column[[failure.moment for failure in ledger.failures[-100:]]].to_list() if ledger.failures else [],
        present=column[moment.number],
        length_ns=places[-1] if is_timed else None,
    )
