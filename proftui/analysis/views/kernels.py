"""Device work by name and by group."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, percent, us
from proftui.analysis.kernels.labels import labels
from proftui.analysis.metrics.events import Events, factorize_keys, work_events
from proftui.analysis.metrics.statistics import COUNT, describe, distribution
from proftui.analysis.query import Request, Selection, equals
from proftui.analysis.tables import Additive, Column, Drill, Look, Row, Rows, Section, TraceView, label_column
from proftui.analysis.views import columns as c
from proftui.parsers.model.polars_utils import has_values

_RATE = (pl.col("_bytes").sum() / pl.col("_moving_ns").sum()).fill_nan(None)


def _kernels(selection: Selection) -> pl.DataFrame:
    moved = pl.col("bytes").is_not_null() & (pl.col("dur_ns") > 0)
    sums = {"_bytes": pl.col("bytes").filter(moved).sum(), "_moving_ns": pl.col("dur_ns").filter(moved).sum()}
    table = selection.work.group_by("kernel").agg(*distribution("dur_ns"), **sums).sort("kernel")
    return table.select(
        *selection.profile.kernels.select("name", "short_name", "group", _label="label")[table["kernel"]],
        pl.col("count", *sums),
        *describe(),
        percent("sum_ns", selection.work_total_ns),
        total_us=us("sum_ns"),
        gb_per_s=(pl.col("_bytes") / pl.col("_moving_ns")).fill_nan(None),
    )


def _groups(selection: Selection) -> pl.DataFrame:
    kernels = selection.work.group_by("kernel").agg(COUNT, pl.col("dur_ns").sum())
    kernels = kernels.hstack(selection.profile.kernels.select("group", _names="name")[kernels["kernel"]])
    groups = kernels.group_by("group").agg("_names", pl.col("count", "dur_ns").sum(), kernels=pl.len()).sort("group")
    return groups.select(pl.exclude("dur_ns"), percent("dur_ns", selection.work_total_ns), total_us=us("dur_ns"))


def _operator_events(selection: Selection, keys: Sequence[str]) -> Events:
    """The operators' own times: on the device where timers measured that, and else on the host."""
    profile = selection.profile
    calls = selection.calls("op", "run", "calls", "device_ns" if profile.has_device_time else "self_ns")
    calls = calls.rename({calls.columns[-1]: "value_ns"}).filter(profile.op_groups.is_not_null()[calls["op"]])
    key, distinct = factorize_keys(profile.op_groups.to_frame(), keys)
    return Events(calls.with_columns(key=key[calls["op"]]), distinct)


def _operator_groups(selection: Selection) -> pl.DataFrame:
    profile, (calls, _) = selection.profile, _operator_events(selection, ())
    used = calls.group_by("op").agg(COUNT, pl.col("value_ns").sum())
    used = used.with_columns(profile.op_groups[used["op"]], _names=profile.ops["op_type"][used["op"]])
    groups = used.group_by("group").agg(pl.col("_names").unique(), pl.col("count", "value_ns").sum()).sort("group")
    whole = Selection(profile, Request(selection.query)).host_total_ns
    kernels = pl.col("_names").list.len()
    return groups.select(pl.exclude("value_ns"), percent("value_ns", whole), total_us=us("value_ns"), kernels=kernels)


def _relabel(rows: pl.DataFrame) -> pl.DataFrame:
    found = labels(rows["name"].to_list(), rows["short_name"].to_list())
    return rows.with_columns(_label=pl.Series(found, dtype=pl.String))


def lacks_work(profile: Profile) -> str | None:
    return None if profile.has_work else profile.lacking("work", "this trace has no kernels")


def _kernel_to_launchers(profile: Profile, row: Row) -> Drill:
    """Select the kernel by its short name where that is enough, so that the query stays readable."""
    short, kernels = row["short_name"], profile.kernels
    is_enough = ((kernels["short_name"] == short) | (kernels["name"] == short)).sum() == 1
    return Drill("step" if profile.only_kernels else "node", equals("k", short if is_enough else row["name"]), short)


_GROUP = label_column("group", look=Look.GROUP)
KERNEL = TraceView(
    "kernel",
    "kernels, copies and memsets by name",
    (
        *(replace(c.NAME, details_only=True), label_column("short_name", "Kernel", label="_label"), _GROUP),
        *(c.COUNT, c.TOTAL, c.PERCENT, *c.DISTRIBUTION, *c.SPREAD),
        Column("gb_per_s", "GB/s", section=Section.DETAIL, decimals=2, over_ranks=_RATE),
        *c.CHANGE,
    ),
    screen=("short_name", "total_us", "percent", "count", "mean_us", "group", "p95_us", "gb_per_s", "p50_us", "max_us"),
    essential=5,
    order="total_us",
    rows_are=Rows.WORK,
    build=_kernels,
    unavailable=lacks_work,
    drill=_kernel_to_launchers,
    additive=Additive(
        ("name", "short_name", "group"),
        work_events,
        lambda row: equals("k", row["name"]),
        is_portable=False,
        relabel=_relabel,
    ),
)
GROUP = TraceView(
    "group",
    "kernels by what they do",
    (
        *(_GROUP, Column("kernels", additive=True, over_ranks=pl.col("_names").explode().n_unique())),
        *(c.COUNT, c.TOTAL, c.PERCENT, *c.SPREAD, *c.CHANGE),
    ),
    screen=("group", "total_us", "percent", "count", "kernels"),
    order="total_us",
    rows_are=Rows.WORK,
    build=_groups,
    unavailable=lacks_work,
    drill=lambda _, row: Drill("kernel", equals("g", row["group"]), row["group"]),
    additive=Additive(("group",), work_events, lambda row: equals("g", row["group"]), below="kernel"),
    variant=lambda profile: None if profile.has_work else OPERATOR_GROUP,
)
OPERATOR_GROUP: TraceView = replace(
    GROUP,
    description="operators by what they do",
    columns=[replace(each, heading="Types") if each.name == "kernels" else each for each in GROUP.columns],
    rows_are=Rows.SPANS,
    build=_operator_groups,
    unavailable=lambda profile: None if has_values(profile.op_groups) else lacks_work(profile),
    drill=lambda _, row: Drill("type", equals("g", row["group"]), row["group"]),
    additive=Additive(("group",), _operator_events, lambda row: equals("g", row["group"]), below="type"),
)
