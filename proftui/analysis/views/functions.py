"""Python functions, whatever called them."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.call_paths import call_paths, rows_of_callers
from proftui.analysis.query import Selection, equals
from proftui.analysis.tables import Drill, TraceView
from proftui.analysis.views import columns as c
from proftui.parsers.model import Kind
from proftui.parsers.model.tree import find_ancestor


def _functions(selection: Selection) -> pl.DataFrame:
    paths = call_paths(selection)
    callers = rows_of_callers(paths)
    # A function that calls itself, however indirectly, has its total once.
    names, is_counted = paths["name"].hash(), paths["count"] > 0
    outer = find_ancestor(callers, callers, lambda above, asked: (names[above] == names[asked]) & is_counted[above])
    is_wanted = pl.col("kind") == Kind.PYTHON.value, pl.col("count") > 0, ~pl.col("is_idle")
    rows = paths.with_columns(is_outermost=outer.is_null()).filter(is_wanted).group_by("name")
    totals = pl.col("total_ns", "device_total_ns").filter("is_outermost").sum()
    return (
        rows.agg(pl.sum("count", "self_ns"), totals)
        .sort("name")
        .select(
            *("name", "count", us("total_ns").alias("total_us"), us("self_ns").alias("self_us")),
            percent("self_ns", total(call_paths(selection.scope).filter(is_idle=False)["self_ns"])),
            device_total_us=pl.when(selection.profile.has_device_time).then(us("device_total_ns")),
        )
    )


def _lacks_functions(profile: Profile) -> str | None:
    has_functions = (profile.ops["kind"] == Kind.PYTHON.value).any()
    return None if has_functions else profile.lacking("modules", "this trace has no Python frames")


FUNCTION = TraceView(
    "function",
    "Python functions, by their own time",
    (c.NAME, c.COUNT, replace(c.NESTED_TOTAL, repeats=None), c.SELF, c.DEVICE_TOTAL, c.PERCENT),
    screen=("name", "self_us", "percent", "count", "total_us", "device_total_us"),
    order="self_us",
    has_events=True,
    build=_functions,
    unavailable=_lacks_functions,
    drill=lambda _, row: Drill("tree", equals("n", row["name"]), row["name"], measure="total", focus=row["name"]),
)
