"""Iterations."""

import polars as pl

from proftui.analysis.matching import keep
from proftui.analysis.numbers import percent, total, us
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.view import Drill, View
from proftui.parsers.frames import spread


def runs_in_scope(selection: Selection) -> pl.DataFrame:
    runs = selection.profile.runs
    return keep(runs, selection.in_scope(runs))


def _runs(profile: Profile, request: Request) -> pl.DataFrame:
    selection, count = Selection(profile, request), len(profile.runs)
    runs, calls = runs_in_scope(selection), selection.calls("run", "calls", "self_ns", "device_ns")
    work = selection.work if profile.has_work else calls.rename({"device_ns": "dur_ns"})

    def by_run(events: pl.DataFrame, column: str) -> pl.Expr:
        return pl.lit(spread(count, events["run"], events[column])[runs["run"]])

    return runs.select(
        "run",
        "name",
        us("start_ns").alias("start_us"),
        us("dur_ns").alias("total_us"),
        pl.when(profile.has_device_time).then(us(by_run(work, "dur_ns"))).alias("device_total_us"),
        "note",
        percent("dur_ns", total(runs["dur_ns"])),
        by_run(calls, "calls").alias("count"),
        us(by_run(calls, "self_ns")).alias("self_us"),
    )


RUN: View[Profile] = View(
    "run",
    "iterations, with warm-up and outliers marked",
    _runs,
    screen=("name", "run", "total_us", "percent", "note", "device_total_us", "start_us", "self_us", "count"),
    order=None,
    summed=("total_us", "device_total_us", "percent", "count", "self_us"),
    lacks=lambda profile: None if len(profile.trace.runs) else profile.lacking("runs", "this trace marks no runs"),
    drill=lambda _, row: Drill("type", f"run={row['run']}", f"run {row['run']}"),
)
