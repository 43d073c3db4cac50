"""Walks the critical path of one lane back from its last run's end, and gives each piece an owner."""

from bisect import bisect_right

import polars as pl

from proftui.analysis.core.path.graph import Graph
from proftui.analysis.core.path.parts import Part, parts_of_kernels
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.intervals import cut, overlay
from proftui.parsers.model.polars_utils import END, conform
from proftui.parsers.names import WAITING_ROLES
from proftui.parsers.names.frames import BUILT_IN_FRAME

_LATE_NS = 100_000
_PIECES = {"start_ns": pl.Int64, "part": pl.UInt8, "work": pl.UInt32, "span": pl.UInt32, "frame": pl.UInt32}


def walk(profile: Profile, graph: Graph) -> pl.DataFrame:
    """Return the lane's pieces in order. Each lasts until the next one's start, and none crosses a run's edge."""
    runs = graph.lane.stretches
    edges = pl.concat([runs["start_ns"], runs["end_ns"]]).sort()
    return _name_host(profile, graph, cut(_walk(profile, graph), edges))


def _walk(profile: Profile, graph: Graph) -> pl.DataFrame:
    """Return pieces that each last until the next one's start. Only the changes of stream or clock take a loop."""
    work, waits, runs = graph.work, graph.waits.drop_nulls("bound_to"), graph.lane.runs
    begins_chain = pl.col("bound_to").cast(pl.Int64).ne_missing(pl.col("place").cast(pl.Int64) - 1)
    heads = work.filter(begins_chain).select("place", "bound_to", "ready_ns")
    head_places, head_bounds, head_times = (column.to_list() for column in heads)
    resumed = pl.min_horizontal("ready_ns", "end_ns").alias("resumed")  # clock skew may put the work's end later
    returns, wait_bounds, wait_times = (column.to_list() for column in waits.select("end_ns", "bound_to", resumed))

    moment, floor = runs["start_ns"][-1] + runs["dur_ns"][-1], runs["begun_ns"][0]
    ceiling = runs["begun_ns"][-1] + runs["wall_ns"][-1]
    unfinished = work.filter(pl.col("issued_ns") < moment, profile.work.select(END).to_series()[work["id"]] >= ceiling)
    place = unfinished["place"][0] if len(unfinished) else None
    stretches: list[tuple[int | None, int | None, int, int]] = []  # first and last place, or the host; from; until
    waits_left = len(returns)
    while ceiling > floor:
        if place is None:
            waits_left = min(waits_left, bisect_right(returns, moment)) - 1
            since = wait_times[waits_left] if waits_left >= 0 else floor
            stretches.append((None, None, since, ceiling))
            place = wait_bounds[waits_left] if waits_left >= 0 else None
        else:
            head = bisect_right(head_places, place) - 1
            moment = since = head_times[head]
            stretches.append((head_places[head], place, since, ceiling))
            place = head_bounds[head]
        ceiling = min(ceiling, since)

    schema = {"first": pl.UInt32, "last": pl.UInt32, "start_ns": pl.Int64, "until": pl.Int64}
    walked = pl.DataFrame(stretches[::-1], schema, orient="row").with_row_index("order")
    on_host = walked.filter(pl.col("first").is_null()).select("order", "start_ns", "until", part=Part.UNTRACED.code)
    chains = walked.drop_nulls("first").select("order", "until", place=pl.int_ranges("first", pl.col("last") + 1))
    chains = chains.explode("place", empty_as_null=False)
    pieces = pl.concat([on_host, _work_pieces(profile, work, chains)], how="diagonal")
    pieces = pieces.filter(pl.col("start_ns") < pl.col("until")).sort("order", "start_ns", maintain_order=True)
    return conform(pieces, _PIECES)


def _work_pieces(profile: Profile, work: pl.DataFrame, chains: pl.DataFrame) -> pl.DataFrame:
    """Give the delay before each piece of work, and the work itself."""
    chains = chains.hstack(work.select("kernel", "^(start|end|ready)_ns$", "bound_to", work="id")[chains["place"]])
    own = parts_of_kernels(profile)
    late = pl.when(pl.col("start_ns") - pl.col("ready_ns") > _LATE_NS).then(Part.UNEXPLAINED.code)
    delay = late.when(pl.col("bound_to").is_null()).then(Part.LAUNCH_DELAY.code).otherwise(Part.QUEUE_GAP.code)
    delayed = chains.filter(pl.col("ready_ns") < pl.col("start_ns"))
    kept = ("order", "until", "work")
    lasting = chains.filter(pl.col("start_ns") < pl.col("end_ns"))
    timed = lasting.select(*kept, "start_ns", part=own[lasting["kernel"]])
    return pl.concat([delayed.select(*kept, start_ns="ready_ns", part=delay), timed])


def _name_host(profile: Profile, graph: Graph, pieces: pl.DataFrame) -> pl.DataFrame:
    """An instant belongs to the operator that began last; or else to a runtime call; or else it is untraced."""
    trace, is_open, found = profile.trace, pl.col("part") == Part.UNTRACED.value, pl.col("found")
    on_lane = pl.col("thread").is_in(graph.lane.threads.implode())
    spans = trace.spans.with_row_index("id").filter(on_lane, pl.col("calls") > 0)
    spans = spans.select("id", "op", "start_ns", "dur_ns")
    kinds = trace.ops["kind"]
    for owners, part in (
        # An annotation leaves its time open to those below, which replace it as the owner.
        (spans.filter((kinds == Kind.ANNOTATION.value)[spans["op"]]), Part.UNTRACED),
        (_waits_for_lost_kernels(profile, spans), Part.UNEXPLAINED),
        (spans.filter(((kinds == Kind.OPERATOR.value) | trace.ops["written_as_operator"])[spans["op"]]), Part.HOST),
        (spans.filter((kinds == Kind.RUNTIME.value)[spans["op"]]), Part.HOST),
    ):
        own_part = pl.when(found.is_not_null()).then(part.code).otherwise("part")
        pieces = overlay(pieces, is_open, owners).with_columns(part=own_part, span=pl.coalesce(found, "span"))
    is_function = (kinds == Kind.PYTHON.value) & ~trace.ops["name"].str.contains(BUILT_IN_FRAME)
    frames = trace.stack_frames.filter(on_lane, is_function[trace.stack_frames["op"]])
    return overlay(pieces, is_open, frames.rename({"op": "id"})).with_columns(frame=found).drop("found")


def _waits_for_lost_kernels(profile: Profile, spans: pl.DataFrame) -> pl.DataFrame:
    """Find the first waiting call after each launch with no recorded kernels, which is waiting for those."""
    if profile.lost_launches.is_empty():
        return spans.clear()
    waits = spans.filter(profile.ops["role"].is_in(WAITING_ROLES)[spans["op"]]).sort("start_ns")
    lost_before = profile.spans["start_ns"][profile.lost_launches].sort().search_sorted(waits["start_ns"])
    return waits.filter(lost_before > lost_before.shift(fill_value=0))
