"""A job rank by rank, and its findings."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from proftui.analysis.core import number, us
from proftui.analysis.datasets.job.aggregate import over_ranks, stack
from proftui.analysis.datasets.job.rank_summary import RankSummary
from proftui.analysis.datasets.job.straggler import Activity, Stragglers
from proftui.analysis.datasets.job.waits import waiting_times
from proftui.analysis.findings.check import LARGE, NOTABLE
from proftui.analysis.findings.finding import Finding
from proftui.analysis.query import equals
from proftui.analysis.tables import Column, Drill, Look, Row, Unit, View, time_column
from proftui.analysis.views.collectives import KEYS
from proftui.analysis.views.columns import NOTE
from proftui.analysis.views.devices import GPU, GPU_COLUMNS
from proftui.analysis.views.summary import SUMMARY, as_rows, finding_to_rows
from proftui.formatting import format_duration, format_percent

_TIMES = [column for column in GPU_COLUMNS if column.is_time]
_RANK_SCHEMA = pl.Schema(
    {"rank": pl.Int64, "runs": pl.Int64, "self_ns": pl.Int64, "file": pl.String, "wall_ns": pl.Int64}
)
_GPU_SCHEMA = {"rank": pl.Int64, "device": pl.Int64, "device_name": pl.String} | {c.name: pl.Float64 for c in _TIMES}


@dataclass(frozen=True, kw_only=True)
class JobView(View):
    """A view that is computed from all the ranks together."""

    build: Callable[[Sequence[RankSummary], pl.DataFrame, Activity], pl.DataFrame]
    """Gives the rows, from the ranks and their paired collectives."""
    drill: Callable[[Row], Drill]


_COLUMNS = (Column("rank", unit=Unit.ID), Column("runs"), *GPU_COLUMNS, time_column("self_us"))
RANK = JobView(
    "rank",
    "ranks, working and waiting",
    (*_COLUMNS, Column("file", look=Look.QUIET), NOTE, time_column("wall_us"), time_column("wait_us")),
    screen=("rank", "wall_us", "wait_us", "note", "compute_us", "exposed_comm_us", "idle_us", "utilization", "comm_us"),
    order=None,
    bar="utilization",
    focus="note",
    build=lambda ranks, calls, _: rank_rows(ranks, calls, Stragglers(ranks, calls).named),
    drill=lambda row: Drill(SUMMARY.name, None, f"rank {row['rank']}", rank=row["rank"]),
)
JOB_SUMMARY = JobView(
    SUMMARY.name,
    "which rank holds the others up",
    SUMMARY.columns,
    SUMMARY.screen,
    order=None,
    display=SUMMARY.display,
    bar=None,
    build=lambda ranks, calls, activity: as_rows(find_in_job(ranks, calls, activity)),
    drill=finding_to_rows,
)


def rank_rows(ranks: Sequence[RankSummary], calls: pl.DataFrame, named: Collection[int] = ()) -> pl.DataFrame:
    """Give a row for each rank. One that used several devices has their sums, and no `device`."""
    own_ns = {each.rank: round(1000 * each.views["type"]["self_us"].sum()) - each.background_ns for each in ranks}
    rows = [(each.rank, len(each.runs), own_ns[each.rank], each.file.path, each.wall_ns) for each in ranks]
    devices = pl.concat(stack(ranks, GPU) or [pl.DataFrame(schema=_GPU_SCHEMA)]).group_by("rank")
    only_device = pl.when(pl.len() == 1).then(pl.first("device"))
    sums = devices.agg(only_device, pl.first("device_name"), *map(over_ranks, _TIMES))
    table = pl.DataFrame(rows, _RANK_SCHEMA, orient="row").join(sums, "rank", "left", maintain_order="left")
    return table.join(waiting_times(_selected(ranks, calls)), "rank", "left", maintain_order="left").with_columns(
        *(us(f"{name}_ns").alias(f"{name}_us") for name in ("self", "wall", "wait")),
        utilization=pl.when(pl.col("span_us") > 0).then(100 * pl.col("busy_us") / pl.col("span_us")),
        note=pl.when(pl.col("rank").is_in(list(named))).then(pl.lit("straggler")),
    )


def _selected(ranks: Sequence[RankSummary], calls: pl.DataFrame) -> pl.DataFrame:
    ids = (each.selected.to_frame().with_columns(rank=pl.lit(each.rank, pl.Int64)) for each in ranks)
    return calls.join(pl.concat([calls.select("id", "rank").clear(), *ids]), ["id", "rank"], "semi")


def with_waits(rows: pl.DataFrame, ranks: Sequence[RankSummary], calls: pl.DataFrame) -> pl.DataFrame:
    """Add to the rows of the collective view how long the ranks waited in them, and which came latest."""
    calls = _selected(ranks, calls).drop_nulls("pair")
    by_rank = calls.group_by(*KEYS, "rank").agg(pl.sum("wait_ns", "late_ns")).sort("rank")
    latest = pl.col("rank").filter(pl.col("late_ns") == pl.max("late_ns"), pl.col("late_ns") > 0).first()
    sums = by_rank.group_by(KEYS).agg(wait_us=us(pl.sum("wait_ns")), late_rank=latest)
    return rows.join(sums, KEYS, "left", nulls_equal=True, maintain_order="left")


def find_in_job(ranks: Sequence[RankSummary], calls: pl.DataFrame, activity: Activity) -> Iterator[Finding]:
    """Give the verdict on stragglers, and then what all the ranks lose."""
    yield from Stragglers(ranks, calls).findings(activity)
    # Waiting for other ranks is the verdict's matter, and is no fault of the transfers.
    moving = (pl.col("exposed_comm_us") - pl.col("wait_us").fill_null(0)).clip(0)
    table = rank_rows(ranks, calls).drop_nulls("span_us").with_columns(moving)
    runs = max((rank.iterations for rank in ranks), default=0)

    exposed = _Loss(table, "exposed_comm_us", runs)
    if exposed.share >= NOTABLE:
        sentence = f"Exposed communication takes {format_percent(exposed.share, 1)} of the time"
        sentence += ", not counting waits for other ranks." if table["wait_us"].sum() else "."
        groups = sorted({group for rank in ranks for group in rank.communication_groups})
        yield replace(exposed.finding("exposed-communication", sentence), view="collective", query=equals("g", *groups))
    idle = _Loss(table, "idle_us", runs)
    if idle.share >= LARGE:
        finding = idle.finding("idle-gpus", f"The GPUs are idle for {format_percent(idle.share, 1)} of the time.")
        yield replace(finding, advice="Open a rank: its own summary says why.", focus=str(idle.worst["rank"]))


class _Loss:
    """The time that the ranks lose in one column of the rank view."""

    def __init__(self, table: pl.DataFrame, column: str, runs: int) -> None:
        self._table = table.sort(column, descending=True, maintain_order=True)
        self._column = column
        self._runs = runs
        self.share = number(table[column].sum()) / (number(table["span_us"].sum()) or 1)

    @property
    def worst(self) -> Row:
        return self._table.row(0, named=True)

    def finding(self, id: str, sentence: str) -> Finding:
        to_run_ns = 1000 / max(self._runs, 1)
        mean_ns = to_run_ns * number(self._table[self._column].mean())
        most = format_duration(to_run_ns * self.worst[self._column])
        each = "rank and run" if self._runs > 1 else "rank"
        return Finding(
            id=id,
            finding=sentence,
            evidence=f"That is {format_duration(mean_ns)} per {each}; rank {self.worst['rank']} has the most, {most}.",
            stake_ns=mean_ns,
            run_ns=mean_ns / self.share,
            view=RANK.name,
        )
