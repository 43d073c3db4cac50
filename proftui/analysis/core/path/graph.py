"""What waits for what: work for its launch, its stream and other streams; and the host for work."""

from dataclasses import dataclass

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.numbers import total
from proftui.analysis.core.path.lanes import Lane, find_lanes
from proftui.analysis.core.path.polling import blocking_nodes, polling, spinning
from proftui.analysis.core.path.streams import Streams
from proftui.analysis.core.profile import Profile
from proftui.parsers.model import Kind
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END, nulls
from proftui.parsers.names import SYNC_ROLES, Role

NEAR_NS = 20_000
"""Events this close may follow from one another, and clocks may be this far apart."""
_FULL_QUEUE = 900
_LONG_KERNEL_NS = 50_000
_TELLING_KERNELS = 10
_NEARLY_ALL = 0.95
_EDGES = {"place": pl.UInt32, "after": pl.UInt32}


@dataclass(frozen=True, eq=False)
class Graph:
    """Each point waits for the latest of its predecessors, which binds it."""

    lane: Lane
    streams: Streams
    work: pl.DataFrame
    """`Streams.work`, with `previous_ns` (the end of its stream's previous work), `launched_ns` (the moment of the host
    that it follows), and `ready_ns`, the time of what binds it. That is the work `bound_to`, or else the host."""
    crossings: pl.DataFrame
    """The work at `place` follows the work `after`, on another stream."""
    waits: pl.DataFrame
    """Calls that return after work, in order: `span`, `start_ns`, `end_ns`, `ready_ns`, `bound_to`, `at_start`."""
    awaited: pl.DataFrame
    """For each `wait`, the work that it returns `after`; after its start and not its end, if `at_start`."""


@once
def graphs(profile: Profile) -> list[Graph]:
    found, streams = [], {}
    for lane in find_lanes(profile):
        if lane.process not in streams:
            streams[lane.process] = Streams(profile, lane.process)
        work, crossings = _bind_work(profile, lane, streams[lane.process])
        found.append(Graph(lane, streams[lane.process], work, crossings, *_waits(profile, lane, streams[lane.process])))
    return found


def on_the_paths_threads(profile: Profile, events: pl.DataFrame) -> pl.DataFrame:
    """Keep the events of the threads that some lane follows."""
    threads = pl.concat(graph.lane.threads for graph in graphs(profile))
    return events.filter(pl.col("thread").is_in(threads.implode()))


@once
def busy_by_device(profile: Profile) -> list[dict[int, Coverage]]:
    """For each lane, tell when each device that its process uses is at work."""
    by_device = profile.work.select("device", "start_ns", "dur_ns").partition_by("device")
    busy = {own["device"][0]: Coverage(own) for own in by_device}
    used = (graph.streams.queues["device"].unique().sort() for graph in graphs(profile))
    return [{device: busy[device] for device in devices} for devices in used]


def bound_waits(profile: Profile) -> pl.DataFrame:
    """List the calls of every lane that had to wait for some work."""
    return pl.concat(graph.waits.drop_nulls("bound_to") for graph in graphs(profile))


def _calls(profile: Profile, *roles: Role) -> pl.DataFrame:
    """The runtime calls with these roles, each with the stream and the event that its record names, if it has one."""
    ops, spans = profile.trace.ops, profile.trace.spans
    calls = profile.spans_with(*roles)
    calls = calls.filter(ops["kind"][calls["op"]] == Kind.RUNTIME.value)
    calls = calls.select("thread", "start_ns", END, span="id", role=ops["role"][calls["op"]])
    syncs = profile.trace.syncs.with_columns(recorded_ns=spans["start_ns"][profile.trace.syncs["recording_call"]])
    return calls.join(syncs.with_columns(has_record=True), how="left", left_on="span", right_on="call")


def _recorded(streams: Streams, calls: pl.DataFrame) -> pl.Series:
    """The work that each record's event stands for."""
    return streams.last(streams.queue_of(calls["device"], calls["recorded_stream"]), calls["recorded_ns"])


@once
def launches_block(profile: Profile) -> bool:
    """Tell whether each launch returns only after its kernel has ended, as under CUDA_LAUNCH_BLOCKING=1.

    A short kernel may end during its launch in any trace, so only long ones tell.
    """
    long = profile.work.select("launch", "start_ns", "dur_ns").filter(pl.col("dur_ns") >= _LONG_KERNEL_NS)
    launches = profile.spans.select("op", "start_ns", "dur_ns")[long["launch"]]
    has_waited = launches.select(END).to_series() >= long.select(END).to_series() - NEAR_NS
    has_waited = has_waited.filter(profile.ops["role"].eq_missing(Role.LAUNCH)[launches["op"]])
    return len(has_waited) >= _TELLING_KERNELS and total(has_waited) >= _NEARLY_ALL * len(has_waited)


