"""Every name on every track, as the autograd-to-Excel script listed them."""

import polars as pl

from proftui.analysis.core import Profile, us
from proftui.analysis.query import Selection, equals
from proftui.analysis.query.masks import apply_mask
from proftui.analysis.tables import IS_KERNEL, Column, Drill, Row, Rows, TraceView, Unit, label_column, time_column
from proftui.analysis.views import columns as c
from proftui.analysis.views.operators import lacks_times


def _threads(selection: Selection) -> pl.DataFrame:
    profile = selection.profile
    sums = (pl.col("start_ns").min(), pl.col("dur_ns", "self_ns", "call_num").sum())
    # Here a call is an event as written, so a span that was merged into its parent counts.
    call_num = pl.col("calls").clip(1).cast(pl.Int64)
    host = apply_mask(profile.spans, selection.span_mask).drop_nulls("thread").with_columns(call_num=call_num)
    host = host.group_by("op", "thread").agg(*sums)
    host = host.select(
        profile.ops["name"][host["op"]],
        *profile.trace.threads.select("pid", "tid")[host["thread"]],
        pl.exclude("op", "thread"),
        _is_kernel=False,
    )
    device = selection.work.with_columns(self_ns="dur_ns", call_num=call_num)
    device = device.group_by("kernel", "device", "stream").agg(*sums)
    device = device.select(
        profile.trace.kernels["name"][device["kernel"]],
        pl.col("device").cast(pl.String).alias("pid"),
        pl.col("stream").cast(pl.String).alias("tid"),
        pl.exclude("kernel", "device", "stream"),
        _is_kernel=True,
    )
    table = pl.concat([host, device]).group_by("name", "pid", "tid", IS_KERNEL).agg(*sums)
    table = table.sort("start_ns", "name", "pid", "tid")
    written = pl.col("start_ns") + profile.trace.metadata.first_ns
    return table.select(
        "name",
        pl.lit("X").alias("ph"),
        (written // 1000 + us(written % 1000)).alias("ts"),
        us("dur_ns").alias("dur"),
        _numbers_if_all_are(table["tid"]),
        _numbers_if_all_are(table["pid"]),
        "call_num",
        us("self_ns").alias("self_us"),
        IS_KERNEL,
    )


def _numbers_if_all_are(column: pl.Series) -> pl.Series:
    numbers = column.cast(pl.Int64, strict=False)
    return numbers if numbers.null_count() == column.null_count() else column


def _thread_to_steps(_: Profile, row: Row) -> Drill:
    return Drill("step", equals("k" if row[IS_KERNEL] else "n", row["name"]), row["name"])


THREAD = TraceView(
    "thread",
    "names by process and thread",
    (
        *(c.NAME, Column("ph", details_only=True), Column("ts", unit=Unit.CLOCK_US, details_only=True)),
        *(time_column("dur", "Total"), Column("tid", unit=Unit.ID), Column("pid", unit=Unit.ID)),
        *(label_column("call_num", "Calls", additive=True), time_column("self_us")),
    ),
    screen=("name", "dur", "call_num", "self_us", "tid", "pid"),
    order="dur",
    rows_are=Rows.SPANS,
    bar="dur",
    build=_threads,
    unavailable=lacks_times,
    drill=_thread_to_steps,
)
