"""Every name on every track, as the autograd-to-Excel script listed them."""

import polars as pl

from proftui.analysis.matching import keep
from proftui.analysis.numbers import us
from proftui.analysis.profile import Profile
from proftui.analysis.query import equals
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.view import Drill, Row, View
from proftui.analysis.views.operators import lacks_times


def _threads(profile: Profile, request: Request) -> pl.DataFrame:
    selection = Selection(profile, request)
    sums = (pl.col("start_ns").min(), pl.col("dur_ns", "self_ns", "call_num").sum())
    # Here a call is an event as written, so a span that was merged into its parent counts.
    call_num = pl.col("calls").clip(1).cast(pl.Int64)
    host = keep(profile.spans, selection.spans).drop_nulls("thread").with_columns(call_num=call_num)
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
    table = pl.concat([host, device]).group_by("name", "pid", "tid", "_is_kernel").agg(*sums)
    table = table.sort("start_ns", "name", "pid", "tid")
    written = pl.col("start_ns") + profile.trace.about.first_ns
    return table.select(
        "name",
        pl.lit("X").alias("ph"),
        (written // 1000 + us(written % 1000)).alias("ts"),
        us("dur_ns").alias("dur"),
        _numbers_if_all_are(table["tid"]),
        _numbers_if_all_are(table["pid"]),
        "call_num",
        us("self_ns").alias("self_us"),
        "_is_kernel",
    )


def _numbers_if_all_are(column: pl.Series) -> pl.Series:
    numbers = column.cast(pl.Int64, strict=False)
    return numbers if numbers.null_count() == column.null_count() else column


def _thread_to_steps(_: Profile, row: Row) -> Drill:
    return Drill("step", equals("k" if row["_is_kernel"] else "n", [row["name"]]), row["name"])


THREAD = View(
    "thread",
    "names by process and thread",
    _threads,
    screen=("name", "dur", "call_num", "self_us", "tid", "pid"),
    order="dur",
    summed=("call_num",),
    lacks=lacks_times,
    drill=_thread_to_steps,
)
