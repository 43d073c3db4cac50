"""Sets of time intervals, in columns."""

import polars as pl

from proftui.parsers.model.polars_utils import END, nulls, row_numbers
from proftui.parsers.model.tree import find_ancestor, find_parents, in_nesting_order


class Coverage:
    """The union of some intervals, each a `start_ns` and a `dur_ns`."""

    def __init__(self, intervals: pl.DataFrame) -> None:
        intervals = intervals.select("start_ns", END).drop_nulls().sort("start_ns")
        start = pl.max_horizontal("start_ns", pl.col("end_ns").cum_max().shift())
        apart = intervals.select(start, dur_ns=pl.col("end_ns") - start).filter(pl.col("dur_ns") > 0)
        self._starts = apart["start_ns"]
        apart = apart.with_columns(before_ns=pl.col("dur_ns").cum_sum() - pl.col("dur_ns"))
        self._rows = pl.concat([pl.DataFrame([(0, 0, 0)], apart.schema, orient="row"), apart], rechunk=True)

    @property
    def intervals(self) -> pl.DataFrame:
        """In order, and none overlapping."""
        return self._rows.slice(1).select("start_ns", "dur_ns")

    def before(self, times: pl.Series) -> pl.Series:
        """How much is covered before each time."""
        last = self._rows[self._starts.search_sorted(times.fill_null(0), side="right")]
        inside = pl.min_horizontal("dur_ns", times - last["start_ns"]).clip(0)
        return last.select(pl.col("before_ns") + inside).to_series()

    def holds(self, times: pl.Series) -> pl.Series:
        ends = self._rows["start_ns"] + self._rows["dur_ns"]
        return times < ends[self._starts.search_sorted(times, side="right")]

    def intersection(self, other: "Coverage") -> pl.DataFrame:
        """Return the intervals that both cover."""
        both = pl.concat([self.intervals, other.intervals])
        edges = pl.concat([both["start_ns"], both["start_ns"] + both["dur_ns"]]).unique().sort()
        pieces = edges.to_frame("start_ns").with_columns(dur_ns=edges.diff().shift(-1))
        return pieces.filter(self.holds(edges) & other.holds(edges))

    def within(self, intervals: pl.DataFrame) -> pl.Series:
        """How much of each interval is covered."""
        return self.before(intervals["start_ns"] + intervals["dur_ns"]) - self.before(intervals["start_ns"])


def union_length(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """The length of the union of intervals that are sorted by start, as an aggregation."""
    return (end - pl.max_horizontal(start, end.cum_max().shift())).clip(lower_bound=0).sum()


def piece_at(starts: pl.Series, times: pl.Series) -> pl.Series:
    """The row of the last of the sorted `starts` at or before each time, or null."""
    rows = nulls(1).append(row_numbers(len(starts))).rechunk()
    return rows[starts.search_sorted(times, side="right")]


def cut(pieces: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """Cut pieces, each of which lasts until the next one's `start_ns`, at these sorted times too."""
    rows = piece_at(pieces["start_ns"], times)
    times = times.filter(rows.is_not_null())
    # Each time goes after the piece that it cuts, and after the times before it. That is quicker than a merge.
    places = rows.drop_nulls() + row_numbers(len(times)) + 1
    is_original = pl.ones(len(pieces) + len(times), pl.UInt32, eager=True).scatter(places, 0)
    rows = is_original.cum_sum() - 1
    starts = pieces["start_ns"][rows].scatter(places, times)
    has_length = starts.ne_missing(starts.shift(-1))
    return pieces.drop("start_ns")[rows.filter(has_length)].with_columns(start_ns=starts.filter(has_length))


def joined(pieces: pl.DataFrame) -> pl.DataFrame:
    """Join the pieces that follow one another without a break. The result has only `start_ns` and `dur_ns`."""
    starts = pieces["start_ns"]
    ends = starts + pieces["dur_ns"]
    is_first = starts.ne_missing(ends.shift())
    firsts = starts.filter(is_first)
    lasts = ends.filter(is_first.shift(-1, fill_value=True))
    return pl.DataFrame({"start_ns": firsts, "dur_ns": lasts - firsts})


def overlay(pieces: pl.DataFrame, is_open: pl.Expr, intervals: pl.DataFrame) -> pl.DataFrame:
    """Cut the open pieces at the intervals' edges. Add as `found` the `id` of the last to begin around each."""
    intervals = intervals.select("id", "start_ns", "dur_ns").filter(pl.col("dur_ns") > 0)
    opened = pieces.select(is_open).to_series()
    if len(intervals) and opened.any():  # most calls and frames lie in pieces that already have an owner
        count = pl.Series([0], dtype=pl.UInt32).append(opened.cum_sum()).rechunk()
        first = pieces["start_ns"].search_sorted(intervals["start_ns"], side="right").clip(1) - 1
        stop = pieces["start_ns"].search_sorted(intervals["start_ns"] + intervals["dur_ns"])
        intervals = intervals.filter(count[stop] > count[first])
    if intervals.is_empty() or not opened.any():
        return pieces.with_columns(found=nulls(len(pieces)))
    intervals = in_nesting_order(intervals.with_columns(thread=pl.lit(0, pl.UInt32)))
    ends = intervals["start_ns"] + intervals["dur_ns"]
    edges = pl.concat([intervals["start_ns"], ends]).sort()
    pieces = cut(pieces, edges.filter(opened[piece_at(pieces["start_ns"], edges)]))
    times = pieces["start_ns"]
    last = pl.select(pl.when(pieces.select(is_open).to_series()).then(piece_at(intervals["start_ns"], times)))
    parents = find_parents(intervals)
    around = find_ancestor(parents, last.to_series(), lambda reached, asked: ends[reached] > times[asked])
    return pieces.with_columns(found=intervals["id"][around])
