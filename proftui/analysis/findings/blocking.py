"""The finding about calls that make the host wait for the GPU."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.activity import busy_times, gaps
from proftui.analysis.findings.finding import Finding
from proftui.analysis.gaps import LATE
from proftui.analysis.numbers import say_count, say_time, total
from proftui.analysis.query import equals
from proftui.analysis.selection import Selection
from proftui.parsers.frames import END
from proftui.parsers.trace import Kind

SYNCHRONIZING = r"(Stream|Device|Event|Ctx|Thread)Synchronize"
_BLOCKING = rf"{SYNCHRONIZING}|^(cuda|hip)Memcpy(WithStream|2D)?(_v\d+)?$"
_NOTABLE_SHARE = 0.03


def drained_queue(selection: Selection) -> Iterator[Finding]:
    """A blocked host cannot queue work, so the GPU runs dry when the call returns."""
    ops = selection.profile.ops
    is_blocking = (ops["kind"] == Kind.RUNTIME.value) & ops["name"].str.contains(_BLOCKING)
    if not is_blocking.any():
        return
    calls = selection.of(selection.query.only("run", "time", "rank")).calls("op", "start_ns", "dur_ns")
    calls = calls.filter(is_blocking[calls["op"]]).select("op", called_ns="start_ns", returned_ns=END)
    stalls = (
        gaps(selection)
        .filter(cause=LATE)
        .sort("start_ns")
        .join_asof(calls.sort("called_ns"), left_on="start_ns", right_on="called_ns")
        .filter(pl.col("returned_ns") >= pl.col("start_ns"))
    )
    # Only while the GPU still had work could a host that was not blocked have got ahead of it.
    head_start = pl.col("start_ns") - pl.col("called_ns")
    won = total(stalls.select(pl.min_horizontal("dur_ns", head_start)).to_series())
    devices = busy_times(selection)
    if won and won >= _NOTABLE_SHARE * total(devices["span_ns"]):
        calls = stalls.unique(["called_ns", "returned_ns"])
        names = ops["name"][calls["op"]].unique().sort().to_list()
        yield Finding(
            "Blocking synchronisation drains the GPU's queue.",
            f"{say_count(len(calls), 'call')} to {' and '.join(names)} blocked the host for "
            f"{say_time(total(calls['returned_ns'] - calls['called_ns']))}; the GPU then sat idle for "
            f"{say_time(total(stalls['dur_ns']))}.",
            won / len(devices),
            "step",
            equals("t", names),
            "Avoid .item(), .cpu(), printing tensors and synchronize() inside the loop.",
            measure="self",
        )
