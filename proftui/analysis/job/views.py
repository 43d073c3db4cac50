"""Views over all the ranks' tables."""

from dataclasses import replace
from typing import Protocol

import polars as pl

from proftui.analysis.findings.finding import Finding, as_rows
from proftui.analysis.job.reduction import RankTables
from proftui.analysis.job.straggler import straggler
from proftui.analysis.matching import Mask, keep, kernel_mask, op_mask
from proftui.analysis.numbers import percent, say_share, say_time
from proftui.analysis.query import KERNEL_KEYS, Query, equals
from proftui.analysis.request import Request
from proftui.analysis.single import VIEWS
from proftui.analysis.view import BY_MEASURE, Drill, Row, View
from proftui.analysis.views.devices import GPU_SCREEN

_SPREAD = ("spread_percent", "slowest_rank", "min_rank_us", "max_rank_us")
_UNKNOWN = [pl.lit(None, pl.Float64).alias(name) for name in ("p50_us", "p95_us")]
_NOTABLE_SHARE = 0.05


class Ranks(Protocol):
    def reduced(self, request: Request) -> list[RankTables]:
        """The tables of the ranks that the request selects, reading the traces again if need be."""


def _stacked(ranks: list[RankTables], view: str, like: list[RankTables]) -> pl.DataFrame:
    """Every rank's rows of one view. `like` supplies the columns if no rank is selected."""
    tables = [t.views[view].with_columns(rank=pl.lit(t.rank, pl.Int64)) for t in ranks if view in t.views]
    return pl.concat(tables) if tables else _stacked([t for t in like if view in t.views][:1], view, []).clear()


def _rows(
    job: Ranks, request: Request, view: str, own_keys: tuple[str, ...]
) -> tuple[list[RankTables], pl.DataFrame, Query]:
    """The ranks' rows, and the clauses left to apply: those that the rows can answer by themselves."""
    query = request.query
    # Inclusions by type and by name add up, so neither can be applied without the other.
    local = Query() if query.clauses("n", "") and "t" in own_keys else query.only(*own_keys)
    ranks = job.reduced(request.with_query(query.without(*own_keys) if local else query))
    return ranks, _stacked(ranks, view, job.reduced(Request())), local


def _over_ranks(rows: pl.DataFrame, keys: list[str], time: str, ranks: int, *sums: pl.Expr) -> pl.DataFrame:
    value = pl.col(time)
    least = pl.when(pl.len() < ranks).then(0.0).otherwise(value.min())  # a rank without the row spent nothing
    table = rows.group_by(keys, maintain_order=True).agg(
        pl.col("count").sum(),
        *sums,
        min_rank_us=least,
        max_rank_us=value.max(),
        slowest_rank=pl.col("rank").sort_by(value.fill_null(0), -pl.col("rank")).last(),
    )
    spread = 100 * (pl.col("max_rank_us") - pl.col("min_rank_us")) * ranks / value
    return table.with_columns(spread_percent=pl.when(value > 0).then(spread))


def _sum(*columns: str) -> list[pl.Expr]:
    return [pl.when(pl.col(c).is_not_null().any()).then(pl.col(c).sum().round(3)) for c in columns]


def _types(job: Ranks, request: Request) -> pl.DataFrame:
    ranks, rows, local = _rows(job, request, "type", ("t", "kind"))
    time, times = f"{request.measure}_us", ("total_us", "self_us", "device_us", "device_total_us")
    mask: Mask = op_mask(local, rows)
    executed = (pl.col("mean_us") * pl.col("count")).sum() / pl.col("count").sum()
    table = _over_ranks(
        keep(rows, mask),
        ["op_type", "kind"],
        time,
        len(ranks),
        *_sum(*times),
        pl.col("max_us").max(),
        executed.alias("mean_us"),
    )
    mean = pl.col("mean_us") if request.measure == "total" else pl.col(time) / pl.col("count")
    share = percent(time, sum(tables.host_total_ns for tables in ranks) / 1000)
    return table.select(
        "op_type",
        "kind",
        "count",
        *times,
        share,
        mean.round(3).alias("mean_us"),
        *_UNKNOWN,
        "max_us",
        *_SPREAD,
    )


def _kernel_rows(job: Ranks, request: Request) -> tuple[pl.DataFrame, int, pl.Expr]:
    ranks, rows, local = _rows(job, request, "kernel", KERNEL_KEYS)
    share = percent("total_us", sum(tables.work_total_ns for tables in ranks) / 1000)
    return keep(rows, kernel_mask(local, lambda: rows)), len(ranks), share


