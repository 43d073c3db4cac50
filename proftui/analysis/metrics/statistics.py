"""Counts, sums and percentiles of the selected executions, by type, node or provider."""

import polars as pl

from proftui.analysis.core import percent, us
from proftui.analysis.query import VALUE_COLUMNS, Selection, cached
from proftui.analysis.query.keys import OP_KEYS
from proftui.parsers.model.polars_utils import rows_where
from proftui.parsers.model.tree import find_ancestor


def _sum_of_counts(counts: pl.Expr) -> pl.Expr:
    """Sum 32-bit counts. A plain sum could overflow, and a cast would copy the whole column at the peak of memory."""
    return (counts.mean() * counts.count()).round().cast(pl.Int64).fill_null(0)


COUNT = _sum_of_counts(pl.col("calls")).alias("count")


def distribution(value: str) -> list[pl.Expr]:
    """Aggregations for `describe`."""
    return [
        COUNT,
        pl.col("calls").max().alias("most_calls"),
        _sum_of_counts(pl.col("calls") * pl.col(value).is_not_null()).alias("timed_calls"),
        pl.col(value).median().alias("p50_ns"),
        pl.col(value).quantile(0.95, "linear").alias("p95_ns"),
        pl.col(value).max().alias("max_ns"),
        pl.col(value).sum().alias("sum_ns"),
    ]


def describe() -> list[pl.Expr]:
    """Give the mean and percentiles. The latter are null where an event is itself a sum of many calls."""
    known, is_single = pl.col("max_ns").is_not_null(), pl.col("most_calls") == 1
    return [
        pl.when(known).then(us(pl.col("sum_ns") / pl.col("timed_calls"))).alias("mean_us"),
        pl.when(known).then("sum_ns").alias("_sum_ns"),
        *(pl.when(is_single).then(us(f"{name}_ns")).alias(f"{name}_us") for name in ("p50", "p95", "max")),
    ]


def statistics(selection: Selection, key: str) -> pl.DataFrame:
    """Aggregate the selected executions by `key`, a column of the ops, in order of self time."""
    profile, picked = selection.profile, selection.op_mask
    if picked is not None:
        keys = profile.ops[key]
        kept = keys.filter(picked).unique().implode()
        if not keys.filter(~picked).is_in(kept).any():  # whole rows come or go, so filter the table we have
            table = statistics(selection.of(selection.query.without(*OP_KEYS)), key)
            return table.filter(table[key].is_in(kept))
    return _statistics(selection, key)


@cached
def _statistics(selection: Selection, key: str) -> pl.DataFrame:
    # The calls have no name, so that they are freed before anything else is copied.
    table = (
        counted_once(selection, selection.profile.ops[key], "calls", "self_ns", "device_ns", "value_ns")
        .group_by(key)
        .agg(
            pl.col("op").first(),
            *distribution("value_ns"),
            *(pl.col(column).sum() for column in ("dur_ns", "self_ns", "device_ns", "device_total_ns")),
            on_host=pl.col("self_ns").count() > 0,
        )
    )
    host, device = pl.when("on_host"), pl.when(selection.profile.has_device_time)
    share = VALUE_COLUMNS[selection.measure]
    return table.sort("self_ns", key, descending=[True, False]).select(
        key,
        "op",
        "count",
        host.then(us("dur_ns")).alias("total_us"),
        host.then(us("self_ns")).alias("self_us"),
        device.then(us("device_ns")).alias("device_us"),
        device.then(us("device_total_ns")).alias("device_total_us"),
        pl.when(pl.col("max_ns").is_not_null()).then(percent(share, selection.host_total_ns)).alias("percent"),
        *describe(),
    )


def counted_once(selection: Selection, key_of_op: pl.Series, *columns: str, any_type: bool = False) -> pl.DataFrame:
    """Return the selected executions with their key, and `dur_ns` and `device_total_ns` fit to be summed by it.

    Those two are 0 for a span inside another that is selected and has the same key. Spans with one key
    are taken to have one type, unless `any_type`.
    """
    profile, selected = selection.profile, selection.executions
    ops, parents = profile.spans["op"], profile.spans["parent"]
    callers = profile.callers if profile.has_device_time else parents
    rows = rows_where(selected & callers.is_not_null()) if any_type else profile.recursive
    calls = selection.calls(*dict.fromkeys(("op", "dur_ns", "device_total_ns", *columns)))
    if len(rows := rows.filter(selected[rows])):
        own = key_of_op[ops[rows]]

        def is_alike(above: pl.Series, places: pl.Series) -> pl.Series:
            return selected[above] & key_of_op[ops[above]].eq_missing(own[places])

        outer, places = find_ancestor(callers, callers[rows], is_alike), rows_where(selected).search_sorted(rows)
        on_thread = profile.spans["thread"][outer] == profile.spans["thread"][rows]
        for name, is_nested in (("dur_ns", on_thread), ("device_total_ns", outer.is_not_null())):
            column = calls.drop_in_place(name)  # so that it is changed in place, and not copied
            calls = calls.hstack([column.scatter(places.filter(is_nested), 0)])
    return calls.hstack([key_of_op[calls["op"]]])
