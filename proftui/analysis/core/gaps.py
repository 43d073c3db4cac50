"""Every idle stretch of every device, with its cause and what the host was in."""

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import END, has_values, nulls, rows_where
from proftui.parsers.model.tree import find_ancestor, innermost_at, nested
from proftui.parsers.names import ANY_STEP, Role

LATE = "late launch"
QUEUED = "already queued"
REPLAY = "unrecorded replay"
LOST = "unrecorded kernel"
UNKNOWN = "unknown"
CAUSE_WORDS = {LATE: "late", QUEUED: "queued", REPLAY: "replay", LOST: "lost", UNKNOWN: UNKNOWN}
"""What a query may call each cause."""
BETWEEN_OPERATORS = "(between operators)"
LONG_GAP_NS = 500_000
_LAUNCH_LATENCY_NS = 100_000  # generous: on an idle device, work starts within microseconds of its launch


@once
def all_gaps(profile: Profile) -> pl.DataFrame:
    """Find the gaps: device, start_ns, end_ns, dur_ns, cause, host, and the work on either side, previous and next."""
    work = profile.work.with_row_index("next").drop_nulls("start_ns").sort("device", "start_ns", maintain_order=True)
    found = (
        work.select(
            "device",
            "next",
            "launch",
            previous=pl.col("next").shift(),
            start_ns=END.cum_max().shift().over("device"),
            end_ns="start_ns",
        )
        .with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns"))
        .filter(pl.col("dur_ns") > 0)
    )
    found = found.hstack(profile.spans.select("thread", launched_ns=END)[found["launch"]])
    lost = profile.lost_launches
    is_replay = profile.ops["role"].eq_missing(Role.GRAPH_LAUNCH)[profile.spans["op"][lost]]
    cause = (
        pl.when(_holds_launch(profile, found, lost.filter(is_replay)))
        .then(pl.lit(REPLAY))
        .when(_holds_launch(profile, found, lost.filter(~is_replay)))
        .then(pl.lit(LOST))
        .otherwise(_cause())
    )
    return found.with_columns(cause=cause, host=_host_during(profile, found)).drop("thread", "launched_ns")


def _holds_launch(profile: Profile, gaps: pl.DataFrame, launches: pl.Series) -> pl.Series | bool:
    """Test which gaps have one of these launches between those of the work on either side."""
    if launches.is_empty():
        return False
    times = profile.spans["start_ns"][launches].sort()
    launched = profile.spans["start_ns"][profile.work["launch"]].fill_null(profile.work["start_ns"])
    return times.search_sorted(launched[gaps["previous"]]) < times.search_sorted(launched[gaps["next"]])


def _cause() -> pl.Expr:
    """Tell a late launch from queued work. The host is not to blame for a long wait after its launch returned."""
    gap, in_queue = pl.col("dur_ns"), pl.col("end_ns") - pl.col("launched_ns")
    was_queued = (in_queue >= gap) | ((2 * in_queue > gap) & (in_queue > _LAUNCH_LATENCY_NS))
    return (
        pl.when(pl.col("launch").is_null())
        .then(pl.lit(UNKNOWN))
        .when(was_queued)
        .then(pl.lit(QUEUED))
        .otherwise(pl.lit(LATE))
    )


def _host_during(profile: Profile, found: pl.DataFrame) -> pl.Series:
    """The innermost span that covers half of each gap: on the launching thread, or else on the runs'."""
    trace, host = profile.trace, nulls(len(found), pl.String)
    if trace.spans.is_empty():
        return host
    marked = trace.runs if has_values(trace.runs["thread"]) else trace.spans
    on_main_thread = found.with_columns(thread=pl.lit(marked["thread"].drop_nulls().mode().min(), pl.UInt32))

    def look_in(spans: pl.DataFrame, shortest_ns: int) -> None:
        for gaps in (found, on_main_thread):
            unexplained = host.is_null() & (found["dur_ns"] >= shortest_ns)
            if unexplained.any():
                ops = spans["op"][_covering(spans, gaps.filter(unexplained))]
                host.scatter(rows_where(unexplained), profile.ops["name"][ops].replace(ANY_STEP, None))

    look_in(trace.spans, 0)
    # Python frames are many, and worth nesting only for the long gaps.
    is_synchronous = (profile.ops["kind"] != Kind.ASYNC.value)[trace.stack_frames["op"]]
    frames = trace.stack_frames.filter(is_synchronous & (trace.stack_frames["dur_ns"] >= LONG_GAP_NS // 2))
    if len(frames):
        look_in(nested(frames), LONG_GAP_NS)
    return host.fill_null(BETWEEN_OPERATORS)


def _covering(spans: pl.DataFrame, gaps: pl.DataFrame) -> pl.Series:
    """Find the innermost span that covers half of each gap. It holds the gap's middle, so the search starts there."""
    middles = gaps.select("thread", start_ns=pl.col("start_ns") + pl.col("dur_ns") // 2)

    def covers_half(above: pl.Series, places: pl.Series) -> pl.Series:
        span, gap = spans.select("start_ns", "dur_ns")[above], gaps.select("start_ns", "end_ns", "dur_ns")[places]
        overlap = pl.min_horizontal(END, gap["end_ns"]) - pl.max_horizontal("start_ns", gap["start_ns"])
        return span.select(2 * overlap >= gap["dur_ns"]).to_series()

    return find_ancestor(spans["parent"], innermost_at(spans, middles), covers_half)
