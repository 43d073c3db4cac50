"""Iterations."""

import math
from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, number, percent, total, us
from proftui.analysis.core.runs import WARM_UP, unprofiled_ns
from proftui.analysis.metrics.events import clock_events
from proftui.analysis.metrics.model_flops import arithmetic_by_run, mfu_percent, tflops
from proftui.analysis.metrics.what_if import MOST_UNEXPLAINED, doubtful_runs, predicted_walls, runs_on_other_threads
from proftui.analysis.query import MEASURES, Request, Selection, equals
from proftui.analysis.tables import Additive, Column, Drill, OverRanks, TraceView, label_column, time_column
from proftui.analysis.views import columns as c
from proftui.formatting import format_duration, pluralize
from proftui.parsers.model.polars_utils import scatter_sum


def _runs(selection: Selection) -> pl.DataFrame:
    profile, count = selection.profile, len(selection.profile.runs)
    runs, calls = selection.runs, selection.calls("run", "calls", "self_ns", "device_ns")
    work = selection.work if profile.has_work else calls.rename({"device_ns": "dur_ns"})

    def by_run(events: pl.DataFrame, column: str) -> pl.Expr:
        return pl.lit(scatter_sum(count, events["run"], events[column])[runs["run"]])

    is_usual = pl.col("stage").ne_missing("prefill") & pl.col("note").ne_missing(WARM_UP)
    factor = selection.request.what_if
    predicted = [us(pl.lit(predicted_walls(selection, factor)[runs["run"]])).alias("predicted_us")] if factor else []
    runs = runs.hstack(arithmetic_by_run(profile)[runs["run"]])
    return runs.select(
        *predicted,
        "run",
        "name",
        us("start_ns").alias("start_us"),
        us("dur_ns").alias("total_us"),
        pl.when(profile.has_device_time).then(us(by_run(work, "dur_ns"))).alias("device_total_us"),
        "note",
        percent("dur_ns", total(runs["dur_ns"])),
        us("wall_ns").alias("wall_us"),
        *("stage", "batch_size", "tokens", "shapes"),
        by_run(calls, "calls").alias("count"),
        us(by_run(calls, "self_ns")).alias("self_us"),
        us(pl.when(is_usual).then(pl.lit(unprofiled_ns(profile.trace), pl.Float64))).alias("unprofiled_us"),
        tflops=tflops(pl.col("flops"), pl.col("wall_ns")),
        mfu_percent=mfu_percent(pl.col("ideal_ns"), pl.col("wall_ns")),
    )


def _warnings(selection: Selection) -> list[str]:
    profile = selection.profile
    if not selection.request.what_if:
        return []
    if selection.measure == "device" and not profile.has_work:
        return ["no prediction: this trace times operators on the device, and not their kernels; use another measure"]
    if doubtful := selection.runs["run"].is_in(doubtful_runs(profile).implode()).sum():
        return [
            f"no prediction for {pluralize(int(doubtful), 'run')}: over {MOST_UNEXPLAINED:.0%} of the time there is "
            "unexplained, as the critical view shows"
        ]
    if runs_on_other_threads(selection):
        return ["no prediction: much of the selection runs on other threads, and the estimate follows only one"]
    is_empty = selection.work.is_empty() if selection.measure == "device" else not selection.executions.any()
    has_frames = len(profile.trace.stack_frames) and selection.measure != "device"
    if is_empty and not has_frames:
        return [f"the query selects no {MEASURES[selection.measure]}, so nothing changes"]
    return []


def _note(selection: Selection) -> str | None:
    if not (factor := selection.request.what_if):
        return None
    return f"predicted_us estimates a run if the selection's {MEASURES[selection.measure]} were {_speed_words(factor)}"


def _describe_total(rows: pl.DataFrame, request: Request) -> str | None:
    """Give a what-if's estimate, if there is one."""
    factor = request.what_if
    if not factor or (known := rows.drop_nulls("predicted_us")).is_empty():
        return None
    now, then = (1000 * number(known[name].mean()) for name in ("wall_us", "predicted_us"))
    change = f"{format_duration(now)} → {format_duration(then)} ({100 * (then / (now or 1) - 1):+.0f}%)"
    mean = "mean " if len(known) > 1 else ""
    return f"estimate, {request.measure} {_speed_words(factor)}: {mean}{change}"


def _speed_words(factor: float) -> str:
    return "free" if factor == math.inf else f"{factor:g}x as fast"


def lacks_runs(profile: Profile) -> str | None:
    if len(profile.trace.runs):
        return None
    if profile.options.runs == "none":
        return "--runs none leaves no runs"
    reason = profile.lacking("runs", "this trace marks no runs")
    has_ranges = profile.is_timed and not profile.only_kernels
    return f"{reason}; or name a range with --runs" if has_ranges else reason


_HOST = replace(c.TOTAL, heading="Host", repeats="wall_us")
_SHARE = replace(c.PERCENT, heading="% host")
RUN = TraceView(
    "run",
    "steps, or inference runs",
    (
        c.RUN,
        c.NAME,
        c.START,
        _HOST,
        replace(c.DEVICE_TOTAL, additive=True),
        c.NOTE,
        _SHARE,
        c.COUNT,
        replace(c.SELF, heading="All threads"),  # their sum can exceed the run's own time
        time_column("wall_us", additive=True),
        label_column("stage"),
        Column("batch_size", "Batch"),
        Column("tokens"),
        replace(c.SHAPES, heading="Inputs"),
        time_column("predicted_us", "Estimate", additive=True),
        time_column("unprofiled_us", "No profiler"),
        Column("tflops", "TFLOPS", is_rate=True),
        Column("mfu_percent", "MFU %"),
    ),
    screen=(
        "name",
        "run",
        "wall_us",
        "predicted_us",
        "unprofiled_us",
        "note",
        "stage",
        "shapes",
        "total_us",
        "device_total_us",
        "mfu_percent",
        "tflops",
    ),
    bar="wall_us",
    order=None,
    row_noun="run",
    predicts=True,
    describe_total=_describe_total,
    build=_runs,
    warnings=_warnings,
    note=_note,
    unavailable=lacks_runs,
    drill=lambda _, row: Drill("type", equals("run", row["run"]), f"run {row['run']}"),
    additive=Additive((), clock_events, over_ranks=OverRanks.MEAN),
)
