"""Replays a lane with some work or some host time changed. Each point follows the latest of its predecessors.

The edge that bound a point keeps its measured length, and the others have none.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import polars as pl

from proftui.analysis.core.path.graph import Graph
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END

_HANDOVER_NS = 1000  # what a stream takes from one piece of work to the next, where something else held it up
_NEVER = -math.inf


@dataclass(frozen=True, eq=False)
class Change:
    factor: float = math.inf
    """How many times as fast the chosen time passes."""
    work: pl.Series | bool = False
    """A mask over the profile's work."""
    host: Coverage | None = None
    unblocked: pl.Series | None = None
    """Spans of waiting calls that no longer wait."""
    has_free_work: bool = False
    """Whether all work takes no time, whatever else changes."""


def predict(graph: Graph, runs: pl.DataFrame, change: Change) -> pl.Series:
    """Predict the `wall_ns` of some consecutive runs of the lane.

    A host that began ahead of its device can spend that lead only once, so no run is shorter than the host needs alone.
    A speed-up also moves time between neighbouring runs. Each is kept between its measured time and its time at an
    infinite factor, so that this does not show as a loss.
    """
    wall, replay = runs["wall_ns"], _Replay(graph, runs)
    rest = wall - replay.measured_lengths()
    predicted = rest + replay.lengths(change)
    if len(graph.work):
        floors = [replay.lengths(replace(change, has_free_work=True))]
        if 1 < change.factor < math.inf and change.work is not True:
            floors.append(rest + replay.lengths(replace(change, factor=math.inf)))
        floor = pl.min_horizontal(pl.max_horizontal(floors), wall)
        predicted = pl.select(pl.max_horizontal(predicted, floor)).to_series()
    limit = pl.min_horizontal if change.factor >= 1 else pl.max_horizontal
    return pl.select(limit(predicted.clip(0), wall)).to_series()


