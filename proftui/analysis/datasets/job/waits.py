"""Who waited in each collective, who came late, and how much of that was its own doing."""

from collections.abc import Sequence

import polars as pl

from proftui.analysis.datasets.job.pairing import paired
from proftui.analysis.datasets.job.rank_summary import RankSummary
from proftui.parsers.model.intervals import union_length

_AMONG_THE_LAST = 0.4


def waits_of(ranks: Sequence[RankSummary]) -> pl.DataFrame:
    """Add to the `paired` calls these times, which are null for a call that has no pair.

    The rank that spent least time in a collective came last, whatever the clocks say. `wait_ns` is what a call took
    beyond that, and `late_ns` how far it came after the typical rank. Of the latter, `late_start_ns` is from a
    recording that began late, and `own_ns` what neither that nor a wait in another process group explains.
    """
    calls, length, late = paired(ranks), pl.col("dur_ns"), pl.col("late_ns")
    timed = calls.drop_nulls("pair").with_columns(
        wait_ns=length - length.min().over("pair"),
        late_ns=(_typical(length) - length).clip(0),
        late_by_ns=_typical(pl.col("since_start_ns")) - pl.col("since_start_ns"),
        group=pl.col("rank").hash().bitwise_xor().over("pair"),
    )
    timed = timed.with_columns(is_last=(late > 0) & (late >= _AMONG_THE_LAST * late.max().over("pair")))
    timed = timed.with_columns(late_start_ns=_from_a_late_start())

    waited = pl.col("wait_ns").cum_sum().over("rank")
    timed = timed.with_columns(waited_ns=waited)
    elsewhere = pl.col("waited_ns") - pl.col("wait_ns") - pl.col("waited_ns").shift(fill_value=0).over("rank", "group")
    timed = timed.with_columns(elsewhere_ns=elsewhere)
    usual = pl.col("elsewhere_ns").filter(late == 0).quantile(0.5, "lower").cast(pl.Int64).over("pair")
    own = late - pl.col("late_start_ns") - (pl.col("elsewhere_ns") - usual).clip(0)
    times = timed.select("call", "wait_ns", "late_ns", "is_last", "late_by_ns", "late_start_ns", own_ns=own.clip(0))
    return calls.join(times, "call", "left", maintain_order="left")


def _typical(time: pl.Expr) -> pl.Expr:
    """The higher median, which is that of a rank that came on time unless most are late."""
    return time.sort().get(time.len() // 2).over("pair")


def _from_a_late_start() -> pl.Expr:
    """A rank that began behind the others stays among the last until it has caught up.

    If it never does so in its first run, it may be slow too, and only its first collective is put down to the start.
    """
    is_first, in_first_run = pl.int_range(pl.len()) == 0, pl.col("run").eq_missing(pl.first("run"))
    is_behind = (~pl.col("is_last")).cum_sum() == 0
    catches_up = (in_first_run & ~is_behind).any()
    explained = pl.min_horizontal("late_ns", pl.first("late_by_ns").clip(0))
    return (explained * (is_first | (is_behind & catches_up))).over("rank")


def waiting_times(calls: pl.DataFrame) -> pl.DataFrame:
    """Sum `wait_ns` by rank. Waits that overlap, on several threads or streams, count once."""
    start, end = pl.col("start_ns"), pl.col("start_ns") + pl.col("wait_ns")
    waits = calls.drop_nulls("wait_ns").with_columns(start_ns=pl.col("end_ns") - pl.col("dur_ns")).sort("start_ns")
    return waits.group_by("rank").agg(wait_ns=union_length(start, end))
