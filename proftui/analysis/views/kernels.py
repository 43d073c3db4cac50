"""Device work by name and by group."""

import polars as pl

from proftui.analysis.numbers import percent, us
from proftui.analysis.profile import Profile
from proftui.analysis.query import equals
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.statistics import COUNT, describe, distribution
from proftui.analysis.view import Drill, Row, View


def _kernels(profile: Profile, request: Request) -> pl.DataFrame:
    selection, moved = Selection(profile, request), pl.col("bytes").is_not_null() & (pl.col("dur_ns") > 0)
    table = selection.work.group_by("kernel").agg(
        *distribution("dur_ns"),
        gb_per_s=pl.col("bytes").filter(moved).sum() / pl.col("dur_ns").filter(moved).sum(),
    )
    table = table.sort("kernel")
    return table.select(
        *profile.kernels.select("name", "short_name", "group")[table["kernel"]],
        "count",
        us("sum_ns").alias("total_us"),
        percent("sum_ns", selection.work_total_ns),
        *describe(),
        pl.col("gb_per_s").fill_nan(None),
        _label=profile.kernels["label"][table["kernel"]],
    )


def _groups(profile: Profile, request: Request) -> pl.DataFrame:
    selection = Selection(profile, request)
    kernels = selection.work.group_by("kernel").agg(COUNT, pl.col("dur_ns").sum())
    groups = kernels.group_by(profile.kernels["group"][kernels["kernel"]]).agg(
        pl.len().alias("kernels"), pl.col("count", "dur_ns").sum()
    )
    return groups.sort("group").select(
        "group",
        "kernels",
        "count",
        us("dur_ns").alias("total_us"),
        percent("dur_ns", selection.work_total_ns),
    )


def lacks_work(profile: Profile) -> str | None:
    return None if profile.has_work else profile.lacking("work", "this trace has no kernels")


def kernel_clause(kernels: pl.DataFrame, row: Row) -> str:
    """By the short name where that is enough, so that the query stays readable."""
    short = row["short_name"]
    is_enough = ((kernels["short_name"] == short) | (kernels["name"] == short)).sum() == 1
    return equals("k", [short if is_enough else row["name"]])


def _kernel_to_launchers(profile: Profile, row: Row) -> Drill:
    view = "step" if profile.only_kernels else "node"
    return Drill(view, kernel_clause(profile.kernels, row), row["short_name"] or row["name"])


KERNEL = View(
    "kernel",
    "kernels, copies and memsets by name",
    _kernels,
    screen=("short_name", "total_us", "percent", "count", "group", "mean_us", "p95_us", "gb_per_s", "p50_us", "max_us"),
    order="total_us",
    summed=("count", "total_us", "percent"),
    lacks=lacks_work,
    drill=_kernel_to_launchers,
)
GROUP: View[Profile] = View(
    "group",
    "kernels by what they do",
    _groups,
    screen=("group", "total_us", "percent", "count", "kernels"),
    order="total_us",
    summed=("kernels", "count", "total_us", "percent"),
    lacks=lacks_work,
    drill=lambda _, row: Drill("kernel", equals("g", [row["group"]]), row["group"]),
)
