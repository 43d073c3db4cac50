"""Which rank holds the others up."""

from statistics import median

import polars as pl

from proftui.analysis.findings.finding import Finding
from proftui.analysis.job.reduction import RankTables
from proftui.analysis.numbers import number, say_count, say_share, say_time, total

_SAME_END_NS = 1_000_000
_MORE_COMPUTE = 1.10
_NOTABLE_WAIT = 0.02
_MOST_OF_THE_WAITING = 0.7


def paired_collectives(ranks: list[RankTables]) -> pl.DataFrame:
    """`collective`, `rank` and `dur_ns`, for collectives that several ranks recorded.

    A collective ends at about the same moment everywhere, so ends pair them up even where a trace lacks
    some. The rank that spent least time in it arrived last, whatever the clocks say.
    """
    reference = max(ranks, key=lambda tables: len(tables.collectives)).collectives
    reference = reference.select("end_ns", at_ns="end_ns").with_row_index("collective")

    def nearest(own: pl.DataFrame, skew: int) -> pl.DataFrame:
        found = own.with_columns(pl.col("end_ns") - skew).join_asof(reference, on="end_ns", strategy="nearest")
        return found.with_columns(off_ns=pl.col("end_ns") - pl.col("at_ns"))

    def close(found: pl.DataFrame) -> pl.DataFrame:
        off = pl.col("off_ns").abs()
        return found.filter(off <= _SAME_END_NS).sort(off).unique("collective", keep="first")

    pairs = []
    for tables in ranks:
        found = nearest(tables.collectives, 0)
        skewed = nearest(tables.collectives, int(number(found["off_ns"].median())))  # hosts' clocks differ
        best = max(close(found), close(skewed), key=len)
        pairs.append(best.select("collective", "dur_ns", rank=pl.lit(tables.rank, pl.Int64)))
    return pl.concat(pairs).filter(pl.len().over("collective") > 1)


def straggler(ranks: list[RankTables]) -> Finding:
    timed = [tables for tables in ranks if "gpu" in tables.views and len(tables.views["gpu"])]
    if len(timed) < 2:
        return Finding("No straggler can be named.", "That needs GPU events from at least two ranks.", None, "rank")
    # Ranks may have recorded different numbers of steps.
    steps = {tables.rank: tables.runs or 1 for tables in timed}
    most_steps = max(steps.values()) if all(tables.runs for tables in timed) else None
    scale = {rank: most_steps / count if most_steps else 1 for rank, count in steps.items()}
    compute = {t.rank: 1000 * float(t.views["gpu"]["compute_us"].sum()) * scale[t.rank] for t in timed}
    span = median(1000 * number(tables.views["gpu"]["span_us"].max()) for tables in timed)
    pairs, dur = paired_collectives(timed), pl.col("dur_ns")
    lasts = pairs.group_by("collective").agg(
        rank=pl.col("rank").sort_by(dur, "rank").first(), waited_ns=dur.sort().slice(1).median() - dur.min()
    )
    blame = dict(lasts.group_by("rank").agg(pl.col("waited_ns").sum()).rows())
    waiting = sum(blame.values())

    def usual_compute(rank: int) -> float:
        return median(time for other, time in compute.items() if other != rank)

    latest, busiest = (
        max(sorted(compute), key=lambda r: blame.get(r, 0)),
        max(sorted(compute), key=compute.__getitem__),
    )
    is_late = blame.get(latest, 0) >= max(_NOTABLE_WAIT * span, _MOST_OF_THE_WAITING * waiting, 1)
    rank = latest if is_late else busiest
    extra = compute[rank] - usual_compute(rank)
    against = f"{compute[rank] / 1000:,.0f} us of compute against {usual_compute(rank) / 1000:,.0f}"
    against += " on the other rank" if len(timed) == 2 else " as the others' median"
    against += "" if len(set(scale.values())) == 1 else f" (scaled to {most_steps} runs)"
    arrivals = "No collectives could be paired between the ranks."
    if len(lasts):
        arrivals = (
            f"It arrives last at {total(lasts['rank'] == rank):,} of {say_count(len(lasts), 'paired collective')}, "
            f"where the others wait {say_time(blame.get(rank, 0))} for it."
        )
    if is_late or (compute[rank] > _MORE_COMPUTE * usual_compute(rank) and extra >= _NOTABLE_WAIT * span):
        advice = "Balance its data or its shard." if extra > 0.02 * compute[rank] else "Open it, and look at its gaps."
        stake = max(extra, blame.get(rank, 0))
        return Finding(f"Rank {rank} is the straggler.", f"It has {against}. {arrivals}", stake, "rank", advice=advice)
    evidence = f"The busiest, rank {rank}, has {against}, {say_share(extra, usual_compute(rank))} more. {arrivals}"
    return Finding("There is no straggler: the ranks keep pace.", evidence, None, "rank")
