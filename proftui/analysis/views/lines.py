"""The lines of the user's own code."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.core.calls import backward_nodes
from proftui.analysis.core.lines import has_lines, line_at, users_frames
from proftui.analysis.metrics.call_paths import in_sources
from proftui.analysis.query import Selection, equals
from proftui.analysis.query.keys import SCOPE_KEYS, mask_of
from proftui.analysis.query.masks import and_masks, apply_mask
from proftui.analysis.tables import BY_MEASURE, Display, Drill, TraceView, label_column, time_column
from proftui.analysis.views import columns as c
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import scatter_sum
from proftui.parsers.names.frames import SOURCE


def _lines(selection: Selection) -> pl.DataFrame:
    profile = selection.profile
    parts = [_host_time(selection), _backward_time(selection)]
    if profile.has_work:
        parts.append(_device_time(selection))
    events = pl.concat(parts, how="diagonal_relaxed").drop_nulls("op")
    sums = events.group_by(profile.ops["source"][events["op"]]).agg(pl.exclude("op").sum()).sort("source")
    by_device = selection.measure == "device"
    whole = selection.work_total_ns if by_device else total(_host_time(selection.scope)["total_ns"])
    return sums.select(
        "source",
        pl.col("source").str.extract(SOURCE, 3).alias("function"),
        "count",
        us("total_ns").alias("total_us"),
        (us("device_ns") if profile.has_work else pl.lit(None, pl.Float64)).alias("device_us"),
        pl.when(len(backward_nodes(profile)) > 0).then(us("backward_ns")).alias("backward_us"),
        percent("device_ns" if by_device and profile.has_work else "total_ns", whole),
    )


def _host_time(selection: Selection) -> pl.DataFrame:
    """List each line's own time; or, where the query picks some operators, the time of those."""
    profile = selection.profile
    if selection.query.without(*SCOPE_KEYS, "src"):
        calls = selection.calls("thread", "start_ns", "self_ns", "calls")
        return calls.select(line_at(profile, calls), count="calls", total_ns="self_ns")
    frames = users_frames(profile)
    if selection.query.clauses("run", "stage") and len(profile.runs):
        # A function may outlast the runs, as the one with the loop does, so each counts for its part in them.
        inside = Coverage(selection.runs).within(frames)
        own = (inside - scatter_sum(len(frames), frames["parent"], inside)).clip(0)
        frames = frames.with_columns(self_ns=own)
        is_selected = inside > 0
        when = selection.query.only("time", "rank")
    else:
        is_selected = pl.repeat(True, len(frames), eager=True)
        when = selection.query.only("time", "rank", "run", "stage")
    frames = apply_mask(frames, and_masks(is_selected, in_sources(selection, frames)))
    frames = apply_mask(frames, mask_of(when, frames, profile))
    return frames.select("op", count=pl.lit(1, pl.UInt32), total_ns="self_ns")


def _device_time(selection: Selection) -> pl.DataFrame:
    work = selection.work
    launches = selection.profile.spans.select("thread", "start_ns")[work["launch"]]
    return work.select(line_at(selection.profile, launches), device_ns="dur_ns")


def _backward_time(selection: Selection) -> pl.DataFrame:
    """List the backward nodes, each with the line whose forward operator made it. With a device, the time is its."""
    profile = selection.profile
    nodes = backward_nodes(profile).drop_nulls("made_ns")
    makers = nodes.select(thread="made_on", start_ns="made_ns")
    time = profile.device_times[1][nodes["id"]] if profile.has_work else nodes["dur_ns"]
    is_selected = selection.executions[nodes["made_by"]]
    return pl.DataFrame({"op": line_at(profile, makers), "backward_ns": time}).filter(is_selected)


def _lacks_lines(profile: Profile) -> str | None:
    if has_lines(profile):
        return None
    return "this trace has no frames of your own code; record it with `proftui record`, or with with_stack=True"


SOURCE_COLUMN = label_column("source")
LINE = TraceView(
    "line",
    "lines of your own code",
    (
        SOURCE_COLUMN,
        label_column("function", details_only=True),
        c.COUNT,
        replace(c.TOTAL, heading="Host"),
        c.DEVICE_TIME,
        time_column("backward_us", additive=True),
        c.PERCENT,
    ),
    screen=("source", BY_MEASURE, "percent", "total_us", "backward_us", "count"),
    measures={"self": "total_us", "total": "total_us", "device": "device_us"},
    display=Display.SOURCE,
    has_events=True,
    build=_lines,
    unavailable=_lacks_lines,
    drill=lambda _, row: Drill("node", equals("src", row["source"]), row["source"]),
)
