"""Iterations."""

import math
from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.events import clock_events
from proftui.analysis.metrics.path import MOST_UNEXPLAINED, doubtful_runs, predicted_walls, runs_on_other_threads
from proftui.analysis.query import MEASURES, Selection, equals
from proftui.analysis.tables import Additive, Column, Drill, OverRanks, TraceView, label_column, time_column
from proftui.analysis.views import columns as c
from proftui.formatting import pluralize
from proftui.parsers.model.polars_utils import scatter_sum


def _runs(selection: Selection) -> pl.DataFrame:
    profile, count = selection.profile, len(selection.profile.runs)
    runs, calls = selection.runs, selection.calls("run", "calls", "self_ns", "device_ns")
    work = selection.work if profile.has_work else calls.rename({"device_ns": "dur_ns"})

    def by_run(events: pl.DataFrame, column: str) -> pl.Expr:
        return pl.lit(scatter_sum(count, events["run"], events[column])[runs["run"]])

    factor = selection.request.what_if
    predicted = [us(pl.lit(predicted_walls(selection, factor)[runs["run"]])).alias("predicted_us")] if factor else []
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
    )


def _notes(selection: Selection) -> list[str]:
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
    return [f"the query selects no {MEASURES[selection.measure]}, so nothing changes"] * (is_empty and not has_frames)


def _hint(selection: Selection) -> str | None:
    if not (factor := selection.request.what_if):
        return None
    return f"predicted_us estimates a run if the selection's {MEASURES[selection.measure]} were {speed_words(factor)}"


def speed_words(factor: float) -> str:
    return "free" if factor == math.inf else f"{factor:g}x as fast"


def lacks_runs(profile: Profile) -> str | None:
    if len(profile.trace.runs):
        return None
    by_name = "; or name a range with --runs" * (profile.is_timed and not profile.only_kernels)
    return profile.lacking("runs", "this trace marks no runs") + by_name


_HOST = replace(c.TOTAL, heading="Host", repeats="wall_us")
_SHARE = replace(c.PERCENT, heading="% host")
RUN = TraceView(
    "run",
    "iterations, with warm-up and outliers marked",
    (
        *(c.RUN, c.NAME, c.START, _HOST, replace(c.DEVICE_TOTAL, additive=True), c.NOTE, _SHARE, c.COUNT),
        replace(c.SELF, heading="All threads"),  # their sum can exceed the run's own time
        *(
            time_column("wall_us", additive=True),
            label_column("stage"),
            Column("batch_size", "Batch"),
            Column("tokens"),
        ),
        replace(c.SHAPES, heading="Inputs"),
        time_column("predicted_us", "Estimate", additive=True),
    ),
    screen=("name", "run", "wall_us", "predicted_us", "note", "stage", "shapes", "total_us", "device_total_us"),
    bar="wall_us",
    order=None,
    row_noun="run",
    build=_runs,
    notes=_notes,
    hint=_hint,
    unavailable=lacks_runs,
    drill=lambda _, row: Drill("type", equals("run", row["run"]), f"run {row['run']}"),
    additive=Additive((), clock_events, over_ranks=OverRanks.MEAN),
)