class _Replay:
    """What is launched from the first run's start to the last one's end. Earlier work keeps its measured times."""

    def __init__(self, graph: Graph, runs: pl.DataFrame) -> None:
        self._graph, self._since = graph, runs["start_ns"][0]
        self._marks = pl.concat([runs["start_ns"], runs.select(END).to_series()])
        # Earlier work that the file lacks keeps its measured end too.
        self._held_until = (runs["start_ns"] + runs["held_ns"]).extend_constant(None, len(runs))
        until, streams = self._marks[-1], graph.streams
        self._waits = graph.waits.filter(pl.col("end_ns") > self._since, pl.col("end_ns") <= until)
        self._awaited = graph.awaited.join(self._waits.select("wait"), "wait", "semi")
        # A wait comes after all that it waits for, though clock skew may have it return before that starts.
        starts = self._awaited.select("wait", last_ns=graph.work["start_ns"][self._awaited["after"]])
        latest = starts.group_by("wait").max()
        turns = self._waits.join(latest, "wait", maintain_order="left").select(pl.max_horizontal("end_ns", "last_ns"))
        work = graph.work.filter(pl.col("end_ns") > self._since, pl.col("issued_ns") < until).sort("start_ns", "place")
        self._work_before = work["start_ns"].search_sorted(turns.to_series().cum_max(), side="right")
        waits_done = self._work_before.search_sorted(pl.int_range(len(work), dtype=pl.UInt32, eager=True), side="right")
        self._work = work.with_columns(epoch=pl.min_horizontal(self._epoch(work["launched_ns"]), waits_done))
        each = streams.on_each(self._marks.to_frame("time").with_row_index("mark"))
        self._last = each.select("mark", place=streams.last(each["queue"], each["time"])).drop_nulls()

    @cached_property
    def _measured_ends(self) -> dict[int, float]:
        """Give the end of all work that the replay may look at, by its place. The first work follows place -1."""
        replayed = self._work["place"]
        crossed = self._graph.crossings.join(replayed.to_frame(), "place", "semi")["after"]
        places = pl.concat([replayed.filter(replayed > 0) - 1, crossed, self._awaited["after"], self._last["place"]])
        places = pl.concat([places, replayed]).unique()
        return {-1: 0} | dict(zip(places.to_list(), self._graph.work["end_ns"][places].to_list(), strict=True))

    def _epoch(self, times: pl.Series) -> pl.Series:
        """How many waits have returned by each time. Between two of them, the host's clock is only shifted."""
        return self._waits["end_ns"].search_sorted(times, side="right")

    def _lengths(self, marks: pl.Series, ends: pl.Series) -> pl.Series:
        finished = self._last.with_columns(end=ends).group_by("mark").agg(pl.max("end"))
        done = pl.select(pl.max_horizontal(marks, self._held_until).cast(pl.Float64)).to_series().clone()
        done.scatter(finished["mark"], finished.select(pl.max_horizontal("end", done[finished["mark"]])).to_series())
        return done.diff(len(done) // 2).tail(len(done) // 2)

    def measured_lengths(self) -> pl.Series:
        marks = self._marks if len(self._graph.lane.threads) else self._marks.clip(upper_bound=self._since)
        return self._lengths(marks, self._graph.work["end_ns"][self._last["place"]])

    def lengths(self, change: Change) -> pl.Series:
        def on_host(times: pl.Series) -> pl.Series:
            if self._graph.lane.threads.is_empty():  # a file of kernels has no host to wait for
                return times.clip(upper_bound=self._since).cast(pl.Float64)
            if change.host is None:
                return times.cast(pl.Float64)
            covered = change.host.before(times) - change.host.before(pl.Series([self._since]))[0]
            return pl.select(times - pl.lit(covered).clip(0) * (1 - 1 / change.factor)).to_series()

        work, every = self._work, self._graph.work
        delay, start, previous = pl.col("start_ns") - pl.col("ready_ns"), pl.col("start_ns"), pl.col("previous_ns")
        chosen = change.work if isinstance(change.work, bool) else change.work[work["id"]]
        scale = 0 if change.has_free_work else pl.when(chosen).then(1 / change.factor).otherwise(1.0)
        past = (self._since - start).clip(0)
        in_order = pl.col("bound_to") == pl.col("place") - 1
        steps = work.select(
            "place",
            gap=pl.when(in_order).then(delay).otherwise((start - previous).clip(0, _HANDOVER_NS)).fill_null(_NEVER),
            launch=on_host(work["launched_ns"]) + work.select(delay * pl.col("bound_to").is_null()).to_series(),
            epoch="epoch",
            length=past + (pl.col("end_ns") - start - past) * scale,
        )
        crossings: dict[int, list[tuple[int, int]]] = {}
        edges = self._graph.crossings.join(work.select("place", "bound_to", delay=delay), "place")
        for place, after, bound_to, own_delay in edges.iter_rows():
            crossings.setdefault(place, []).append((after, own_delay * (after == bound_to)))

        ends = dict(self._measured_ends)
        shifts = [0.0]
        upcoming = zip(*(column.to_list() for column in steps), strict=True)
        lengths = (every["end_ns"] - every["start_ns"]).cast(pl.Float64).scatter(steps["place"], steps["length"])

        def run_work(count: int | None) -> None:
            for place, gap, launch, epoch, length in islice(upcoming, count):
                begin, launched = ends[place - 1] + gap, launch + shifts[epoch]
                if launched > begin:
                    begin = launched
                if place in crossings:
                    begin = max(begin, *(ends[after] + own for after, own in crossings[place]))
                ends[place] = begin + length

        waits, done = self._waits, 0
        called, ready, returned = (on_host(waits[name]) for name in ("start_ns", "ready_ns", "end_ns"))
        skew = (waits["end_ns"] - waits["ready_ns"]).cast(pl.Float64)
        tail = (returned - ready).zip_with(skew >= 0, skew)
        awaited: dict[int, list[tuple[int, float]]] = {}
        edges = self._awaited.join(waits.select("wait", "bound_to", "span", tail=tail), "wait")
        if change.unblocked is not None:
            edges = edges.filter(~pl.col("span").is_in(change.unblocked.implode()).fill_null(False))
        binds = pl.col("after").eq_missing(pl.col("bound_to"))
        extra = binds * pl.col("tail") - pl.col("at_start") * lengths[edges["after"]]
        for wait, after, own in edges.select("wait", "after", extra.alias("extra")).iter_rows():
            awaited.setdefault(wait, []).append((after, own))
        alone = called + tail * waits["bound_to"].is_null()
        for wait, count, own, end in zip(waits["wait"], self._work_before, alone, returned, strict=True):
            checkpoint()
            run_work(count - done)
            done = count
            shifts.append(max([own + shifts[-1], *(ends[after] + own for after, own in awaited.get(wait, ()))]) - end)
        run_work(None)
        marks = on_host(self._marks) + pl.Series(shifts)[self._epoch(self._marks)]
        return self._lengths(marks, pl.Series([ends[place] for place in self._last["place"]], dtype=pl.Float64))
