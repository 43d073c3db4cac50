"""Finds which span lies inside which, and walks that tree, without a Python loop per span."""

from collections.abc import Callable

import polars as pl

from proftui.errors import InputError
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.model.polars_utils import as_of, has_values, is_outermost, nulls, row_numbers, rows_where

MAX_DEPTH = 5000


class TooDeepError(InputError):
    def __init__(
        self, message: str = f"events nest over {MAX_DEPTH} deep, which no program does; check the file"
    ) -> None:
        super().__init__(message)


def in_nesting_order(spans: pl.DataFrame, *, truncated: bool = False, children_first: bool = False) -> pl.DataFrame:
    spans = spans.rechunk()
    order = nesting_order(spans, truncated=truncated, children_first=children_first)
    return spans if order.is_sorted() else spans[order]


def nesting_order(spans: pl.DataFrame, *, truncated: bool = False, children_first: bool = False) -> pl.Series:
    """List the rows by thread and start, with parents before their children.

    With `truncated` times, a span of no length is the earlier sibling of one that starts with it.
    Of two equal spans the first is the parent, unless `children_first`.
    """
    starts = spans.select(_on_one_clock(spans)).to_series()
    order = starts.arg_sort()
    # One key is much quicker to sort by than three, and few spans start together.
    starts = starts[order]
    if len(before := rows_where(starts[1:] == starts[:-1])):
        ties = pl.concat([before, before + 1]).unique().sort()
        tied = pl.DataFrame({"row": order[ties], "start": starts[ties], "length": -spans["dur_ns"][order[ties]]})
        length = pl.when(pl.col("length") < 0).then("length") if truncated else pl.col("length")
        order.scatter(ties, tied.sort("start", length, "row", descending=[False, False, children_first])["row"])
    return order


def _on_one_clock(spans: pl.DataFrame) -> pl.Expr:
    """Starts, with the threads laid end to end."""
    threads, latest, longest = (int(str(spans[name].max() or 0)) for name in ("thread", "start_ns", "dur_ns"))
    stride = latest + longest + 2
    wide = pl.Int64 if (threads + 1) * stride < 1 << 62 else pl.Int128
    return pl.col("thread").cast(wide) * stride + pl.col("start_ns") if threads else pl.col("start_ns")


def find_parents(spans: pl.DataFrame, slack_ns: int = 0) -> pl.Series:
    """Each span's parent: the nearest earlier span of its thread that lasts until it ends, less `slack_ns`.

    This equals the stack that torch's `key_averages()` uses, so spans that cross do not nest. Every span
    first guesses its predecessor, and on a miss takes over that one's guess, which doubles the stride.
    """
    start, dur = _on_one_clock(spans), pl.col("dur_ns")
    ends = spans.select(start + dur).to_series()
    needs = spans.select(start + (dur - slack_ns).clip(lower_bound=1)).to_series()
    enclosed = (ends.cum_max().shift() >= needs).fill_null(False)
    rows = rows_where(enclosed)
    guesses, needs = rows - 1, needs.filter(enclosed)
    parents = nulls(len(spans)).scatter(rows, guesses)
    for _ in range(MAX_DEPTH):
        missed = ends[guesses] < needs
        if not missed.any():
            _check_depth(ends, parents)
            return parents.alias("parent")
        rows, needs, guesses = (rows.filter(missed), needs.filter(missed), parents[guesses.filter(missed)])
        parents.scatter(rows, guesses)
    raise TooDeepError


def _check_depth(ends: pl.Series, parents: pl.Series) -> None:
    """Depths are costly, so they are counted only if many spans each outlast one that begins many rows later."""
    half = MAX_DEPTH // 2
    if len(ends) > MAX_DEPTH and (ends[:-half] >= ends[half:]).sum() >= half:
        depths = sum_over_ancestors(parents, pl.ones(len(parents), pl.UInt32, eager=True))
        if (depths > MAX_DEPTH).any():
            raise TooDeepError


def find_ancestor(
    parents: pl.Series, starts: pl.Series, accept: Callable[[pl.Series, pl.Series], pl.Series]
) -> pl.Series:
    """Find, for each of `starts`, the nearest span at or above it that `accept` takes, or null.

    `accept` is given the spans reached, and which of the `starts` each was reached from.
    """
    found, places, reached = nulls(len(starts)), row_numbers(len(starts)), starts
    while has_values(reached):
        checkpoint()
        if reached.has_nulls():
            alive = reached.is_not_null()
            places, reached = places.filter(alive), reached.filter(alive)
        taken = accept(reached, places)
        found.scatter(places.filter(taken), reached.filter(taken))
        places, reached = places.filter(~taken), parents[reached.filter(~taken)]
    return found


def innermost_at(spans: pl.DataFrame, moments: pl.DataFrame) -> pl.Series:
    """For each moment (`thread`, `start_ns`), the innermost of the nested `spans` that holds it, or null."""
    starts = last_started(spans, moments)
    ends, times = spans["start_ns"] + spans["dur_ns"], moments["start_ns"]
    return find_ancestor(spans["parent"], starts, lambda reached, places: ends[reached] >= times[places])


def last_started(spans: pl.DataFrame, moments: pl.DataFrame) -> pl.Series:
    """For each moment, the last span of its thread that has begun by then, or null."""
    if spans["start_ns"].has_nulls() or spans["thread"].has_nulls() or spans.is_empty():
        return as_of(moments, spans, "thread")
    latest = int(str(spans["start_ns"].max()))
    clock = _on_one_clock(spans)
    asked = moments.select("thread", pl.col("start_ns").clip(-1, latest)).select(clock).to_series()
    rows = nulls(1).append(row_numbers(len(spans))).rechunk()
    found = rows[spans.select(clock).to_series().search_sorted(asked.fill_null(-1), side="right")]
    return pl.select(pl.when(spans["thread"][found] == moments["thread"]).then(found)).to_series()


def nested(events: pl.DataFrame) -> pl.DataFrame:
    """Sort events into nesting order, and give each its `parent`."""
    events = in_nesting_order(events)
    return events.with_columns(find_parents(events))


def inherit(parents: pl.Series, values: pl.Series) -> pl.Series:
    """For each span, its own value, or else that of its nearest ancestor that has one."""
    while has_values(parents) and values.has_nulls():
        checkpoint()
        values, parents = values.fill_null(values[parents]), parents[parents]
    return values


def sum_over_ancestors(parents: pl.Series, values: pl.Series) -> pl.Series:
    """For each span, the sum of `values` over it and its ancestors, in log(depth) rounds."""
    while has_values(parents):
        checkpoint()
        values = values + values[parents].fill_null(0)
        parents = parents[parents]
    return values


def outermost_calls(events: pl.DataFrame, wanted: pl.Series, names: pl.Series) -> pl.DataFrame:
    """List the events of the wanted ops with their names, less those that lie inside another on their thread."""
    found = events.filter(wanted[events["op"]]).drop_nulls("start_ns").sort("start_ns", -pl.col("dur_ns"))
    found = found.filter(is_outermost("thread"))
    return found.with_columns(name=names[found["op"]])
