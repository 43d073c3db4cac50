"""A job rank by rank, and its findings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from proftui.analysis.findings.finding import Finding
from proftui.analysis.job.straggler import straggler
from proftui.analysis.job.sums import GROUP, KERNEL, TYPE, lacks_kernels, stacked, sums
from proftui.analysis.numbers import number, say_share, say_time
from proftui.analysis.request import Request
from proftui.analysis.view import Drill, View
from proftui.analysis.views.summary import summary_view

if TYPE_CHECKING:
    from proftui.analysis.job.ranks import Job

_RANK_SCHEMA = pl.Schema({"rank": pl.Int64, "runs": pl.Int64, "self_us": pl.Float64, "file": pl.String})
_GPU_TIMES = ("span_us", "busy_us", "compute_us", "comm_us", "exposed_comm_us", "memory_us", "mm_conv_us", "idle_us")
_GPU_SCHEMA = pl.Schema(
    {"rank": pl.Int64(), "device": pl.Int64(), **dict.fromkeys(_GPU_TIMES, pl.Float64()), "device_name": pl.String()}
)
_NOTABLE_COMMUNICATION = 0.05
_NOTABLE_IDLING = 0.10


def _ranks(job: "Job", request: Request) -> pl.DataFrame:
    """A rank that used several devices has their sums, and no `device`."""
    ranks = job.reduced(request)
    rows = [(each.rank, each.runs, round(each.views["type"]["self_us"].sum(), 3), each.path) for each in ranks]
    devices = pl.DataFrame(schema=_GPU_SCHEMA) if lacks_kernels(job) else stacked(job, ranks, "gpu")
    devices = devices.group_by("rank").agg(
        pl.when(pl.len() == 1).then(pl.col("device").first()), pl.col("device_name").first(), *sums(*_GPU_TIMES)
    )
    table = pl.DataFrame(rows, _RANK_SCHEMA, orient="row").join(devices, "rank", "left", maintain_order="left")
    span, busy = pl.col("span_us"), pl.col("busy_us")
    utilization = pl.when(span > 0).then(100 * busy / span).alias("utilization")
    return table.select(
        "rank", "runs", "device", *_GPU_TIMES[:2], utilization, *_GPU_TIMES[2:], "device_name", "self_us", "file"
    )


def _ranks_with_verdict(job: "Job", request: Request) -> pl.DataFrame:
    _, suspect = straggler(job.reduced(request))
    return _ranks(job, request).with_columns(note=pl.when(pl.col("rank").eq_missing(suspect)).then(pl.lit("straggler")))


def _findings(job: "Job", request: Request) -> Iterator[Finding]:
    yield straggler(job.reduced(request))[0]
    ranks = _ranks(job, request).drop_nulls("span_us")
    span = number(ranks["span_us"].sum())
    for column, notable, subject, view, query in (
        ("exposed_comm_us", _NOTABLE_COMMUNICATION, "Exposed communication takes", "kernel", "g=nccl"),
        ("idle_us", _NOTABLE_IDLING, "The GPUs are idle for", "rank", ""),
    ):
        time = number(ranks[column].sum())
        if time and time >= notable * span:
            worst = ranks.sort(column, descending=True, maintain_order=True).row(0, named=True)
            mean_ns, most = 1000 * time / len(ranks), say_time(1000 * worst[column])
            evidence = f"That is {say_time(mean_ns)} a rank; rank {worst['rank']} has the most, {most}."
            yield Finding(f"{subject} {say_share(time, span)} of the time.", evidence, mean_ns, view, query)


SUMMARY: "View[Job]" = summary_view("which rank holds the others up", _findings)
RANK: "View[Job]" = View(
    "rank",
    "each rank's compute, communication and idle time",
    _ranks_with_verdict,
    screen=(
        "rank",
        "compute_us",
        "note",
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
    drill=lambda _, row: Drill("summary", "", f"rank {row['rank']}", rank=row["rank"]),
)
JOB_VIEWS = {view.name: view for view in (SUMMARY, RANK, TYPE, KERNEL, GROUP)}