def _blocks_its_call(profile: Profile, work: pl.DataFrame) -> pl.Series:
    """Test which work keeps its call waiting. An asynchronous copy does if the memory is pageable."""
    role = profile.ops["role"][profile.spans["op"][work["launch"]]]
    blocks = (role == Role.BLOCKING_COPY) | ((role == Role.ASYNC_COPY) & work["is_pageable"])
    if launches_block(profile):
        blocks |= role == Role.LAUNCH
    return blocks.fill_null(False)


def _stream_waits(profile: Profile, lane: Lane, streams: Streams) -> pl.DataFrame:
    calls, work = _calls(profile, Role.STREAM_WAIT), streams.work
    if calls.is_empty():
        return pl.DataFrame(schema=_EDGES)
    told = calls.filter("has_record")
    waiting = streams.first(streams.queue_of(told["device"], told["stream"]), told["start_ns"])
    edges = [pl.DataFrame({"place": waiting, "after": _recorded(streams, told)})]
    # With no record, the thread's next work waits for all that had been issued and that it did not overtake.
    thread = pl.col("thread")
    clock = pl.when(thread.is_in(lane.threads.implode())).then(0).otherwise(thread + 1).alias("clock")
    issued = work.drop_nulls("launch").select("place", clock, start_ns="issued_ns").sort("start_ns", "place")
    guessed = calls.filter(pl.col("has_record").is_null()).select(clock, "start_ns").sort("start_ns")
    guessed = guessed.join_asof(issued, on="start_ns", by="clock", strategy="forward", check_sortedness=False)
    guessed = streams.beside(guessed.drop_nulls("place").unique("place", keep="last", maintain_order=True))
    after = streams.last(guessed["queue"], guessed["start_ns"], work["start_ns"][guessed["place"]])
    found = pl.concat([*edges, guessed.select("place", after=after)]).drop_nulls()
    first, second = work[found["after"]], work[found["place"]]
    is_before = (first["start_ns"] < second["start_ns"]) & (first["end_ns"] <= second["start_ns"])
    return found.filter(is_before & (first["queue"] != second["queue"]))


def _bind_work(profile: Profile, lane: Lane, streams: Streams) -> tuple[pl.DataFrame, pl.DataFrame]:
    start, previous, work = pl.col("start_ns"), pl.col("previous_ns"), streams.work
    follows = pl.col("queue") == pl.col("queue").shift()
    work = work.with_columns(previous_ns=pl.when(follows).then(pl.col("end_ns").shift()))
    is_prompt = pl.col("launch").is_not_null() & ~_blocks_its_call(profile, work)
    # Of work with no launch and no id, a host can be known to have asked for it no sooner than its run began.
    begun = profile.runs["start_ns"][work["run"]] if len(lane.threads) else nulls(len(work), pl.Int64)
    launched = (
        pl.when(~pl.col("has_issue"))
        .then(pl.min_horizontal(start, begun.fill_null(0)))
        .when(is_prompt, pl.col("returned_ns") <= start)
        .then("returned_ns")
        .when(is_prompt, (previous <= pl.col("called_ns")).fill_null(True))
        .then(start)
        .otherwise(pl.col("issued_ns").clip(0))
    )
    work = work.with_columns(launched_ns=launched)

    def bound(crossings: pl.DataFrame) -> pl.DataFrame:
        """Its own stream wins a tie, and the host loses it."""
        ends = crossings.with_columns(end_ns=work["end_ns"][crossings["after"]]).sort("end_ns", "after")
        latest = ends.unique("place", keep="last")
        after = nulls(len(work)).scatter(latest["place"], latest["after"])
        ready = pl.max_horizontal(previous, work["end_ns"][after], "launched_ns")
        bound_to = pl.when(previous == ready).then(pl.col("place") - 1).when(work["end_ns"][after] == ready).then(after)
        return work.with_columns(ready_ns=ready, bound_to=bound_to)

    found = bound(crossings := _stream_waits(profile, lane, streams))
    # Work that is still late follows work of another stream that ended just before it.
    # If nothing says when it was issued, it follows the last to end, however long before.
    late = found.filter(start - pl.col("ready_ns") > NEAR_NS).select("place", "start_ns", "issued_ns", "has_issue")
    late = streams.beside(late)
    after = streams.last(late["queue"], late["issued_ns"] + 1, late["start_ns"])
    late = late.with_columns(after=after, end_ns=work["end_ns"][after])
    is_near = start - pl.col("end_ns") <= NEAR_NS
    late = late.filter(work["start_ns"][after] < late["start_ns"], is_near | ~pl.col("has_issue"))
    if len(late):
        timed = late.sort("end_ns", "after").unique("place", keep="last").select(*_EDGES)
        found = bound(crossings := pl.concat([crossings, timed]))
    return found, crossings.unique().sort(*_EDGES)


