"""Warnings where launches and device work do not pair up as they should."""

import polars as pl

from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model.missing import find_launch_calls, find_lost_launches, lacks_launches
from proftui.parsers.names import Role


def warn_of_lost_work(spans: pl.DataFrame, ops: pl.DataFrame, work: pl.DataFrame, warnings: ParseWarnings) -> None:
    """Warn of launches whose kernels are missing."""
    if work.is_empty():
        if launches := len(find_launch_calls(spans, ops)):
            warnings.warn(
                f"{launches:,} kernel launches were recorded but no GPU events: GPU data is missing, so times are "
                "the host's only; check that the profiler can load CUPTI or roctracer"
            )
        return
    lost = find_lost_launches(spans, ops, work)
    replays = int(ops["role"].eq_missing(Role.GRAPH_LAUNCH)[spans["op"][lost]].sum())
    if replays:
        warnings.warn(
            f"{replays:,} graph launches have no GPU events, so device time is too low; "
            "record with a newer CUDA or ROCm, or once without graphs"
        )
    if kernels := len(lost) - replays:
        warnings.warn(
            f"{kernels:,} of {len(find_launch_calls(spans, ops)):,} kernel launches have no GPU event, so device time "
            "is too low; the profiler's buffer may have been full, so record fewer steps"
        )


def warn_of_lost_launches(ops: pl.DataFrame, work: pl.DataFrame, warnings: ParseWarnings) -> None:
    """Warn of kernels that cannot be tied to the operators beside them."""
    if lacks_launches(ops, work):
        warnings.warn(
            f"the launches of all {len(work):,} kernels are missing, so no operator has device time, and it is not "
            "known what waits for what; record the CUDA or HIP runtime's calls too"
        )


def warn_of_shared_correlations(
    spans: pl.DataFrame, threads: pl.DataFrame, work: pl.DataFrame, warnings: ParseWarnings
) -> None:
    if work.is_empty() or spans.is_empty():
        return
    calls = spans.select("correlation", "thread").filter(pl.col("correlation") != 0)
    if threads["pid"][calls["thread"].unique()].n_unique() > 1:
        uses = calls.select("correlation", threads["pid"][calls["thread"]]).unique()["correlation"]
        if doubtful := int(work["correlation"].is_in(uses.filter(uses.is_duplicated()).implode()).sum()):
            warnings.warn(
                f"several processes use the same correlation ids, so {doubtful:,} kernels went to the launch nearest "
                "in time, and operators' device times may be wrong; open each process's own trace"
            )
