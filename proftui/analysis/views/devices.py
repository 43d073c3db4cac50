"""How busy each device was, and when it was not."""

import polars as pl

from proftui.analysis.activity import busy_times, gaps
from proftui.analysis.numbers import percent, total, us
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.view import Drill, Row, View
from proftui.analysis.views.kernels import lacks_work
from proftui.parsers.frames import has_values

_GPU_TIMES = ("busy_us", "idle_us", "compute_us", "exposed_comm_us", "comm_us", "memory_us", "span_us", "mm_conv_us")


def _gpus(profile: Profile, request: Request) -> pl.DataFrame:
    names = {device.id: device.name for device in profile.trace.about.devices}
    span, busy = pl.col("span_ns"), pl.col("busy_ns")
    times = busy_times(Selection(profile, request))
    return times.select(
        "device",
        us(span).alias("span_us"),
        us(busy).alias("busy_us"),
        pl.when(span > 0).then(100 * busy / span).alias("utilization"),
        *(us(f"{n}_ns").alias(f"{n}_us") for n in ("compute", "comm", "exposed_comm", "memory", "mm_conv")),
        us("idle_ns").alias("idle_us"),
        pl.Series("device_name", [names.get(device) for device in times["device"]], pl.String),
    )


def _gaps(profile: Profile, request: Request) -> pl.DataFrame:
    selection = Selection(profile, request)
    found = gaps(selection)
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
    window = f"time={row['start_us']:.3f}us..{row['start_us'] + row['total_us']:.3f}us"
    return Drill("type", window, "during the gap", keeps=(), measure="self")


def _lacks_timeline(profile: Profile) -> str | None:
    if profile.has_work and not has_values(profile.work["start_ns"]):
        return profile.lacking("times", "this file has totals, not the times of kernels")
    return lacks_work(profile)


GPU: View[Profile] = View(
    "gpu",
    "each device's busy time, split by nature",
    _gpus,
    screen=("device", "utilization", *_GPU_TIMES, "device_name"),
    order=None,
    lacks=_lacks_timeline,
    drill=lambda _, row: Drill(
        "group", "" if row["device"] is None else f"dev={row['device']}", f"GPU {row['device']}"
    ),
)
GAP = View(
    "gap",
    "idle stretches of a device, and what the host was in",
    _gaps,
    screen=("host", "total_us", "percent", "cause", "start_us", "run", "next_kernel", "device"),
    order="total_us",
    summed=("total_us", "percent"),
    lacks=_lacks_timeline,
    drill=_gap_to_host,
    per_event=True,
)