def _waits(profile: Profile, lane: Lane, streams: Streams) -> tuple[pl.DataFrame, pl.DataFrame]:
    work, start, end = streams.work, pl.col("start_ns"), pl.col("end_ns")
    on_lane, role = pl.col("thread").is_in(lane.threads.implode()), pl.col("role")
    calls = _calls(profile, *SYNC_ROLES, Role.FREE).filter(on_lane)
    is_told = pl.col("has_record").fill_null(False) & role.is_in([Role.EVENT_SYNC, Role.STREAM_SYNC])
    calls = calls.with_columns(is_told=is_told)
    told, untold = calls.filter("is_told"), calls.filter(~pl.col("is_told"))
    on_stream = streams.last(streams.queue_of(told["device"], told["stream"]), told["start_ns"])
    parts = [told.with_columns(after=_recorded(streams, told).zip_with(told["role"] == Role.EVENT_SYNC, on_stream))]
    every = streams.on_each(untold.filter(role != Role.EVENT_SYNC))
    parts.append(every.with_columns(after=streams.last(every["queue"], every["start_ns"])))

    # A copy that blocks returns after its own end; or after its start, if the rest goes on in the background.
    launches = work.filter(on_lane).select("place", span="launch", start_ns="called_ns", end_ns="returned_ns")
    copies = launches.filter(_blocks_its_call(profile, work[launches["place"]])).unique("span", keep="last")
    begins, ends = work["start_ns"][copies["place"]], work["end_ns"][copies["place"]]
    at_start = (start < begins) & (begins < end) & (end < ends - NEAR_NS)
    parts.append(copies.with_columns(after="place", at_start=at_start))

    # These return after the last work that ended meanwhile.
    blocked = [untold.filter(role == Role.EVENT_SYNC), _on_a_full_queue(work, launches).join(copies, "span", "anti")]
    if len(work):
        blocked += [polling(profile, lane), spinning(profile, lane, work["end_ns"]), blocking_nodes(profile, lane)]
    during = streams.on_each(pl.concat(each.select("span", "start_ns", "end_ns") for each in blocked))
    after = streams.last(during["queue"], during["start_ns"], during["end_ns"])
    during = during.with_columns(after=after, time=work["end_ns"][after]).filter(pl.col("time") > start)
    parts.append(during.sort("time", "after").unique(["span", "start_ns"], keep="last"))
    if profile.trace.metadata.records_no_waits:
        parts.append(_ends_of_runs(lane, streams))

    return _bind_waits(pl.concat(parts, how="diagonal_relaxed"), work)


def _bind_waits(edges: pl.DataFrame, work: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    start, end = pl.col("start_ns"), pl.col("end_ns")
    edges = edges.select("span", start, end, "after", pl.col("at_start").fill_null(False))
    time = pl.when("at_start").then(work["start_ns"][edges["after"]]).otherwise(work["end_ns"][edges["after"]])
    edges = edges.with_columns(time_ns=time).filter(pl.col("time_ns") <= end + NEAR_NS, start < end)
    edges = edges.sort(start, -end, "time_ns", "after", "span")
    waits = edges.unique(["start_ns", "end_ns"], keep="last", maintain_order=True)
    waits = waits.filter((start >= end.cum_max().shift()).fill_null(True)).with_row_index("wait")  # not inside another
    bound_to = pl.when(pl.col("time_ns") >= start).then("after")
    ready = pl.max_horizontal(start, "time_ns")
    waits = waits.select("wait", "span", start, end, "at_start", ready_ns=ready, bound_to=bound_to)
    awaited = edges.join(waits.select("wait", start, end), ["start_ns", "end_ns"]).select("wait", "after", "at_start")
    return waits, awaited.sort("wait", "after")


def _on_a_full_queue(work: pl.DataFrame, launches: pl.DataFrame) -> pl.DataFrame:
    """Launches that were made with so many unfinished that they had to wait."""
    if len(work) < _FULL_QUEUE:
        return launches.clear()
    batch = pl.coalesce(pl.col("launch").cast(pl.Int64), -1 - pl.col("place").cast(pl.Int64))
    is_single = work["launch"].drop_nulls().n_unique() == work["launch"].count()
    own = work if is_single else work.group_by(batch).agg(pl.min("issued_ns"), pl.max("end_ns"))
    begun = own["issued_ns"].sort().search_sorted(launches["start_ns"]).cast(pl.Int64)
    finished = own["end_ns"].sort().search_sorted(launches["start_ns"], side="right")
    return launches.filter(begun - finished >= _FULL_QUEUE).unique("span")


def _ends_of_runs(lane: Lane, streams: Streams) -> pl.DataFrame:
    """A graph's executor records no call that waits. It does so between its last launch and the run's end.

    Where no launch is recorded, as on a TPU, it may be waiting all through the run.
    """
    launched = streams.work.group_by("run").agg(start_ns=pl.max("returned_ns"))
    ends = lane.runs.select("run", END, run_start_ns="start_ns").join(launched, "run", nulls_equal=True)
    ends = (
        ends.with_columns(pl.coalesce("start_ns", "run_start_ns")) if len(lane.threads) else ends.drop_nulls("start_ns")
    )
    ends = streams.on_each(ends.select("start_ns", "end_ns", span=pl.lit(None, pl.UInt32)))
    return ends.with_columns(after=streams.last(ends["queue"], ends["end_ns"], ends["end_ns"] + NEAR_NS))