def _kernels(job: Ranks, request: Request) -> pl.DataFrame:
    rows, ranks, share = _kernel_rows(job, request)
    keys, mean = (
        ["name", "short_name", "group"],
        (pl.col("total_us") / pl.col("count")).round(3).alias("mean_us"),
    )
    table = _over_ranks(rows, keys, "total_us", ranks, *_sum("total_us"), pl.col("max_us").max())
    return table.select(*keys, "count", "total_us", share, mean, *_UNKNOWN, "max_us", *_SPREAD)


def _groups(job: Ranks, request: Request) -> pl.DataFrame:
    rows, ranks, share = _kernel_rows(job, request)
    by_rank = rows.group_by("group", "rank", maintain_order=True).agg(pl.col("count").sum(), *_sum("total_us"))
    names = rows.group_by("group").agg(kernels=pl.col("name").n_unique())
    table = _over_ranks(by_rank, ["group"], "total_us", ranks, *_sum("total_us")).join(
        names, "group", maintain_order="left"
    )
    return table.select("group", "kernels", "count", "total_us", share, *_SPREAD)


def _ranks(job: Ranks, request: Request) -> pl.DataFrame:
    ranks = job.reduced(request)
    schema = {"rank": pl.Int64, "runs": pl.Int64, "self_us": pl.Float64, "file": pl.String}
    rows = [(t.rank, t.runs, round(t.views["type"]["self_us"].sum(), 3), t.path) for t in ranks]
    table = pl.DataFrame(rows, schema, orient="row")
    if not _lacks("gpu", job):
        table = table.join(_stacked(ranks, "gpu", job.reduced(Request())), "rank", "left", maintain_order="left")
    else:
        unknown = dict.fromkeys(("device", *GPU_SCREEN, "mm_conv_us"), pl.lit(None, pl.Float64))
        table = table.with_columns(**unknown)
    return table.select(pl.exclude("self_us", "file"), "self_us", "file")


def _findings(job: Ranks, request: Request) -> pl.DataFrame:
    findings, ranks = [straggler(job.reduced(request))], _ranks(job, request)
    span = float(ranks["span_us"].sum())
    for column, what, view, query in (
        ("exposed_comm_us", "Exposed communication takes", "kernel", "g=nccl"),
        ("idle_us", "The GPUs are idle for", "rank", ""),
    ):
        if span and (time := float(ranks[column].sum())) >= _NOTABLE_SHARE * span * (2 if column == "idle_us" else 1):
            worst = ranks.drop_nulls(column).sort(column).row(-1, named=True)
            mean = 1000 * time / ranks[column].count()
            evidence = (
                f"That is {say_time(mean)} a GPU; rank {worst['rank']} has the most, {say_time(1000 * worst[column])}."
            )
            findings.append(Finding(f"{what} {say_share(time, span)} of the time.", evidence, mean, view, query))
    return as_rows(findings)


def _lacks(view: str, job: Ranks) -> str | None:
    if any(view in tables.views for tables in job.reduced(Request())):
        return None
    return "no rank has kernels; record with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]"


def _job_wide(name: str, **changes: object) -> View[Ranks]:
    view = VIEWS[name]
    time = BY_MEASURE if view.uses_measure else "total_us"
    screen = (view.screen[0], time, "percent", *_SPREAD[:2], "count", *_SPREAD[2:], *view.screen[4:])
    return replace(view, **{"screen": tuple(dict.fromkeys(screen)), **changes})  # type: ignore[arg-type, return-value]


def _to_ranks(key: str, column: str, label: str) -> object:
    return lambda _, row: Drill("rank", equals(key, [row[column]]), row[label])


def _open_rank(_: Ranks, row: Row) -> Drill:
    return Drill("summary", "", f"rank {row['rank']}", rank=row["rank"])


JOB_VIEWS: dict[str, View[Ranks]] = {
    "summary": _job_wide(
        "summary", build=_findings, screen=VIEWS["summary"].screen, about="which rank holds the others up"
    ),
    "rank": View(
        "rank",
        "each rank's compute, communication and idle time",
        _ranks,
        screen=(
            "rank",
            "compute_us",
            "comm_us",
            "exposed_comm_us",
            "idle_us",
            "utilization",
            "runs",
            "memory_us",
            "self_us",
            "file",
        ),
        order=None,
        drill=_open_rank,
    ),
    "type": _job_wide("type", build=_types, drill=_to_ranks("t", "op_type", "op_type")),
    "kernel": _job_wide(
        "kernel",
        build=_kernels,
        lacks=lambda job: _lacks("kernel", job),
        drill=_to_ranks("k", "name", "short_name"),
    ),
    "group": _job_wide("group", build=_groups, lacks=lambda job: _lacks("kernel", job)),
}
