"""Events laid out in tracks for a timeline, and binned by screen column.

All tracks share one sorted key, track * stride + start. Drawing is then a binary search per cell, so it
costs the same for any number of events.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import polars as pl

from proftui.analysis.core import number
from proftui.parsers.model.polars_utils import END, rows_where
from proftui.work_kinds import WorkKind

Source = Literal["run", "work", "span", "rank"]


class Track(NamedTuple):
    label: str
    source: Source
    first: int
    stop: int
    """Its events' indices, as a range."""
    place: int = 0
    """Tracks are shown by this, and then by their numbers."""
    depth: int = 0
    """In its thread's call stack."""


class Slice(NamedTuple):
    """One event. `id` is its index among all the timeline's."""

    id: int
    track: int
    row: int
    """In its track's source."""
    start_ns: int
    end_ns: int
    name: str
    kind: WorkKind


class Cell(NamedTuple):
    id: int | None
    """The event at the cell's middle, or else any that touches it."""
    name: str | None
    kind: WorkKind | None
    dur_ns: int | None
    filled: float
    """The share of the cell that its track's events cover."""
    is_match: bool


class Tracks:
    """A subclass adds its events, and then calls `_index`."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._styles = pl.DataFrame(schema={"name": pl.String, "kind": pl.String})

    def _index(self, events: Sequence[pl.DataFrame], end_ns: int) -> None:
        self._events, self.end_ns = pl.concat(events, rechunk=True), max(end_ns, 1)
        self._stride = self.end_ns + 2
        self._wide = pl.Int64 if self._stride * (len(self.tracks) + 1) < 1 << 62 else pl.Int128
        self._keys = self._events["track"].cast(self._wide) * self._stride + self._events["start_ns"]
        self._time_before = _sums_before(self._events["end_ns"] - self._events["start_ns"])

    def _add(
        self, events: pl.DataFrame, styles: pl.DataFrame, *by: str, in_order: bool = False
    ) -> tuple[pl.DataFrame, list[tuple[Any, ...]]]:
        """Sort `events` into one track per value of the columns `by`. Return them, and each track's values and size.

        Events are `in_order` if those of any one track come by their starts already.
        """
        events = events.select(*by, "row", "style", "start_ns", "dur_ns").drop_nulls("start_ns")
        order = [*by] if in_order else [*by, "start_ns"]
        events = events.sort(order, maintain_order=True)
        tracks = events.group_by(*by, maintain_order=True).len().rows()
        track = pl.struct(*by).rle_id().cast(pl.UInt32) + len(self.tracks)
        style = pl.col("style").cast(pl.UInt32) + len(self._styles)
        self._styles = pl.concat([self._styles, styles.cast(pl.String)], rechunk=True)
        return events.select("row", "start_ns", style, track=track, end_ns=END), tracks

    def _open_track(self, label: str, source: Source, size: int, place: int = 0, depth: int = 0) -> None:
        first = self.tracks[-1].stop if self.tracks else 0
        self.tracks.append(Track(label, source, first, first + size, place, depth))

    def slice_at(self, index: int) -> Slice:
        row, start, style, track, end = self._events.row(index)
        return Slice(index, track, row, start, end, *self._styles.row(style))

    def longest(self, indices: pl.Series | None, source: Source) -> Slice | None:
        """The longest of these events, from `source` if there is any."""
        events = self._events.with_row_index("index")
        events = events if indices is None else events[indices]
        wanted = pl.Series([track.source == source for track in self.tracks], dtype=pl.Boolean)[events["track"]]
        events = events.filter(wanted) if wanted.any() else events
        best = (events["end_ns"] - events["start_ns"]).arg_max()
        return None if best is None else self.slice_at(events["index"][best])

    def nearest(self, track: int, time_ns: int) -> Slice:
        own = self.tracks[track]
        after = int(self._keys.search_sorted(track * self._stride + min(max(time_ns, 0), self.end_ns), side="right"))
        events = [self.slice_at(index) for index in (after - 1, after) if own.first <= index < own.stop]
        return min(events, key=lambda event: max(event.start_ns - time_ns, time_ns - event.end_ns))

    def following(self, event: Slice, indices: pl.Series, step: int) -> Slice | None:
        """The next of `indices` in time after `event` (or before it), among events of its own source."""
        tracks = [track for track in self.tracks if track.source == self.tracks[event.track].source]
        own = indices.filter((indices >= tracks[0].first) & (indices < tracks[-1].stop))
        own = own if len(own) else indices
        distance = (self._events["start_ns"][own] - event.start_ns) * step
        ahead = (distance > 0) | ((distance == 0) & ((own.cast(pl.Int64) - event.id) * step > 0))
        best = distance.filter(ahead).arg_min()
        return None if best is None else self.slice_at(own.filter(ahead)[best])

    def cells(
        self, tracks: Sequence[int], window: tuple[int, int], columns: int, matches: pl.Series | None
    ) -> list[list[Cell]]:
        if not tracks or columns < 1:
            return []
        start, end = window
        edges = [min(max(start + (end - start) * index // columns, 0), self.end_ns + 1) for index in range(columns + 1)]
        grid = pl.DataFrame({"track": list(tracks)}).join(
            pl.DataFrame({"left": edges[:-1], "right": edges[1:]}), how="cross", maintain_order="left_right"
        )
        base, middle = grid["track"].cast(self._wide) * self._stride, (grid["left"] + grid["right"]) // 2
        first, past_middle, stop = (
            self._keys.search_sorted(base + time).cast(pl.Int64) for time in (grid["left"], middle + 1, grid["right"])
        )

        def reaching(index: pl.Series, time: pl.Series) -> pl.Series:
            event = self._events.select("track", "end_ns")[index.clip(0)]
            return (index >= 0) & (event["track"] == grid["track"]) & (event["end_ns"] > time)

        at_middle = reaching(past_middle - 1, middle)
        index = pl.select(
            pl.when(at_middle)
            .then(past_middle - 1)
            .when(stop > first)
            .then(first)
            .when(reaching(first - 1, grid["left"]))
            .then(first - 1)
        ).to_series()

        def overhang(index: pl.Series, time: pl.Series) -> pl.Series:
            return (self._events["end_ns"][index.clip(0)] - time) * reaching(index, time)

        busy = self._time_before[stop] - self._time_before[first]
        busy += overhang(first - 1, grid["left"]) - overhang(stop - 1, grid["right"])
        filled = (busy / (grid["right"] - grid["left"]).clip(1)).clip(0, 1)
        is_match = index.is_not_null()
        if matches is not None:
            # A matching event shows however short it is, so it takes the cell from one that is not.
            is_match = self._first_from(matches, index.fill_null(0)).eq_missing(index)
            begins = self._first_from(matches, first)
            takes_over = ~is_match & (begins < stop)
            index, is_match = begins.zip_with(takes_over, index), is_match | takes_over
        # polars cannot index by signed integers that are all null, as they are where no cell has an event.
        events = self._events[index.cast(pl.UInt32)]
        fields = (index, *self._styles[events["style"]], events["end_ns"] - events["start_ns"], filled, is_match)
        flat = list(map(Cell, *(column.to_list() for column in fields)))
        return [flat[row : row + columns] for row in range(0, len(flat), columns)]

    def _first_from(self, matches: pl.Series, indices: pl.Series) -> pl.Series:
        """The first matching index at or after each of `indices`, or else the end. It copies nothing of `matches`."""
        at = matches.search_sorted(indices.cast(matches.dtype))
        at = at.scatter(rows_where(at == len(matches)), None)
        return matches[at].cast(pl.Int64).fill_null(len(self._events))


class RankLanes(Tracks):
    """A track for each `rank` in one run. A piece's `style` is a place in `kinds`, and its row is its rank."""

    def __init__(self, pieces: pl.DataFrame, kinds: Mapping[str, WorkKind], run: int | None) -> None:
        super().__init__()
        self.run = run
        pieces = pieces.with_columns(pl.col("start_ns") - pl.min("start_ns"), row="rank")
        events, tracks = self._add(pieces, pl.DataFrame({"name": [*kinds], "kind": [*kinds.values()]}), "rank")
        for rank, size in tracks:
            self._open_track(f"rank {rank}", "rank", size)
        self._index([events], int(number(events["end_ns"].max())))

    def longest_of(self, rank: int | None) -> Slice | None:
        """The longest piece of this rank; or of any, if it has none."""
        own = rows_where(self._events["row"].eq_missing(rank))
        return self.longest(own if len(own) else None, "rank")

    def times_of(self, track: int) -> dict[str, int]:
        own = self._events.filter(track=track).group_by("style").agg((pl.col("end_ns") - pl.col("start_ns")).sum())
        return {self._styles["name"][style]: time for style, time in own.sort("style", descending=True).rows()}


def _sums_before(values: pl.Series) -> pl.Series:
    return pl.Series([0], dtype=pl.Int64).append(values.cum_sum()).rechunk()
