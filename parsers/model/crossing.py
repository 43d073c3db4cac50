"""Ranges that cross other events, where a call stack would nest them.

A program may end a range in another function than the one that began it. Lightning and the Hugging Face Trainer
do so with PyTorch's step marks, and NVTX's start-end ranges may cross anything.
"""

import polars as pl

from proftui.parsers.model.polars_utils import END, row_numbers, rows_where, scatter_sum
from proftui.parsers.model.trace import Kind
from proftui.parsers.model.tree import innermost_at, last_started

_ROUNDING_NS = 1000  # older profilers write whole microseconds
_FEW_SPANS = 50_000


def crossing_annotations(spans: pl.DataFrame, ops: pl.DataFrame) -> pl.Series:
    """Return the rows of the annotations that cross an operator or another annotation."""
    is_annotation = ops["kind"] == Kind.ANNOTATION.value
    if not is_annotation.any() or spans["start_ns"].has_nulls():
        return row_numbers(0)
    if len(spans) < _FEW_SPANS and not _have_overlapping_siblings(spans):
        return row_numbers(0)
    rows = rows_where(is_annotation[spans["op"]])
    part = nesting_part(spans, rows, ops)
    is_cut = (part["start_ns"] != spans["start_ns"][rows]) | (part["dur_ns"] != spans["dur_ns"][rows])
    return rows.filter(is_cut)


def _have_overlapping_siblings(spans: pl.DataFrame) -> bool:
    """Tell whether any spans may cross. For a few spans, this is far quicker than finding which do."""
    earlier_end = END.cum_max().shift().over("thread", "parent")
    unmerged = spans.filter(spans["calls"] > 0)
    return bool(unmerged.select((pl.col("start_ns") + _ROUNDING_NS < earlier_end).any()).item())


def nesting_part(events: pl.DataFrame, rows: pl.Series, ops: pl.DataFrame, *, cuts_end: bool = True) -> pl.DataFrame:
    """Cut some of the nested events down to the part that crosses no other. Return `start_ns` and `dur_ns`."""
    own = events.select("thread", "start_ns", "dur_ns")[rows].with_columns(END, row=rows).with_row_index("place")
    own_end = pl.col("end_ns")
    other_start = pl.col("other_start_ns")
    other_end = pl.col("other_end_ns")

    just_before = own.select(pl.when(pl.col("row") > 0).then(pl.col("row") - 1)).to_series()
    earlier = _ancestors(events, ops, own, just_before, other_end < own_end - _ROUNDING_NS)
    cut = earlier.filter(other_end > pl.col("start_ns") + _ROUNDING_NS).group_by("place").agg(other_end.max())
    starts = own["start_ns"].clone().scatter(cut["place"], cut["other_end_ns"])

    ends = own["end_ns"].clone()
    if cuts_end:
        last_inside = last_started(events, own.select("thread", start_ns=own_end - _ROUNDING_NS - 1))
        later = _ancestors(events, ops, own, last_inside, other_start > pl.col("start_ns") + _ROUNDING_NS)
        cut = later.filter(other_end > own_end + _ROUNDING_NS).group_by("place").agg(other_start.min())
        ends.scatter(cut["place"], cut["other_start_ns"])
    return pl.DataFrame({"start_ns": starts, "dur_ns": (ends - starts).clip(0)})


def _ancestors(
    events: pl.DataFrame, ops: pl.DataFrame, own: pl.DataFrame, firsts: pl.Series, goes_on: pl.Expr
) -> pl.DataFrame:
    """Pair each of `own` with its first event and that one's ancestors, for as long as `goes_on` holds."""
    pairs: list[pl.DataFrame] = []
    columns = events.select("parent", other_op="op", other_thread="thread", other_start_ns="start_ns", length="dur_ns")
    is_on_thread = pl.col("other_thread") == pl.col("thread")
    reached = firsts
    while not pairs or len(reached):
        others = columns[reached]
        ends = (others["other_start_ns"] + others["length"]).alias("other_end_ns")
        pairs.append(own.hstack([*others, ends]).filter(goes_on, is_on_thread))
        own = pairs[-1].drop(*others.columns, ends.name)
        reached = pairs[-1]["parent"]
    found = pl.concat(pairs)
    # Runtime calls are timed by another clock, so they only seem to cross.
    return found.filter((ops["kind"] != Kind.RUNTIME.value)[found["other_op"]])


def own_times(spans: pl.DataFrame) -> pl.Series:
    """Give each instant to the last span to begin among those that are open, and sum that for each span."""
    edges = pl.concat([spans.select("thread", "start_ns"), spans.select("thread", start_ns=END)])
    edges = edges.unique().sort("thread", "start_ns")
    lengths = edges.select(pl.col("start_ns").diff().shift(-1).over("thread").fill_null(0)).to_series()
    # A span holds the instants before its end, and not the end itself.
    owners = innermost_at(spans.with_columns(pl.col("dur_ns") - 1), edges)
    return scatter_sum(len(spans), owners, lengths)
