"""How busy each device was, and when it was not."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.utilization import busy_times, gaps
from proftui.analysis.query import Selection, during, equals
from proftui.analysis.tables import Column, Drill, Look, Row, Rows, TraceView, Unit, label_column, time_column
from proftui.analysis.views import columns as c
from proftui.analysis.views.kernels import lacks_work
from proftui.parsers.model.polars_utils import has_values

GPU_COLUMNS = (
    *(c.DEVICE, time_column("span_us"), time_column("busy_us"), Column("utilization", "Busy %")),
    *(time_column("compute_us"), time_column("comm_us"), time_column("exposed_comm_us", "Exposed")),
    *(time_column("memory_us", "Copies"), time_column("mm_conv_us", "MM+conv"), time_column("idle_us")),
    Column("device_name", look=Look.QUIET),
)


def _gpus(selection: Selection) -> pl.DataFrame:
    described = selection.profile.trace.metadata.device
    span, busy = pl.col("span_ns"), pl.col("busy_ns")
    times = busy_times(selection)
    return times.select(
        "device",
        pl.when(span > 0).then(100 * busy / span).alias("utilization"),
        *(us(each.name.replace("_us", "_ns")).alias(each.name) for each in GPU_COLUMNS if each.is_time),
        pl.Series("device_name", [((each := described(n)) and each.name) or None for n in times["device"]], pl.String),
    )


def _gaps(selection: Selection) -> pl.DataFrame:
    profile, found = selection.profile, gaps(selection)
    following = profile.work.select("kernel", "run", "owner")[found["next"]]
    return found.select(
        "device",
        us("start_ns").alias("start_us"),
        us("dur_ns").alias("total_us"),
        "cause",
        "host",
        percent("dur_ns", total(gaps(selection.scope)["dur_ns"])),
        profile.kernels["short_name"][following["kernel"]].alias("next_kernel"),
        following["run"],
    )


def _gap_to_host(profile: Profile, row: Row) -> Drill | None:
    if profile.only_kernels:
        return None
    window = during(round(1000 * row["start_us"]), round(1000 * (row["start_us"] + row["total_us"])))
    return Drill("type", window, "during the gap", keeps=(), measure="self")


def _lacks_timeline(profile: Profile) -> str | None:
    if profile.has_work and not has_values(profile.work["start_ns"]):
        return profile.lacking("times", "this file has totals, not the times of kernels")
    return lacks_work(profile)


GPU = TraceView(
    "gpu",
    "devices, busy and idle",
    GPU_COLUMNS,
    screen=("device", "utilization", "busy_us", "idle_us", "compute_us", "exposed_comm_us", "comm_us", "memory_us"),
    order=None,
    rows_are=Rows.WORK,
    bar="utilization",
    build=_gpus,
    unavailable=_lacks_timeline,
    drill=lambda _, row: Drill("group", None if (n := row["device"]) is None else equals("dev", n), f"device {n}"),
)
GAP = TraceView(
    "gap",
    "idle stretches of a device, with their causes",
    (
        *(c.DEVICE, c.START, replace(c.TOTAL, unit=Unit.EVENT_US), label_column("cause")),
        *(Column("host", "Host was in"), c.PERCENT, Column("next_kernel", look=Look.QUIET), c.RUN),
    ),
    screen=("host", "total_us", "percent", "cause", "start_us", "run", "next_kernel", "device"),
    order="total_us",
    row_noun="gap",
    when_empty="The device is never idle between its kernels.",
    build=_gaps,
    unavailable=_lacks_timeline,
    drill=_gap_to_host,
)
