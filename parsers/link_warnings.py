"""Warnings where launches and device work do not pair up as they should."""

import polars as pl

from proftui.parsers.frames import rows_where
from proftui.parsers.notices import Notices
from proftui.parsers.trace import Kind

_LAUNCH_CALL = r"Launch(Cooperative)?Kernel|GraphLaunch|KernelLaunch"


def warn_of_lost_work(spans: pl.DataFrame, ops: pl.DataFrame, work: pl.DataFrame, notices: Notices) -> None:
    is_runtime = ops["kind"] == Kind.RUNTIME.value
    if not is_runtime.any():
        return
    launches = rows_where((is_runtime & ops["name"].str.contains(_LAUNCH_CALL))[spans["op"]])
    lost = len(launches) - work["launch"].drop_nulls().n_unique() - work["launch"].null_count()
    if len(launches) and work.is_empty():
        notices.say(
            f"{len(launches):,} kernel launches were recorded but no GPU events: GPU data is missing, so times are "
            "the host's only; check that the profiler can load CUPTI or roctracer"
        )
    elif lost > max(20, len(launches) // 4):
        notices.say(
            f"at least {lost:,} of {len(launches):,} kernel launches have no GPU event: unless they were captured "
            "into a graph or ran after the trace's end, device time is too low"
        )


def warn_of_shared_correlations(
    spans: pl.DataFrame, threads: pl.DataFrame, work: pl.DataFrame, notices: Notices
) -> None:
    if work.is_empty() or spans.is_empty():
        return
    calls = spans.select("correlation", "thread").filter(pl.col("correlation") != 0)
    if threads["pid"][calls["thread"].unique()].n_unique() > 1:
        uses = calls.select("correlation", threads["pid"][calls["thread"]]).unique()["correlation"]
        if doubtful := int(work["correlation"].is_in(uses.filter(uses.is_duplicated()).implode()).sum()):
            notices.say(
                f"several processes use the same correlation ids, so {doubtful:,} kernels went to the launch nearest "
                "in time, and operators' device times may be wrong; open each process's own trace"
            )
