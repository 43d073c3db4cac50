"""What each device was doing: its busy time by nature, and the gaps between."""

import polars as pl

from proftui.analysis.matching import number_matches
from proftui.analysis.profile import Profile
from proftui.analysis.selection import Selection
from proftui.parsers.frames import nulls
from proftui.parsers.nesting import climb, find_parents, in_nesting_order, innermost_at
from proftui.parsers.trace import Kind

LATE, QUEUED, UNKNOWN = "late launch", "already queued", "unknown"
BETWEEN_OPERATORS = "(between operators)"
LONG_GAP_NS = 500_000
END = (pl.col("start_ns") + pl.col("dur_ns")).alias("end_ns")


def covered(where: pl.Expr | None = None) -> pl.Expr:
    """The length of the union of intervals that are sorted by start, as an aggregation."""
    start, end = pl.col("start_ns"), END
    if where is not None:
        start, end = start.filter(where), end.filter(where)
    return (end - pl.max_horizontal(start, end.cum_max().shift())).clip(lower_bound=0).sum()


def busy_times(selection: Selection) -> pl.DataFrame:
    """Per device: span_ns of the scope, and unions of the selected work."""
    profile, nature = selection.profile, pl.col("nature")
    work = selection.work.drop_nulls("start_ns").sort("start_ns")
    work = work.with_columns(nature=profile.kernels["nature"].cast(pl.Categorical).gather(work["kernel"]))
    is_copy, is_comm = nature == "memcpy", nature == "nccl"
    unions = work.group_by("device").agg(
        busy_ns=covered(),
        compute_ns=covered(~is_copy & ~is_comm),
        comm_ns=covered(is_comm),
        kernels_ns=covered(~is_copy),
        memory_ns=covered(is_copy),
        mm_conv_ns=covered((nature == "gemm") | (nature == "conv")),
    )
    return (
        _spans(selection.scope)
        .join(unions, "device", "left", nulls_equal=True)
        .with_columns(pl.exclude("device").fill_null(0))
        .with_columns(exposed_comm_ns=pl.col("kernels_ns") - pl.col("compute_ns"))
        .sort("device")
    )


def _spans(scope: Selection) -> pl.DataFrame:
    """From the first start to the last end, less any stretch in between that is out of scope."""
    work = scope.profile.work.select(
        "device", "start_ns", END, inside=True if scope.work_mask is None else scope.work_mask
    )
    stretches = (
        work.drop_nulls("start_ns")
        .sort("start_ns")
        .with_columns(stretch=(~pl.col("inside")).cum_sum().over("device"))
        .filter("inside")
        .group_by("device", "stretch")
        .agg(pl.col("start_ns").min(), dur_ns=pl.col("end_ns").max() - pl.col("start_ns").min())
    )
    return stretches.sort("start_ns").group_by("device").agg(span_ns=covered())


def gaps(selection: Selection) -> pl.DataFrame:
    """The idle stretches that end with selected work: device, start_ns, dur_ns, cause, host, and `next`."""
    profile, query = selection.profile, selection.query
    found = profile.remember("gaps", lambda: _all_gaps(profile), for_good=True)
    # A gap has a start and a duration of its own; all else is asked of the work that ends it.
    following = selection.of(query.without("d", "time")).work_mask
    if following is not None:
        found = found.filter(following.gather(found["next"]))
    if query.clauses("run"):  # the time before a scope's first kernel is outside its span
        runs = selection.of(query.only("run")).work_mask
        found = found if runs is None else found.filter(runs.gather(found["previous"]))
    for clause in query.clauses("d", "time"):
        found = found.filter(number_matches(clause, found["dur_ns" if clause.key == "d" else "start_ns"]))
    return found


def _all_gaps(profile: Profile) -> pl.DataFrame:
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
    launches = profile.spans.select("thread", launched_ns=END)[found["launch"]]
    # Work is queued once its launch call has returned.
    unknown = pl.when(pl.col("launch").is_null()).then(pl.lit(UNKNOWN))
    cause = unknown.when(launches["launched_ns"] > pl.col("start_ns")).then(pl.lit(LATE)).otherwise(pl.lit(QUEUED))
    found = found.with_columns(launches["thread"], cause=cause)
    return found.with_columns(host=_host_during(profile, found)).drop("thread")


def _host_during(profile: Profile, found: pl.DataFrame) -> pl.Series:
    """The innermost span that covers half of each gap: on the launching thread, or else on the runs'."""
    trace, names = profile.trace, profile.ops["name"]
    if trace.spans.is_empty():
        return nulls(len(found), pl.String)
    main = (trace.runs if trace.runs["thread"].null_count() < len(trace.runs) else trace.spans)["thread"]
    threads = [
        found["thread"],
        pl.repeat(main.drop_nulls().mode().min(), len(found), dtype=pl.UInt32, eager=True),
    ]
    layers = [trace.spans]
    frames = trace.frames.filter(
        (trace.frames["dur_ns"] > LONG_GAP_NS // 2)
        & (profile.ops["kind"] != Kind.ASYNC.value).gather(trace.frames["op"])
    )
    if len(frames):
        frames = in_nesting_order(frames)
        layers.append(frames.hstack([find_parents(frames)]))
    host = nulls(len(found), pl.String)
    for layer in layers:
        for thread in threads:
            open_ = host.is_null() & (layer is trace.spans or found["dur_ns"] > LONG_GAP_NS)
            if open_.any():
                name = names.gather(
                    layer["op"].gather(_covering(layer, found.with_columns(thread=thread).filter(open_)))
                )
                host.scatter(open_.arg_true(), name.replace("ProfilerStep*", None))
    return host.fill_null(BETWEEN_OPERATORS)


def _covering(spans: pl.DataFrame, found: pl.DataFrame) -> pl.Series:
    """Whatever covers half of a gap holds its middle, so it lies above the innermost span there."""
    middles = found.select("thread", start_ns=pl.col("start_ns") + pl.col("dur_ns") // 2)

    def covers_half(above: pl.Series, places: pl.Series) -> pl.Series:
        span, gap = (
            spans.select("start_ns", "dur_ns")[above],
            found.select("start_ns", "end_ns", "dur_ns")[places],
        )
        overlap = pl.min_horizontal(END, gap["end_ns"]) - pl.max_horizontal("start_ns", gap["start_ns"])
        return span.select(2 * overlap >= gap["dur_ns"]).to_series()

    return climb(spans["parent"], innermost_at(spans, middles), covers_half)
