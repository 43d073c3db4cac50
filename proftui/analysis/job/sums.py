"""Operators, kernels and groups summed over the ranks, with the spread between them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.job.reduction import RankTables
from proftui.analysis.matching import keep, kernel_mask, op_mask
from proftui.analysis.numbers import percent
from proftui.analysis.query import KERNEL_KEYS, equals
from proftui.analysis.request import Request
from proftui.analysis.single import VIEWS
from proftui.analysis.view import BY_MEASURE, Drill, Row, View

if TYPE_CHECKING:
    from proftui.analysis.job.ranks import Job

_SPREAD = ("spread_percent", "slowest_rank", "min_rank_us", "max_rank_us")
_TIMES = ("total_us", "self_us", "device_us", "device_total_us")
_NO_PERCENTILES = [pl.lit(None, pl.Float64).alias(name) for name in ("p50_us", "p95_us")]


def stacked(job: "Job", ranks: list[RankTables], view: str) -> pl.DataFrame:
    """These ranks' rows of one view, each with its `rank`."""
    tables = [each.views[view].with_columns(rank=pl.lit(each.rank, pl.Int64)) for each in ranks if view in each.views]
    if tables:
        return pl.concat(tables)
    any_rank = next(each for each in job.ranks if view in each.views)
    return stacked(job, [any_rank], view).clear()


def sums(*columns: str) -> list[pl.Expr]:
    """Aggregations that stay null where no rank has a value."""
    return [pl.when(pl.col(name).is_not_null().any()).then(pl.col(name).sum().round(3)) for name in columns]


def lacks_kernels(job: "Job") -> str | None:
    if any("kernel" in each.views for each in job.ranks):
        return None
    return f"no rank has kernels; {job.ranks[0].about.advice['work']}"


def _over_ranks(rows: pl.DataFrame, keys: list[str], time: str, ranks: int, *more: pl.Expr) -> pl.DataFrame:
    """`more` must sum the column `time`."""
    value = pl.col(time)
    table = rows.group_by(keys, maintain_order=True).agg(
        pl.col("count").sum(),
        *more,
        min_rank_us=pl.when(pl.len() < ranks, value.is_not_null().any()).then(0.0).otherwise(value.min()),
        max_rank_us=value.max(),
        slowest_rank=pl.col("rank").filter(value == value.max(), value > 0).min(),
    )
    spread = 100 * (pl.col("max_rank_us") - pl.col("min_rank_us")) * ranks / value
    return table.with_columns(spread_percent=pl.when(value > 0).then(spread))


def _types(job: "Job", request: Request) -> pl.DataFrame:
    # The rows can answer these by themselves; but inclusions by type and by name add up, so they go together.
    own_keys = ("kind",) if request.query.clauses("n", "") else ("t", "kind")
    ranks = job.reduced(request.with_query(request.query.without(*own_keys)))
    rows = stacked(job, ranks, "type")
    rows = keep(rows, op_mask(request.query.only(*own_keys), rows))
    time, count = f"{request.measure}_us", pl.col("count")
    # Under `total`, a call nested in its own kind is part of the mean, though not of the sum.
    measured = (pl.col("mean_us") * count if request.measure == "total" else pl.col(time)).sum()
    mean = pl.when(pl.col(time).is_not_null().any()).then(measured / count.sum()).round(3).alias("mean_us")
    table = _over_ranks(rows, ["op_type", "kind"], time, len(ranks), *sums(*_TIMES), mean, pl.col("max_us").max())
    share = percent(time, sum(each.host_total_ns for each in ranks) / 1000)
    return table.select("op_type", "kind", "count", *_TIMES, share, "mean_us", *_NO_PERCENTILES, "max_us", *_SPREAD)


def _kernel_rows(job: "Job", request: Request) -> tuple[pl.DataFrame, int, pl.Expr]:
    """The selected rows of all ranks, the number of ranks, and `percent`."""
    ranks = job.reduced(request.with_query(request.query.without(*KERNEL_KEYS)))
    rows = stacked(job, ranks, "kernel")
    share = percent("total_us", sum(each.work_total_ns for each in ranks) / 1000)
    return keep(rows, kernel_mask(request.query, lambda: rows)), len(ranks), share


def _kernels(job: "Job", request: Request) -> pl.DataFrame:
    rows, ranks, share = _kernel_rows(job, request)
    keys = ["name", "short_name", "group"]
    table = _over_ranks(rows, keys, "total_us", ranks, *sums("total_us"), pl.col("max_us").max())
    mean = (pl.col("total_us") / pl.col("count")).round(3).alias("mean_us")
    return table.select(*keys, "count", "total_us", share, mean, *_NO_PERCENTILES, "max_us", *_SPREAD)


def _groups(job: "Job", request: Request) -> pl.DataFrame:
    rows, ranks, share = _kernel_rows(job, request)
    by_rank = rows.group_by("group", "rank", maintain_order=True).agg(pl.col("count").sum(), *sums("total_us"))
    table = _over_ranks(by_rank, ["group"], "total_us", ranks, *sums("total_us"))
    table = table.join(rows.group_by("group").agg(kernels=pl.col("name").n_unique()), "group", maintain_order="left")
    return table.select("group", "kernels", "count", "total_us", share, *_SPREAD)


def _job_wide(
    name: str, build: Callable[["Job", Request], pl.DataFrame], drill: Callable[["Job", Row], Drill]
) -> "View[Job]":
    single = VIEWS[name]
    time = BY_MEASURE if single.uses_measure else "total_us"
    screen = (single.screen[0], time, "percent", *_SPREAD[:2], "count", *_SPREAD[2:], *single.screen[4:])
    return View(
        name,
        single.about,
        build,
        screen=screen,
        order=single.order,
        summed=single.summed,
        lacks=lambda job: None if name == "type" else lacks_kernels(job),
        drill=drill,
        uses_measure=single.uses_measure,
    )


TYPE = _job_wide("type", _types, lambda _, row: Drill("rank", equals("t", [row["op_type"]]), row["op_type"]))
KERNEL = _job_wide("kernel", _kernels, lambda _, row: Drill("rank", equals("k", [row["name"]]), row["short_name"]))
GROUP = _job_wide("group", _groups, lambda _, row: Drill("kernel", equals("g", [row["group"]]), row["group"]))
